//! The most that a scenario may ask for. docs/scenarios.md lists the same figures.

use std::time::Duration;

/// Bytes in a scenario or policy file.
pub const FILE_BYTES: usize = 1 << 20;
/// Levels of YAML nesting.
pub const YAML_DEPTH: usize = 16;
/// The same in another system's file, which Envoy nests deeply.
pub const FOREIGN_YAML_DEPTH: usize = 48;
/// Uses of YAML aliases in a file.
pub const YAML_ALIASES: usize = 1_000;
/// Keys and values in a file, with its aliases expanded.
pub const YAML_NODES: usize = 100_000;
/// Characters in the name of a scenario, service, client or mode.
pub const NAME_CHARS: usize = 100;
/// Any duration or instant.
pub const DURATION: Duration = Duration::from_secs(31 * 24 * 3600);
/// Simulated time until the last call has ended.
pub const RUN: Duration = Duration::from_secs(100 * 24 * 3600);
/// Once no call is in flight, how long a run waits for abandoned work that may yet make hops.
pub const LULL: Duration = Duration::from_secs(10);
/// Calls a second from one client, spikes included.
pub const RATE: f64 = 1e6;
/// Calls that one run may be expected to start, on all hops together.
pub const CALLS: f64 = 1e9;
/// Calls in flight at once, and likewise requests held by one service.
pub const IN_FLIGHT: usize = 1_000_000;
/// Attempts that one simulated call may make.
pub const ATTEMPTS: u32 = 100_000;
/// Clients in a scenario.
pub const CLIENTS: usize = 1_000;
/// Services in a scenario. A policy keeps state for more hosts than this, so none is forgotten.
pub const SERVICES: usize = 1_000;
/// Items of `calls`, summed over the services.
pub const HOPS: usize = 5_000;
/// Services on the longest path from a client.
pub const DEPTH: usize = 500;
/// Requests that one client call makes, at all services, if every first attempt succeeds.
pub const REQUESTS_PER_CALL: u64 = 5_000;
/// Requests between services for each client call so far, retries included, in one run.
pub const RETRIED_REQUESTS_PER_CALL: u64 = 2 * REQUESTS_PER_CALL;
/// Points in one client's curve.
pub const CURVE_POINTS: usize = 10_000;
/// Instances, summed over the hops.
pub const INSTANCES: u64 = 100_000;
/// Faults in a scenario, spikes of one client, and parts of a mixture.
pub const WINDOWS: usize = 1_000;
/// Modes in one comparison.
pub const MODES: usize = 64;
/// The factor of a slowdown.
pub const SLOWDOWN: f64 = 1e6;
/// The `sigma` of a lognormal service time.
pub const SIGMA: f64 = 10.0;
