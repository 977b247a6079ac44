name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          # Statically linked, for systems with an older or another C library.
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: cargo-mutate${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v6
      - uses: dtolnay/rust-toolchain@stable
        with:
          targets: ${{ matrix.target }}
      - run: cargo build --release --locked --target "$TARGET"
      - name: Check the version, and run it on the sample
        run: |
          cp "target/$TARGET/release/$BINARY" .
          test "$("./$BINARY" --version)" = "cargo-mutate ${GITHUB_REF_NAME#v}"
          "./$BINARY" --manifest-path testdata/shop/Cargo.toml --min-score 50
      - run: tar -czf "cargo-mutate-$TARGET.tar.gz" "$BINARY" LICENSE README.md
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # The action uses a release's binary only if its own source has this hash.
      - run: bash action/source-hash.sh > SOURCE_HASH
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz SHA256SUMS SOURCE_HASH
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
