#!/usr/bin/env bash
# Prints a hash of the files from which the tool is built.
set -euo pipefail

cd "$(dirname "$0")/.."
find Cargo.toml Cargo.lock src -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin
