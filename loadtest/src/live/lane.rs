//! One lane of a live run: its agents, from their start to their logs.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use agent_b::{AgentB, Network};
use anyhow::Context;
use stormbreak::unstable::duration;
use stormbreak_caller::Caller;
use stormbreak_measure::line::{self, micros};
use stormbreak_scenario::Lane;
use stormbreak_service::Listener;
use stormbreak_service::log::Log;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until, timeout};

use super::comparison::Comparison;
use super::load::offer_load;
use super::pauses::Pauses;
use super::progress::Progress;
use crate::sockets::Shares;

/// Every call has ended by the time that the agents stop, so this only closes connections.
const GRACE: Duration = Duration::from_secs(2);
const FLUSH_LIMIT: Duration = Duration::from_secs(60);
pub(super) const LEFT_HELD: &str =
    "a permit or a worker outlived its call, which is a bug in Stormbreak.";

/// Runs the lane at `index`, from `start` on.
pub(super) async fn run(
    comparison: &Comparison,
    index: usize,
    start: Instant,
    progress: Arc<Progress>,
) -> anyhow::Result<()> {
    let (lane, demand, files) = &comparison.lanes[index];
    let (origin, seed) = (start + demand.warm_up(), comparison.seed);
    let (log_a, log_b) = (open_log(&files.agent_a)?, open_log(&files.agent_b)?);

    let (config, sockets) = (
        agent_b::Config::of_lane(lane, seed),
        Shares::of([&lane.topology]),
    );
    let network = Network::of_all(Listener::loopback()?, &config)?;
    let targets = (network.addresses()).only(lane.topology.clients().map(|(hop, _)| hop.to));
    let backend = AgentB::start(network, config, origin, sockets.services, &log_b)?;
    let caller = Caller::new("agent_a", &targets, sockets.clients, &log_a)?;
    let mode = stormbreak_caller::Lane::open(&caller, lane, origin)?;
    for log in [&log_a, &log_b] {
        describe(log, comparison, lane, origin);
        backend.log_schedule(log, Some(&lane.name));
    }
    mode.introduce();
    mode.describe(&log_b);

    sleep_until(start).await;
    for (&service, &count) in &demand.warm_connections {
        caller.warm_up(service, count).await;
    }
    let work = async {
        let lateness = offer_load(&mode, seed, origin, &progress).await?;
        backend.end_hops().await;
        anyhow::Ok(lateness)
    };
    let note = |warning: &str, spoils: bool| {
        let note = line::Note {
            message: format!("{}: {warning}", lane.name),
            spoils: spoils.then(|| lane.name.clone()),
        };
        // In both, so that either log says so when it is plotted alone.
        for log in [&log_a, &log_b] {
            log.write(log.now(), &note);
        }
    };
    let limit = demand.time_limit().unwrap_or(Duration::MAX);
    let mut pauses = Pauses::new();
    let ended = tokio::select! {
        ended = timeout(limit, work) => ended,
        never = pauses.watch() => match never {},
    };
    pauses.warning().inspect(|warning| note(warning, true));
    if let Ok(lateness) = ended {
        lateness?
            .warning("calls")
            .inspect(|warning| note(warning, true));
        if mode.holds_permits() || backend.holds_anything() {
            note(LEFT_HELD, false);
        }
    } else {
        note(
            &format!(
                "the run was stopped after {}, far later than a simulated one ends; the figures leave \
             out the calls that were still in flight.",
                duration::format(limit)
            ),
            true,
        );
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
        lanes: (comparison.lanes.iter().map(|(lane, ..)| lane.name.clone())).collect(),
        clients: topology
            .clients()
            .map(|(hop, _)| hop.from.clone())
            .collect(),
    };
    log.write(start, &run);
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
