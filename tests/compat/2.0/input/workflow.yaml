jobs:
  build:
    steps:
      - uses: step-security/harden-runner@v2
        with: {egress-policy: block, allowed-endpoints: "ok.test:443"}
