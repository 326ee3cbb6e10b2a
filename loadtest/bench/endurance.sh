#!/usr/bin/env bash
# A minute of heavy load under `compare`, with its memory, and then the largest trigger, with all
# the descriptors there are and with few. Needs jq. Run it from the root.
set -euo pipefail

stormbreak=${CARGO_TARGET_DIR:-target}/release/stormbreak
[ -n "${SKIP_BUILD:-}" ] || cargo build --quiet --release -p stormbreak-cli

scratch=$(mktemp -d)
running=
trap '[ -z "$running" ] || kill "$running"; rm -rf "$scratch"' EXIT

"$stormbreak" compare loadtest/bench/endurance.yaml --json --out "$scratch" \
  >"$scratch/summary" 2>"$scratch/remarks" &
running=$!
printf 'Resident MB at 5, 15, ... 55 s:'
for pause in 5 10 10 10 10 10; do
  sleep "$pause"
  printf ' %d' "$(($(ps -o rss= -p "$running") / 1024))"
done
echo
wait "$running"
running=
jq -c '.modes[0] | {calls, attempts, success_rate, latency_ms}' "$scratch/summary"
grep '^warning' "$scratch/remarks" || echo 'The load kept to its schedule.'

for descriptors in "$(ulimit -Hn)" 256; do
  : >"$scratch/greeting"
  (
    ulimit -n "$descriptors"
    exec "$stormbreak" up --a-addr 127.0.0.1:0 --b-addr 127.0.0.1:0 --failure-rate 0 --service-time 5ms
  ) >"$scratch/log" 2>"$scratch/greeting" &
  running=$!
  until url=$(grep -o 'agent_a is listening on .*' "$scratch/greeting"); do
    kill -0 "$running"
    sleep 0.05
  done
  printf 'With %s descriptors, ' "$descriptors"
  "$stormbreak" load "${url##* }" --triggers 1 --count 10000 --mode none
  kill "$running"
  wait "$running"
  running=
done
