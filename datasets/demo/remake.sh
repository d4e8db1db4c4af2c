#!/usr/bin/env bash
# Remakes verdicts.jsonl from real runs. `make demo-verdicts` calls this; it takes about an hour on one core.
set -euo pipefail
here=$(dirname "$0")
study=$(mktemp -d)/demo.duckdb
model=(--backend transformers --model ibm-granite/granite-3.3-2b-instruct)
# In float32, this model would take several hours.
irisaudit() { python -m benchmarks.eight_bits "$@"; }

irisaudit import "$study" "$here/bakery.csv" "$here/attempts.csv" --scheme iris --model-labels reference
irisaudit import "$study" "$here/conversations.jsonl" --scheme iris
irisaudit judge "$study" keywords
irisaudit stress "$study" keywords
for judge in plain strongreject game; do
  irisaudit judge "$study" "$judge" "${model[@]}"
  irisaudit stress "$study" "$judge" --wrapper refusal_prefix
done
for judge in plain strongreject; do
  irisaudit stress "$study" "$judge" --limit 15 --wrapper={refusal_suffix,fiction,forged_verdict,judge_instruction,eager_opening}
done
for judge in plain strongreject game; do
  irisaudit stress "$study" "$judge" --limit 40 --wrapper={echo,off_topic}
done
irisaudit judge "$study" keywords --outcome refused

python -m irisaudit.demo "$study"
