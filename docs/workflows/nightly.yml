# Copy to .github/workflows/mutate-nightly.yml, and set Settings > Pages > Source to "GitHub Actions".
#
# The page holds your source code. On most plans a Pages site is public even when its repository is private, so a
# private repository publishes only once you set the variable PUBLISH_MUTATION_REPORT to `true`.
# Publishing replaces any Pages site that the repository has.
name: Mutation testing, nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Set this to your project's version. `merge` refuses shards from different toolchains, and runners' defaults differ
  # while a new image is rolled out.
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: OWNER/cargo-mutate@v0.1.0
        with:
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          # Ends with a report before GitHub's six hours are up.
          args: --workspace --max-time 18000
          artifact: mutation-shard-${{ matrix.shard }}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    outputs:
      has-page: ${{ steps.page.outcome == 'success' }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v7
        with:
          pattern: mutation-shard-*
          path: ${{ runner.temp }}/shards
      - id: merge
        uses: OWNER/cargo-mutate@v0.1.0
        with:
          merge: ${{ runner.temp }}/shards
      # The page is published when a gate has failed, but not after an error.
      - id: page
        if: ${{ !cancelled() && contains(fromJSON('["0", "2", "3", "7", "8"]'), steps.merge.outputs.exit-code) }}
        uses: actions/upload-pages-artifact@v4
        with:
          path: ${{ steps.merge.outputs.report }}

  publish:
    needs: merge
    if: >-
      !cancelled() && needs.merge.outputs.has-page == 'true'
      && (github.event.repository.visibility == 'public' || vars.PUBLISH_MUTATION_REPORT == 'true')
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
