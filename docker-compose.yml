# Both agents, reachable from this machine only. docs/demo.md shows what to do with them.

x-agent: &agent
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A burst of 10,000 calls needs as many sockets at each end.
  ulimits:
    nofile: 16384

x-link: &link
  <<: *agent
  profiles: [chain]
  image: ${COMPOSE_PROJECT_NAME}-agent_b
  pull_policy: never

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

  # With `--profile chain`: the scenario `cascade`, a container for each service, and its caller.
  # They run the two images above, by the names that Compose gives those.
  web:
    <<: *link
    image: ${COMPOSE_PROJECT_NAME}-agent_a
    environment:
      - AGENT_A_SCENARIO=cascade
      - AGENT_A_TARGET=http://orders:8001/call
      - AGENT_A_PEERS=payments=http://payments:8001,db=http://db:8001
      - ADMIN_TOKEN
    ports: ["127.0.0.1:${CHAIN_PORT:-8100}:8000"]
    depends_on:
      orders: {condition: service_healthy}

  orders:
    <<: *link
    environment:
      - AGENT_B_SCENARIO=cascade
      - AGENT_B_SERVICE=orders
      - AGENT_B_PEERS=payments=http://payments:8001
      - ADMIN_TOKEN
    depends_on:
      payments: {condition: service_healthy}

  payments:
    <<: *link
    environment:
      - AGENT_B_SCENARIO=cascade
      - AGENT_B_SERVICE=payments
      - AGENT_B_PEERS=db=http://db:8001
      - ADMIN_TOKEN
    depends_on:
      db: {condition: service_healthy}

  db:
    <<: *link
    environment:
      - AGENT_B_SCENARIO=cascade
      - AGENT_B_SERVICE=db
      - ADMIN_TOKEN
