# Both agents, reachable from this machine only. docs/demo.md shows what to do with them.

x-agent: &agent
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A burst of 10,000 calls needs as many sockets at each end.
  ulimits:
    nofile: 16384

# Each is passed on only if it is set, so the Dockerfiles hold the defaults.
x-bases: &bases [RUST_IMAGE, RUNTIME_IMAGE]

services:
  agent_a:
    <<: *agent
    build: {context: ., dockerfile: agent_a/Dockerfile, args: *bases}
    environment:
      - AGENT_A_TARGET=http://agent_b:8001/call
      - ADMIN_TOKEN
    # For replicas, give a range such as 8010-8012.
    ports: ["127.0.0.1:${AGENT_A_PORT:-8000}:8000"]
    depends_on:
      agent_b: {condition: service_healthy}

  agent_b:
    <<: *agent
    build: {context: ., dockerfile: agent_b/Dockerfile, args: *bases}
    environment:
      - ADMIN_TOKEN
    ports: ["127.0.0.1:${AGENT_B_PORT:-8001}:8001"]
