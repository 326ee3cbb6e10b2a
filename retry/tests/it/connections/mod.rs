//! Faults below the request: of connections, proxies, HTTP/2 and redirects.

mod descriptions;
mod frames;
mod grpc;
mod grpcio;
mod http2;
mod proxies;
mod redirects;
mod silence;
mod tls;

use stormbreak::StopReason;
use stormbreak::http::Retry;

use crate::http::client::Via;
use crate::quick;

const ADAPTERS: [Via; 2] = [Via::Reqwest, Via::Tower];

type Summary = (Option<u16>, u32, Option<StopReason>);

const RETRIED: Summary = (Some(200), 2, None);
const UNSAFE_TO_REPEAT: Summary = (None, 1, Some(StopReason::NotRepeatable));
const HOPELESS: Summary = (None, 1, Some(StopReason::NotRetryable));

/// Three attempts, for a stack that has no redirects or notices them.
fn retry() -> Retry {
    Retry::new(quick(3).build().unwrap()).retry_unsent(true)
}
