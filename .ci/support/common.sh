#!/usr/bin/env bash
# For checks to source: a scratch folder, servers on free loopback ports, and an end to both.
set -euo pipefail

bin=${CARGO_TARGET_DIR:-$PWD/target}/debug
scratch=$(mktemp -d)
servers=()
unset ADMIN_TOKEN

stop_servers() {
    ((${#servers[@]})) || return 0
    kill "${servers[@]}" 2>/dev/null || true
    wait "${servers[@]}" || true
    servers=()
}

clean_up() {
    stop_servers
    rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# With the features that the tests have, so that nothing is compiled twice.
build() {
    cargo build --quiet --locked --workspace --bins --examples
}

# eventually WHAT COMMAND...: waits up to two minutes for the command to succeed.
eventually() {
    local what=$1 deadline=$((SECONDS + 120))
    shift
    until "$@" >/dev/null; do
        ((SECONDS < deadline)) || fail "gave up waiting for $what"
        sleep 0.2
    done
}

# start_agent NAME FLAG...: logs to $scratch/NAME.jsonl, and sets `url`.
start_agent() {
    local name=$1
    shift
    : >"$scratch/$name.err"
    "$bin/$name" --addr 127.0.0.1:0 "$@" >"$scratch/$name.jsonl" 2>"$scratch/$name.err" &
    servers+=($!)
    eventually "$name to listen" grep 'listening on' "$scratch/$name.err"
    # shellcheck disable=SC2034 # The caller reads it.
    url=$(grep -om1 'http://.*' "$scratch/$name.err")
}

# expect WHAT FILTER [FILE]: the jq filter is true of the JSON in the file, or on standard input.
expect() {
    local json
    json=$(cat "${3:--}")
    [[ $(jq "$2" <<<"$json") == true ]] || fail "$1: $2 is not true of ${json:0:2000}"
    echo "ok: $1"
}
