#!/usr/bin/env bash
# Installs the release's binary in $MUTATE_TOOL/bin, if the release was built from the action's own source.
# Without such a binary it sets no output, and a later step builds the tool.
set -euo pipefail

skip_download() { echo "Building cargo-mutate from source, because $1."; exit 0; }
download_asset() { curl --fail --silent --show-error --location --retry 3 --output "$1" "$release_url/$1"; }

case "$RUNNER_OS-$RUNNER_ARCH" in
  Linux-X64) targets=(x86_64-unknown-linux-gnu x86_64-unknown-linux-musl) ;;
  Linux-ARM64) targets=(aarch64-unknown-linux-gnu) ;;
  macOS-ARM64) targets=(aarch64-apple-darwin) ;;
  Windows-X64) targets=(x86_64-pc-windows-msvc) ;;
  *) skip_download "no release has a binary for $RUNNER_OS on $RUNNER_ARCH" ;;
esac
[[ -n $MUTATE_REPOSITORY ]] || skip_download "the action is a local directory"

version=$(sed -n '/^version = /{s/^version = "\(.*\)".*/\1/p;q;}' "$GITHUB_ACTION_PATH/Cargo.toml")
release_url="$GITHUB_SERVER_URL/$MUTATE_REPOSITORY/releases/download/v$version"
mkdir -p "$MUTATE_TOOL-download"
cd "$MUTATE_TOOL-download"
{ download_asset SOURCE_HASH && download_asset SHA256SUMS; } || skip_download "release $version cannot be downloaded"
[[ $(< SOURCE_HASH) = "$MUTATE_SOURCE_HASH" ]] || skip_download "this revision differs from release $version"

for target in "${targets[@]}"; do
  archive="cargo-mutate-$target.tar.gz"
  download_asset "$archive" || continue
  # macOS has no sha256sum.
  checksum=$({ sha256sum "$archive" 2> /dev/null || shasum -a 256 "$archive"; } | cut -c -64)
  if ! grep -qxF "$checksum  $archive" SHA256SUMS; then
    echo "error: the SHA-256 checksum of $archive is not the one in the release's SHA256SUMS" >&2
    exit 1
  fi
  mkdir -p "$target"
  tar -xzf "$archive" -C "$target"
  # A binary that needs a newer C library fails here, and the static one is next.
  "$target/cargo-mutate" --version || continue
  mkdir -p "$MUTATE_TOOL/bin"
  mv "$target"/cargo-mutate* "$MUTATE_TOOL/bin"
  echo "installed=true" >> "$GITHUB_OUTPUT"
  exit 0
done
skip_download "release $version has no binary that runs here"
