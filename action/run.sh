#!/usr/bin/env bash
# Turns the action's inputs into one call of the tool.
set -euo pipefail

if [[ -n $MUTATE_MERGE ]]; then
  arguments=(merge "--output=$MUTATE_REPORT" "$MUTATE_MERGE"/*/)
else
  arguments=("--output=$MUTATE_REPORT")
  [[ -z $MUTATE_SINCE ]] || arguments+=("--since=$MUTATE_SINCE")
  [[ -z $MUTATE_SHARD ]] || arguments+=("--shard=$MUTATE_SHARD")
fi

# xargs follows quotes as a shell does, but runs and expands nothing.
if [[ $MUTATE_ARGS = *[![:space:]]* ]]; then
  words=$(xargs printf '%s\n' <<< "$MUTATE_ARGS")
  while IFS= read -r word; do arguments+=("$word"); done <<< "$words"
fi

code=0
"$MUTATE_PROGRAM" mutate "${arguments[@]}" || code=$?
echo "exit-code=$code" >> "$GITHUB_OUTPUT"
if grep -qsE '"engine": ?"' "$MUTATE_REPORT/report.json"; then
  echo "built=true" >> "$GITHUB_OUTPUT"
fi

# These are the gates' codes, and a gate means something only for all the shards together.
if [[ -n $MUTATE_SHARD && $code = [2378] ]]; then
  exit 0
fi
exit "$code"
