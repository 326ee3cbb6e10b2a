//! Measures how far `adaptive` falls behind the best other mode on generated scenarios.
//!
//! `regret [FIRST_SEED [COUNT]]` prints the measure, and `regret show SEED` one scenario's file.

use std::error::Error;

use rayon::prelude::*;
use stormbreak::Mode;
use stormbreak_scenario::Scenario;
use stormbreak_sim::{generate, run_many};

type Failure = Box<dyn Error + Send + Sync>;

/// The gate was tuned on seeds below this one.
const FIRST_UNSEEN: u64 = 1_000_000;
const RUNS: u32 = 3;
const LEVEL: f64 = 0.02;

struct Case {
    seed: u64,
    /// Calls that one instance of the client makes in an attempt timeout.
    calls_per_timeout: f64,
    best: &'static str,
    /// The best other mode's success rate, less that of `adaptive`.
    regret: f64,
}

fn success(scenario: &Scenario, mode: Mode) -> Result<f64, Failure> {
    let measured = run_many(&[scenario.lane(mode.as_str())?], 1, RUNS)?;
    Ok(measured[0].summary.success_rate.unwrap_or(0.0))
}

fn measure(seed: u64) -> Result<Case, Failure> {
    let scenario = generate(seed);
    let mut best = (f64::MIN, Mode::None);
    for &mode in Mode::ALL.iter().filter(|mode| **mode != Mode::Adaptive) {
        best = std::cmp::max_by(best, (success(&scenario, mode)?, mode), |a, b| {
            a.0.total_cmp(&b.0)
        });
    }
    let timeout = scenario.policy.attempt_timeout.unwrap_or(scenario.duration);
    let calls_each =
        scenario.topology().expected_calls() / f64::from(scenario.clients[0].instances);
    Ok(Case {
        seed,
        calls_per_timeout: calls_each * timeout.div_duration_f64(scenario.duration),
        best: best.1.as_str(),
        regret: best.0 - success(&scenario, Mode::Adaptive)?,
    })
}

fn print_row(label: &str, cases: &[Case], include: impl Fn(&Case) -> bool) {
    let regrets: Vec<f64> = cases
        .iter()
        .filter(|case| include(case))
        .map(|case| case.regret)
        .collect();
    let count = regrets.len();
    let percent = |test: fn(f64) -> bool| {
        100.0 * regrets.iter().filter(|regret| test(**regret)).count() as f64 / count as f64
    };
    println!(
        "| {label} | {count} | {:.1}% | {:.1}% | {:.1}% | {:+.3} |",
        percent(|regret| regret <= LEVEL),
        percent(|regret| regret < -LEVEL),
        percent(|regret| regret > 0.1),
        -regrets.iter().sum::<f64>() / count as f64,
    );
}

fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |index: usize, default: u64| {
        arguments
            .get(index)
            .map_or(Ok(default), |text| text.parse())
    };
    if arguments.first().is_some_and(|word| word == "show") {
        println!(
            "{}",
            serde_json::to_string_pretty(&generate(number(1, FIRST_UNSEEN)?))?
        );
        return Ok(());
    }
    let (first, count) = (number(0, FIRST_UNSEEN)?, number(1, 2000)?);
    let seeds = first..first.saturating_add(count);
    let mut cases: Vec<Case> = seeds
        .into_par_iter()
        .map(measure)
        .collect::<Result<_, _>>()?;

    println!(
        "| Scenarios | Count | Within {LEVEL}, or ahead | Ahead by over {LEVEL} | Behind by over 0.1 | Mean lead |"
    );
    println!("| --- | --- | --- | --- | --- | --- |");
    print_row("all", &cases, |_| true);
    print_row("a call or more per instance per timeout", &cases, |case| {
        case.calls_per_timeout >= 1.0
    });
    print_row("fewer", &cases, |case| case.calls_per_timeout < 1.0);
    println!("\nThe worst:");
    cases.sort_by(|a, b| b.regret.total_cmp(&a.regret));
    for Case {
        seed,
        calls_per_timeout,
        best,
        regret,
    } in cases.iter().take(10)
    {
        println!(
            "seed {seed}: {regret:.3} behind {best}, at {calls_per_timeout:.2} calls per instance per timeout"
        );
    }
    Ok(())
}
