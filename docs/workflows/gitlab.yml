# Add to .gitlab-ci.yml. The nightly jobs run in scheduled pipelines.
.mutate:
  # Set this to your project's version: `merge` refuses shards from different toolchains.
  image: rust:1.95.0
  variables:
    # The merge base is in the history.
    GIT_DEPTH: "0"
  cache:
    key: cargo-mutate
    paths: [target/mutate-tool, target/mutate/work]
    when: always
  before_script:
    # This does nothing when the cache already has that release.
    - cargo install --locked --git https://github.com/OWNER/cargo-mutate --tag v0.1.0 --root target/mutate-tool
    - export PATH="$CI_PROJECT_DIR/target/mutate-tool/bin:$PATH"
  artifacts:
    when: always
    paths: [target/mutate/report/]

mutate:
  extends: .mutate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # A merged results pipeline has the target branch's newer commits in it, and sets the first variable.
    - cargo mutate --since "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}" --max-time 1800
  artifacts:
    expose_as: Mutation report
    reports:
      codequality: target/mutate/report/gl-code-quality.json
      junit: target/mutate/report/junit.xml

# The Code Quality widget lists what a merge request's report adds to that of its base commit, and shows nothing if the
# base has none. A merge request's report has only the findings of its own change, so the base's report is empty.
mutate-base-report:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_STRATEGY: none
  script:
    - echo '[]' > gl-code-quality.json
  artifacts:
    expire_in: never
    reports:
      codequality: gl-code-quality.json

mutate-shard:
  extends: .mutate
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  parallel: 4
  script:
    - cargo mutate --workspace --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --output "target/shards/$CI_NODE_INDEX"
  # The gates are left to the merge.
  allow_failure:
    exit_codes: [2, 3, 7, 8]
  artifacts:
    paths: [target/shards/]

mutate-merge:
  extends: .mutate
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  needs: [mutate-shard]
  script:
    # Its Code Quality report is not uploaded: every merge request would show all of its findings as fixed.
    - cargo mutate merge target/shards/*
