//! The simulator's speed against SimPy's, and how its time and memory grow with a run's length.
//!
//! `cargo bench -p stormbreak-sim`, with `simpy` installed for `python3`. Everything runs on one
//! thread and is charged its processor time, which for ours includes every measure of a summary.

use std::error::Error;
use std::process::Command;

use cpu_time::ProcessTime;
use stormbreak_scenario::{Scenario, builtin, load};

type Outcome<T> = Result<T, Box<dyn Error>>;

const ROUNDS: u64 = 7;
const RUNS_PER_ROUND: u64 = 100;

#[derive(Clone, Copy, Default)]
struct Work {
    calls: f64,
    succeeded: f64,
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
        work.attempts += summary.attempts.ok_or("no attempts")?;
    }
    work.seconds = started.elapsed().as_secs_f64();
    Ok(work)
}

fn simpy(seed: u64) -> Outcome<Work> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/simpy_baseline.py");
    let output = (Command::new("python3").args([script, &seed.to_string()]))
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

fn against_simpy() -> Outcome<()> {
    let scenario = builtin("metastable")?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    // They take turns, so that a busy spell on the machine slows both.
    for round in 0..ROUNDS {
        let seeds = round * RUNS_PER_ROUND..(round + 1) * RUNS_PER_ROUND;
        ours.push(simulate(&scenario, "full-jitter", seeds)?);
        theirs.push(simpy(round)?);
    }
    let (ours, theirs) = (median(ours), median(theirs));
    println!("metastable under full-jitter, median of {ROUNDS} rounds\n");
    println!("| Simulator | Attempts a second | Success | Amplification |");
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

fn growth() -> Outcome<()> {
    println!("| Simulated time | Attempts | Seconds | Nanoseconds an attempt | Peak memory, MB |");
    println!("| --- | --- | --- | --- | --- |");
    for duration in ["1700s", "17000s", "170000s"] {
        let scenario = load("metastable", &[format!("duration={duration}")])?;
        let work = simulate(&scenario, "full-jitter", 0..1)?;
        let (attempts, seconds, each) = (work.attempts, work.seconds, 1e9 / work.speed());
        let memory = peak_megabytes().map_or("unknown".to_owned(), |peak| peak.to_string());
        println!("| {duration} | {attempts} | {seconds:.2} | {each:.0} | {memory} |");
    }
    Ok(())
}

fn main() -> Outcome<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if std::env::args().any(|argument| argument == "--bench") {
        against_simpy()?;
        growth()?;
    }
    Ok(())
}
