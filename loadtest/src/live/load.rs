//! The clients' calls in one lane of a live run.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use stormbreak_caller::{CallReport, CallSpec, Lane};
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{Arrival, Arrivals, CallKey, Load, Nanos, nanos};
use tokio::sync::mpsc;
use tokio::task::coop;
use tokio::time::{Instant, sleep_until};

use super::progress::Progress;
use crate::lateness::Lateness;

/// Starts each call when it is due, and waits for the last. Only a loop's calls are due according
/// to what became of earlier ones.
pub(super) async fn offer_load(
    mode: &Arc<Lane>,
    seed: u64,
    origin: Instant,
    progress: &Arc<Progress>,
) -> anyhow::Result<Lateness> {
    let topology = &mode.plan().topology;
    let mut arrivals = Arrivals::new(topology, seed);
    let lateness = Arc::new(Mutex::new(Lateness::default()));
    // Only a loop's calls send their ends, so it holds at most one for each worker. It closes when
    // the last call drops its sender.
    let (in_flight, mut ends) = mpsc::unbounded_channel::<(Arrival, Nanos)>();
    let (mut started, mut busy_workers) = (0, 0_usize);
    let instant = |at| origin + Duration::from_nanos(at);
    loop {
        let due = arrivals.next_at().map(instant);
        tokio::select! {
            biased;
            Some((call, end)) = ends.recv(), if busy_workers > 0 => {
                busy_workers -= 1;
                arrivals.call_ended(call.hop, call.at, end);
                continue;
            }
            () = wait_until(due.unwrap_or(origin)), if due.is_some() => {}
            else => break,
        }
        let Some(arrival) = arrivals.next() else {
            break;
        };
        let loops = matches!(topology.loads[arrival.hop as usize], Load::Loop { .. });
        let (tally, progress, in_flight) = (lateness.clone(), progress.clone(), in_flight.clone());
        let ended = move |report: CallReport| {
            (tally.lock().unwrap_or_else(PoisonError::into_inner)).record(report.late);
            progress.calls_ended.fetch_add(1, Ordering::Relaxed);
            if loops {
                let _ = in_flight.send((arrival, nanos(report.end - origin)));
            }
        };
        let call = CallSpec {
            scheduled: instant(arrival.at),
            hop: arrival.hop,
            instance: arrival.instance,
            seed: Some(Stream::Jitter.seed(seed, started)),
            key: Some(CallKey::of(seed, started)),
            cutoff: None,
        };
        mode.start(std::iter::once(call), ended).context(
            "this is too much for a live run; lower the load or the deadline, or use `sim`",
        )?;
        started += 1;
        busy_workers += usize::from(loops);
    }
    drop(in_flight);
    ends.recv().await;
    Ok(*lateness.lock().unwrap_or_else(PoisonError::into_inner))
}

/// What is due already does not wait for the timer's next tick, but lets other tasks have turns.
async fn wait_until(due: Instant) {
    if due > Instant::now() {
        sleep_until(due).await;
    } else {
        coop::consume_budget().await;
    }
}
