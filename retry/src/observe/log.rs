//! Events for `tracing`. A call that succeeds at once emits none.

use tracing::{debug, info, warn};

use super::{Event, EventKind};
use crate::StopReason;

const TARGET: &str = "stormbreak";

pub(crate) fn emit(event: &Event<'_>) {
    let Event {
        kind,
        attempt,
        destination,
    } = *event;
    match kind {
        EventKind::Held => debug!(target: TARGET, destination, attempt, "held at the gate"),
        EventKind::AttemptEnded { verdict, status } => {
            let verdict = verdict.as_str();
            debug!(target: TARGET, destination, attempt, verdict, status, "attempt failed");
        }
        EventKind::Waiting { wait } => {
            let wait_ms = wait.as_secs_f64() * 1e3;
            info!(target: TARGET, destination, attempt, wait_ms, "retrying");
        }
        // A 404 is the caller's business, and no cause for a warning.
        EventKind::Finished {
            stop: Some(StopReason::NotRetryable) | None,
        }
        | EventKind::Started
        | EventKind::AttemptStarted => {}
        EventKind::Finished { stop: Some(reason) } => {
            let reason = reason.as_str();
            warn!(target: TARGET, destination, attempt, reason, "giving up");
        }
    }
}
