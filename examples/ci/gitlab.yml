# Save as .gitlab-ci.yml. See docs/ci.md.
test:
  # A runner of yours with outgate installed, on which `outgate doctor` passes.
  tags: [outgate]
  script:
    # Artifacts must lie in the checkout. The tests can neither read nor replace a log's folder.
    - rm -rf egress
    - mkdir egress
    # From the default branch, so that a change cannot allow itself a host.
    - git fetch --quiet --depth=1 origin "$CI_DEFAULT_BRANCH"
    - policy=$(mktemp)
    - git show FETCH_HEAD:egress.policy >"$policy"
    - status=0
    - >-
      outgate run --policy "$policy" --fail-on-deny --log egress/ --timeout 30m --env CI=true
      --label "repository=$CI_PROJECT_PATH" --label "job=$CI_JOB_ID"
      -- make test || status=$?
    - outgate log report egress >egress/egress.html
    - outgate log verify egress
    - exit "$status"
  artifacts:
    when: always
    paths: [egress/]
