//! One lane of a live run: its pair of agents, and the load.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use agent_a::{CallReport, CallSpec, Caller};
use agent_b::AgentB;
use anyhow::Context;
use stormbreak_measure::line::{self, micros};
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{Arrivals, Lane};
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Listener, descriptors};
use tokio::sync::mpsc;
use tokio::task::{coop, spawn_blocking};
use tokio::time::{Instant, sleep_until};

use super::comparison::Comparison;
use super::demand::Demand;
use super::progress::Progress;
use crate::lateness::Lateness;

/// Every call has ended by the time that the agents stop, so this only closes connections.
const GRACE: Duration = Duration::from_secs(2);
const FLUSH_LIMIT: Duration = Duration::from_secs(60);
pub(super) const PERMIT_LEFT: &str = "a permit outlived its call, which is a bug in Stormbreak.";

/// Runs the lane at `index`, from `start` on.
pub(super) async fn run(
    comparison: &Comparison,
    index: usize,
    start: Instant,
    demand: &Demand,
    progress: Arc<Progress>,
) -> anyhow::Result<()> {
    let origin = start + demand.warm_up();
    let seed = comparison.seed;
    let (lane, files) = &comparison.lanes[index];
    let (log_a, log_b) = (open_log(&files.agent_a)?, open_log(&files.agent_b)?);

    let listener = Listener::loopback()?;
    let target = format!("http://{}/call", listener.addr()).parse()?;
    let service = lane.topology.backend();
    let config = agent_b::Config::new(&service.spec, &service.faults, seed);
    let backend = AgentB::start(listener, config, origin, &Guard::default(), &log_b);
    let caller = Caller::new(target, descriptors::connections(2), &log_a)?;
    let mode = agent_a::Lane::open(&caller, lane, origin)?;
    for log in [&log_a, &log_b] {
        describe(log, comparison, lane, origin);
        mode.log_policy(log);
    }

    sleep_until(start).await;
    caller.warm_up(demand.warm_connections).await;
    let lateness = offer_load(
        &mode,
        Arrivals::new(&lane.topology, seed),
        seed,
        origin,
        &progress,
    )
    .await?;
    if let Some(warning) = lateness.warning("calls") {
        log_a.warn(format!("{}: {warning}", lane.name));
    }
    if mode.holds_permits() {
        log_a.warn(format!("{}: {PERMIT_LEFT}", lane.name));
    }
    caller.lifecycle().stop(GRACE).await;
    backend.stop(GRACE).await;
    spawn_blocking(move || log_a.close(FLUSH_LIMIT).and(log_b.close(FLUSH_LIMIT))).await??;
    progress.lanes_ended.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

fn open_log(path: &Path) -> anyhow::Result<Log> {
    (File::create(path).and_then(Log::to))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Starts each call when it is due, whatever has become of earlier ones, and waits for the last.
async fn offer_load(
    mode: &Arc<agent_a::Lane>,
    arrivals: Arrivals,
    seed: u64,
    origin: Instant,
    progress: &Arc<Progress>,
) -> anyhow::Result<Lateness> {
    let lateness = Arc::new(Mutex::new(Lateness::default()));
    // Nothing is sent. The channel closes when the last call drops its sender.
    let (in_flight, mut all_ended) = mpsc::channel::<()>(1);
    let (tally, progress) = (lateness.clone(), progress.clone());
    let ended = move |report: CallReport| {
        tally
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .record(report.late);
        progress.calls_ended.fetch_add(1, Ordering::Relaxed);
        drop(in_flight);
    };
    for (number, arrival) in (0..).zip(arrivals) {
        let scheduled = origin + Duration::from_nanos(arrival.at);
        if scheduled > Instant::now() {
            sleep_until(scheduled).await;
        } else {
            coop::consume_budget().await;
        }
        let call = CallSpec {
            scheduled,
            hop: arrival.hop,
            instance: arrival.instance,
            seed: Some(Stream::Jitter.seed(seed, number)),
        };
        mode.start(std::iter::once(call), ended.clone()).context(
            "this is too much for a live run; lower the load or the deadline, or use `sim`",
        )?;
    }
    drop(ended);
    all_ended.recv().await;
    Ok(*lateness.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Writes what a reader needs beside the traffic, so that either agent's log stands alone.
fn describe(log: &Log, comparison: &Comparison, lane: &Lane, origin: Instant) {
    let (scenario, topology) = (&comparison.scenario, &lane.topology);
    let start = log.timestamp(origin);
    let run = line::Run {
        lane: lane.name.clone(),
        scenario: scenario.name.clone(),
        about: Some(scenario.about.clone()).filter(|about| !about.is_empty()),
        seed: comparison.seed,
        duration_us: micros(topology.duration),
        lanes: (comparison.lanes.iter().map(|(lane, _)| lane.name.clone())).collect(),
        clients: topology
            .clients()
            .map(|(hop, _)| hop.from.clone())
            .collect(),
    };
    log.write(start, &run);
    for fault in &topology.backend().faults {
        agent_b::log_window(log, origin, Some(&lane.name), fault);
    }
    for (hop, load) in topology.clients() {
        for spike in load.spikes() {
            let line = line::Disturbance {
                lane: Some(lane.name.clone()),
                to: Some(start.after(spike.to)),
                times: Some(spike.times),
                client: Some(hop.from.clone()),
                ..Default::default()
            };
            log.write(start.after(spike.from), &line);
        }
    }
}
