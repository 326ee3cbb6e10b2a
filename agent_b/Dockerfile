# agent_b, the backend that fails. Build from the repository's root:
#   docker build -f agent_b/Dockerfile -t agent_b .
ARG RUST_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# This stage is the same for both agents, so the second image takes it from the cache.
FROM ${RUST_IMAGE} AS build
WORKDIR /src
COPY . .
# Link-time optimisation is for the simulator, and would double this build.
ENV CARGO_PROFILE_RELEASE_LTO=false CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
RUN cargo build --release --locked -p agent_a -p agent_b \
    && mkdir /out && mv target/release/agent_a target/release/agent_b /out && rm -rf target

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/agent_b /usr/local/bin/
USER 65532:65532
ENV AGENT_B_ADDR=0.0.0.0:8001
EXPOSE 8001
HEALTHCHECK --interval=2s --timeout=5s --start-period=10s CMD ["agent_b", "--health-check"]
ENTRYPOINT ["agent_b"]
