//! The simulator's speed against SimPy's, and how its time and memory grow with a run's length
//! and its number of services.
//!
//! `cargo bench -p stormbreak-sim`, with `simpy` installed for `python3`. Everything runs on one
//! thread and is charged its processor time, which for ours includes every measure of a summary.

use std::error::Error;
use std::process::Command;

use cpu_time::ProcessTime;
use stormbreak_scenario::{Scenario, builtin, load, parse};

type Outcome<T> = Result<T, Box<dyn Error>>;

const ROUNDS: u64 = 7;
/// About as long as one run of SimPy takes.
const RUNS_PER_ROUND: u64 = 100;

#[derive(Clone, Copy, Default)]
struct Work {
    calls: f64,
    succeeded: f64,
    /// On every hop.
    attempts: f64,
    seconds: f64,
}

impl Work {
    fn speed(&self) -> f64 {
        self.attempts / self.seconds
    }
}

fn simulate(scenario: &Scenario, mode: &str, seeds: std::ops::Range<u64>) -> Outcome<Work> {
    let (lane, started, mut work) = (scenario.lane(mode)?, ProcessTime::now(), Work::default());
    for seed in seeds {
        let summary = stormbreak_sim::run(&lane, seed)?.summary;
        work.calls += summary.calls.ok_or("no calls")?;
        work.succeeded += summary.succeeded.ok_or("no successes")?;
        work.attempts += (summary.hops.iter().filter_map(|hop| hop.attempts)).sum::<f64>();
    }
    work.seconds = started.elapsed().as_secs_f64();
    Ok(work)
}

fn simpy(name: &str, seed: u64) -> Outcome<Work> {
    let script = format!("{}/benches/simpy_{name}.py", env!("CARGO_MANIFEST_DIR"));
    let output = (Command::new("python3").args([script, seed.to_string()]))
        .output()
        .map_err(|error| format!("cannot run python3: {error}"))?;
    if !output.status.success() {
        let problem = String::from_utf8_lossy(&output.stderr);
        return Err(format!("the baseline needs `pip install simpy`: {problem}").into());
    }
    let counts: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let field = |name: &str| counts[name].as_f64().ok_or(format!("no `{name}`"));
    Ok(Work {
        calls: field("calls")?,
        succeeded: field("succeeded")?,
        attempts: field("attempts")?,
        seconds: field("seconds")?,
    })
}

fn median(mut rounds: Vec<Work>) -> Work {
    rounds.sort_by(|a, b| a.speed().total_cmp(&b.speed()));
    rounds[rounds.len() / 2]
}

fn against_simpy(name: &str) -> Outcome<()> {
    let scenario = builtin(name)?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    // They take turns, so that a busy spell on the machine slows both.
    for round in 0..ROUNDS {
        let seeds = round * RUNS_PER_ROUND..(round + 1) * RUNS_PER_ROUND;
        ours.push(simulate(&scenario, "full-jitter", seeds)?);
        theirs.push(simpy(name, round)?);
    }
    let (ours, theirs) = (median(ours), median(theirs));
    println!("{name} under full-jitter, median of {ROUNDS} rounds\n");
    println!("| Simulator | Attempts a second | Success | Attempts a call |");
    println!("| --- | --- | --- | --- |");
    for (name, work) in [("Stormbreak", ours), ("SimPy", theirs)] {
        let (success, amplification) = (work.succeeded / work.calls, work.attempts / work.calls);
        let speed = work.speed();
        println!("| {name} | {speed:.0} | {success:.3} | {amplification:.2} |");
    }
    let ratio = ours.speed() / theirs.speed();
    println!("\nStormbreak is {ratio:.0} times as fast.\n");
    Ok(())
}

/// Linux only.
fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? / 1024)
}

fn growth_table(
    heading: &str,
    rows: impl Iterator<Item = (String, Outcome<Scenario>)>,
) -> Outcome<()> {
    println!("| {heading} | Attempts | Seconds | Nanoseconds an attempt | Peak memory, MB |");
    println!("| --- | --- | --- | --- | --- |");
    for (label, scenario) in rows {
        // Starts the peak afresh, where the system allows it.
        let _ = std::fs::write("/proc/self/clear_refs", "5");
        let work = simulate(&scenario?, "full-jitter", 0..1)?;
        let (attempts, seconds, each) = (work.attempts, work.seconds, 1e9 / work.speed());
        let memory = peak_megabytes().map_or("unknown".to_owned(), |peak| peak.to_string());
        println!("| {label} | {attempts} | {seconds:.2} | {each:.0} | {memory} |");
    }
    println!();
    Ok(())
}

fn growth() -> Outcome<()> {
    let row = |duration: &str| {
        let scenario = load("metastable", &[format!("duration={duration}")]);
        (duration.to_owned(), scenario.map_err(Into::into))
    };
    growth_table(
        "Simulated time",
        ["1700s", "17000s", "170000s"].into_iter().map(row),
    )
}

/// A tree in which each service calls up to four others at once, and fails 1% of its requests.
fn tree(services: usize, seconds: u32) -> Outcome<Scenario> {
    let service = |index: usize| {
        let below = (4 * index + 1..=4 * index + 4).filter(|&callee| callee < services);
        let calls: Vec<_> = below.map(|callee| format!("{{to: s{callee}}}")).collect();
        format!(
            "{{name: s{index}, parallel: true, workers: 50, failure_rate: 1%, calls: [{}],
              service_time: {{kind: exponential, mean: 5ms}}}}",
            calls.join(", ")
        )
    };
    let services: Vec<_> = (0..services).map(service).collect();
    let yaml = format!(
        "{{duration: {seconds}s, services: [{}], clients: [{{rate: 100, to: s0}}],
          policy: {{max_attempts: 3, base: 10ms}}}}",
        services.join(", ")
    );
    Ok(parse(&yaml, "tree", &[])?)
}

fn growth_with_services() -> Outcome<()> {
    let row = |(services, seconds)| (format!("{services}, {seconds}s"), tree(services, seconds));
    let sizes = [(5, 200), (50, 200), (500, 200), (500, 2000)];
    growth_table("Services, simulated time", sizes.into_iter().map(row))
}

fn main() -> Outcome<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if std::env::args().any(|argument| argument == "--bench") {
        against_simpy("metastable")?;
        against_simpy("cascade")?;
        growth()?;
        growth_with_services()?;
    }
    Ok(())
}
