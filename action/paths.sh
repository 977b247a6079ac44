#!/usr/bin/env bash
# Outputs the paths and the cache keys that the action's later steps use.
set -euo pipefail

target=$(cargo metadata --no-deps --format-version 1 | jq --join-output .target_directory)
tool_key=$(bash "$GITHUB_ACTION_PATH/action/source-hash.sh")
work_key=$({ rustc -vV; pwd; } | git hash-object --stdin)

{
  echo "tool=$RUNNER_TEMP/cargo-mutate"
  echo "tool-key=$tool_key"
  echo "work=$target/mutate/work"
  echo "work-key=$work_key"
  echo "report=$target/mutate/report"
} >> "$GITHUB_OUTPUT"
