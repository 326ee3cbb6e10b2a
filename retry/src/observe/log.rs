//! Events and spans for `tracing`. A call that succeeds at once emits no event.

use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::{Level, Span, debug, debug_span, info, warn};

use super::{Event, EventKind};
use crate::StopReason;

const TARGET: &str = "stormbreak";

#[inline]
pub(crate) fn wants_spans() -> bool {
    Level::DEBUG <= STATIC_MAX_LEVEL && Level::DEBUG <= LevelFilter::current()
}

/// The span of the attempt that `started` reports, if a subscriber wants it.
pub(crate) fn span(started: &Event<'_>) -> Option<Box<Span>> {
    let Event {
        attempt,
        policy,
        destination,
        ..
    } = *started;
    let span = debug_span!(target: TARGET, "attempt", policy, destination, attempt);
    (!span.is_disabled()).then(|| Box::new(span))
}

pub(crate) fn emit(event: &Event<'_>) {
    let Event {
        kind,
        attempt,
        policy,
        destination,
        ..
    } = *event;
    macro_rules! log {
        ($level:ident, $($rest:tt)*) => {
            $level!(target: TARGET, policy, destination, attempt, $($rest)*)
        };
    }
    match kind {
        EventKind::Held => log!(debug, "held at the gate"),
        EventKind::Hedged => log!(debug, "hedging"),
        EventKind::AttemptCancelled => log!(debug, "attempt cancelled"),
        EventKind::Dropped => log!(debug, "call dropped"),
        EventKind::AttemptEnded {
            verdict,
            status,
            grpc_status,
        } => {
            // gRPC's failures all come with HTTP's 200.
            let (verdict, status) = (verdict.as_str(), status.filter(|_| grpc_status.is_none()));
            log!(debug, verdict, status, grpc_status, "attempt failed");
        }
        EventKind::Waiting { wait } => {
            let wait_ms = wait.as_secs_f64() * 1e3;
            log!(info, wait_ms, "retrying");
        }
        // A 404 is the caller's business, and no cause for a warning.
        EventKind::Finished {
            stop: Some(StopReason::NotRetryable) | None,
        }
        | EventKind::Started
        | EventKind::AttemptStarted => {}
        EventKind::Finished { stop: Some(reason) } => {
            let reason = reason.as_str();
            log!(warn, reason, "giving up");
        }
    }
}
