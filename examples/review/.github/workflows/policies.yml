name: Policies

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]
  schedule:
    - cron: "0 6 * * 1"

permissions:
  contents: read

jobs:
  review:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    container: ${{ vars.OUTGATE_IMAGE }} # an image of yours, with outgate installed
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: .base
          persist-credentials: false
      # Only the run that the label starts is approved, so a later push needs the label again.
      - run: sh .base/review.sh .base
        env:
          APPROVED: ${{ github.event.action == 'labeled' && github.event.label.name == 'egress-approved' }}

  expiring:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    container: ${{ vars.OUTGATE_IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: outgate policy check --strict --format github --ceiling ceiling.policy teams
