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
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          # The branch itself, so that annotations land on the lines that the review shows.
          ref: ${{ github.event.pull_request.head.sha }}
          # The merge base is in the history.
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - uses: ./
        with:
          args: --max-time 3600
