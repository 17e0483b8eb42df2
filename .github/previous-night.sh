#!/usr/bin/env bash
# Download the results of this branch's latest nightly run that left any, red or green, into the folder $1.
set -euo pipefail
branch=${GITHUB_REF_NAME:-$(git branch --show-current)}
runs=$(gh run list --workflow nightly.yml --branch "$branch" --status completed --limit 10 \
  --json databaseId --jq '.[].databaseId') || runs=
for run in $runs; do
  if gh run download "$run" --name page --dir "$1"; then
    exit 0
  fi
done
echo "No earlier results were found, so there is nothing to compare with."
