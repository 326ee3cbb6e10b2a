#!/usr/bin/env bash
# agent_b, logging to a file, against a bare axum handler. Needs wrk. Run it from the root.
set -euo pipefail

rounds=5
bin=${CARGO_TARGET_DIR:-target}/release
if [ -z "${SKIP_BUILD:-}" ]; then
  cargo build --quiet --release -p agent_b --example bare_axum
  # On its own, so that it gets none of the features that tests ask of its dependencies.
  cargo build --quiet --release -p agent_b
fi

scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$scratch"' EXIT

# Runs wrk against the server that the arguments start, and sets `rate` and `answered`.
measure() {
  : >"$scratch/greeting"
  "$@" >"$scratch/log" 2>"$scratch/greeting" &
  server=$!
  until url=$(grep -o 'http://.*' "$scratch/greeting"); do
    kill -0 "$server"
    sleep 0.05
  done
  wrk --threads 1 --connections 64 --duration 5s "$url/call" >"$scratch/wrk"
  kill "$server"
  wait "$server" || true
  server=
  rate=$(awk '/^Requests\/sec/ { printf "%d", $2 }' "$scratch/wrk")
  answered=$(awk '/requests in/ { print $1 }' "$scratch/wrk")
}

echo '| Round | Bare axum, a second | agent_b, a second | Ratio | Answered | Logged |'
echo '| --- | --- | --- | --- | --- | --- |'
for round in $(seq "$rounds"); do
  measure "$bin/examples/bare_axum"
  bare=$rate
  measure "$bin/agent_b" --addr 127.0.0.1:0 --failure-rate 0
  logged=$(grep -c '"event":"request"' "$scratch/log")
  ratio=$(awk "BEGIN { printf \"%.2f\", $rate / $bare }")
  echo "$ratio" >>"$scratch/ratios"
  echo "| $round | $bare | $rate | $ratio | $answered | $logged |"
  if [ "$logged" -lt "$answered" ]; then
    echo 'The log has fewer requests than wrk had answers.' >&2
    exit 1
  fi
done
echo
echo "Median ratio: $(sort -n "$scratch/ratios" | sed -n "$(((rounds + 1) / 2))p")"
