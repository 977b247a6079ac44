# Copy to .github/workflows/mutate.yml. It needs no secret and no write permission, so it works from forks.
name: Mutation testing

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: mutate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  mutate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          # The branch itself, so that annotations land on the lines that the review shows.
          ref: ${{ github.event.pull_request.head.sha }}
          # The merge base is in the history.
          fetch-depth: 0
          persist-credentials: false
      # Attaches the report, with index.html, to the run as `mutation-report`.
      - uses: OWNER/cargo-mutate@v0.1.0
        with:
          args: --max-time 1800
