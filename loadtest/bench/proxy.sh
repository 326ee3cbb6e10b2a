#!/usr/bin/env bash
# `agent_b --upstream` against nginx as a plain proxy, in front of the same backend and each logging
# to a file. Needs wrk and nginx. Run it from the root.
set -euo pipefail

rounds=5
bin=${CARGO_TARGET_DIR:-target}/release
[ -n "${SKIP_BUILD:-}" ] || cargo build --quiet --release -p agent_b
PATH=$PATH:/usr/sbin

scratch=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}"; wait; rm -rf "$scratch"' EXIT

read -r backend theirs ours < <(python3 -c '
import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(it.getsockname()[1] for it in held))')

# start_nginx NAME WORKERS HTTP_BLOCK
start_nginx() {
  cat >"$scratch/$1.conf" <<END
daemon off; worker_processes $2; pid $1.pid; events {}
http {
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  keepalive_requests 100000000;
  $3
}
END
  nginx -p "$scratch" -e "$1.err" -c "$1.conf" &
  servers+=($!)
}

start_nginx backend 1 "access_log off; server { listen 127.0.0.1:$backend; return 200 ok; }"
# As fast as nginx is while it logs: every core, connections kept, and the log buffered.
start_nginx proxy auto "access_log access.log combined buffer=64k;
  upstream backend { server 127.0.0.1:$backend; keepalive 64; keepalive_requests 100000000; }
  server {
    listen 127.0.0.1:$theirs reuseport;
    location / { proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection ''; }
  }"
"$bin/agent_b" --addr "127.0.0.1:$ours" --upstream "http://127.0.0.1:$backend" >"$scratch/log" 2>/dev/null &
servers+=($!)

rate() {
  curl --silent --fail --retry 10 --retry-all-errors --output /dev/null "http://127.0.0.1:$1/"
  wrk --threads 1 --connections 64 --duration 5s "http://127.0.0.1:$1/" |
    awk '/Non-2xx|Socket errors/ { print > "/dev/stderr"; exit 1 } /^Requests\/sec/ { printf "%d", $2 }'
}

echo '| Round | nginx, a second | agent_b, a second | Ratio |'
echo '| --- | --- | --- | --- |'
for round in $(seq "$rounds"); do
  nginx=$(rate "$theirs")
  agent=$(rate "$ours")
  ratio=$(awk "BEGIN { printf \"%.2f\", $agent / $nginx }")
  echo "$ratio" >>"$scratch/ratios"
  echo "| $round | $nginx | $agent | $ratio |"
done
echo
echo "Median ratio: $(sort -n "$scratch/ratios" | sed -n "$(((rounds + 1) / 2))p")"
