//! Runs scenarios over real HTTP. Each lane has a caller and services of its own in this process,
//! and the figures come from the logs that they write.

mod comparison;
#[cfg(test)]
mod conservation;
mod demand;
mod lane;
mod load;
mod pauses;
mod progress;
mod rehearsal;
#[cfg(test)]
mod rig;
mod timetable;
#[cfg(test)]
mod worked_cases;

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use stormbreak::unstable::duration;
use stormbreak_measure::results::Results;
use stormbreak_scenario::{Lane, Scenario};
use stormbreak_service::{descriptors, standalone};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use comparison::Part;
pub use comparison::{Comparison, LogFiles};
pub use demand::Demand;
use progress::Progress;
use timetable::Timetable;

/// Attempts a second that one core carries at both ends in an overload, when most time out and so
/// each needs a new connection.
const ATTEMPTS_PER_CORE: usize = 3_000;
/// A run that goes on for this much longer than its load does is worth a warning.
const LONG_TAIL: Duration = Duration::from_secs(300);
/// How often a lane is run again while the machine cannot keep up with it.
const REPEATS: usize = 2;

fn attempts_carried() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from) * ATTEMPTS_PER_CORE
}

/// Looks at a lane before any has run, and says what it needs and what its user should know.
///
/// # Errors
///
/// If this build cannot run it, or no machine could.
pub fn check(lane: &Lane, seed: u64) -> anyhow::Result<(Demand, Vec<String>)> {
    stormbreak_caller::check_available(lane)?;
    let demand = Demand::of(lane, seed)
        .with_context(|| format!("the mode `{}` cannot be run live", lane.name))?;
    let Some(rehearsal) = &demand.rehearsal else {
        return Ok((demand, Vec::new()));
    };
    let (name, mut warnings) = (&lane.name, Vec::new());
    // A brief peak only makes requests wait a little.
    let (rate, carried) = (rehearsal.sustained.per_second(), attempts_carried());
    if rate > carried as u64 {
        warnings.push(format!(
            "`{name}` keeps up {rate} requests a second, and this machine is only sure to \
             carry {carried}; compare its figures with `sim`"
        ));
    }
    let (wanted, open) = (demand.connections, descriptors::connections(2));
    if wanted > open as f64 {
        warnings.push(format!(
            "`{name}` needs {wanted} connections, and this process can hold {open}, so calls \
             will wait for sockets; raise `ulimit -n`"
        ));
    }
    let length = rehearsal.length;
    if length > lane.topology.duration + LONG_TAIL {
        let length = duration::format(Duration::from_secs(length.as_secs()));
        warnings.push(format!("`{name}` goes on for about {length}"));
    }
    Ok((demand, warnings))
}

/// Whether two scenarios may run at the same time. Bursts leave the machine idle between their
/// waves, which can be kept apart. A steady load may be near a tipping point, and runs alone,
/// as does a graph, whose waves go on from layer to layer.
pub fn can_share(one: &Scenario, other: &Scenario) -> bool {
    let mut loads = [one, other].into_iter().flat_map(|it| it.topology().loads);
    !one.is_graph() && !other.is_graph() && loads.all(|load| load.bursts().is_some())
}

/// Runs comparisons, until Ctrl-C or SIGTERM.
pub struct Runner {
    interrupted: Pin<Box<dyn Future<Output = ()>>>,
    runtime: Runtime,
}

impl Runner {
    /// Starts a runtime, and takes over the signals so that an interrupted run can tidy up.
    ///
    /// # Errors
    ///
    /// If the system refuses either.
    pub fn new() -> io::Result<Self> {
        descriptors::reserve_table();
        let runtime = Runtime::new()?;
        let signal = runtime.block_on(async { standalone::stop_signal().map(Box::pin) })?;
        Ok(Self {
            interrupted: signal,
            runtime,
        })
    }

    /// Runs `comparisons` to their ends and measures them, showing progress on standard error.
    /// Lanes that the machine could not keep up with run again, fewer at a time.
    ///
    /// # Errors
    ///
    /// If a lane fails, its logs cannot be read, or a signal comes. The runner is then spent.
    pub fn run(&mut self, comparisons: &[Arc<Comparison>]) -> anyhow::Result<Vec<Results>> {
        let measure =
            || -> anyhow::Result<Vec<_>> { comparisons.iter().map(|it| it.results()).collect() };
        let all: Vec<Part> = comparisons.iter().map(Comparison::whole).collect();
        let mut at_once = all.iter().map(|(_, lanes)| lanes.len()).sum();
        self.run_round(&all, at_once)?;
        let mut results = measure()?;
        for _ in 0..REPEATS {
            let unsound =
                (comparisons.iter().zip(&results)).filter_map(|(it, ran)| it.unsound(ran));
            let round: Vec<Part> = unsound.collect();
            let Some(most) = round.iter().map(|(_, lanes)| lanes.len()).max() else {
                break;
            };
            at_once = at_once.min(most).div_ceil(2);
            let _ = writeln!(
                io::stderr(),
                "The machine did not keep up with some lanes. Running those again, {at_once} at a time."
            );
            self.run_round(&round, at_once)?;
            results = measure()?;
        }
        Ok(results)
    }

    fn run_round(&mut self, round: &[Part], at_once: usize) -> anyhow::Result<()> {
        let progress = Arc::new(Progress::new(round));
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = &mut self.interrupted => bail!("interrupted; results from before are as they were"),
                ran = run_lanes(round, at_once, &progress) => ran,
                never = progress.show() => match never {},
            }
        })
    }
}

/// Runs lanes side by side as far as the machine has room, and no more than `at_once`.
async fn run_lanes(round: &[Part], at_once: usize, progress: &Arc<Progress>) -> anyhow::Result<()> {
    let limits = [attempts_carried(), descriptors::connections(2), at_once];
    let [throughput, sockets, places] =
        limits.map(|limit| (Arc::new(Semaphore::new(limit)), limit));
    // A lane that needs more than there is takes it all, and runs alone.
    let take = |(free, limit): &(Arc<Semaphore>, usize), wanted: f64| {
        free.clone()
            .acquire_many_owned(wanted.min(*limit as f64) as u32)
    };
    let mut timetable = Timetable::default();
    let mut running = JoinSet::new();
    for (comparison, lanes) in round {
        for &index in lanes {
            let (_, demand, _) = &comparison.lanes[index];
            let share = (
                take(&places, 1.0).await?,
                take(&throughput, demand.attempts_per_second).await?,
                take(&sockets, demand.connections).await?,
            );
            while let Some(ended) = running.try_join_next() {
                ended??;
            }
            let start = timetable.book(Instant::now(), &demand.waves);
            let (comparison, progress) = (comparison.clone(), progress.clone());
            running.spawn(async move {
                let _share = share;
                let names = format!(
                    "{}, {}",
                    comparison.scenario.name, comparison.lanes[index].0.name
                );
                lane::run(&comparison, index, start, progress)
                    .await
                    .context(names)
            });
        }
        // Only a scenario's late retries overlap the next one.
        timetable.leave_free(comparison.scenario.duration);
    }
    while let Some(ended) = running.join_next().await {
        ended??;
    }
    Ok(())
}
