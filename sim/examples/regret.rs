//! Measures how far `adaptive` or `cooperative` falls behind other modes on generated scenarios.
//!
//! `regret [cooperative] [FIRST_SEED [COUNT]]` prints the measure, and `regret show SEED` one
//! scenario's file.

use std::error::Error;

use rayon::prelude::*;
use stormbreak::Mode;
use stormbreak_scenario::{Scenario, Service, Waiting};
use stormbreak_sim::{generate, run_many};

type Failure = Box<dyn Error + Send + Sync>;

/// The gate and the shield were tuned on seeds below this one.
const FIRST_UNSEEN: u64 = 2_000_000;
const RUNS: u32 = 3;
const LEVEL: f64 = 0.02;

/// The mode that is judged, and on which scenarios.
#[derive(Clone, Copy)]
struct Subject {
    mode: &'static str,
    suits: fn(&Scenario) -> bool,
}

/// Where a service keeps a worker while it calls another, whatever waits spreads the fault, and
/// only the server can prevent that.
const ADAPTIVE: Subject = Subject {
    mode: "adaptive",
    suits: |scenario| !keeps_a_worker(scenario),
};
const COOPERATIVE: Subject = Subject {
    mode: "cooperative",
    suits: Scenario::is_graph,
};

/// Success rates on one scenario.
struct Case {
    seed: u64,
    /// Whether one instance of the client makes a call or more in an attempt timeout.
    is_busy: bool,
    has_optional_hop: bool,
    keeps_a_worker: bool,
    success: f64,
    others: Vec<(Mode, f64)>,
}

impl Case {
    /// The best of the other modes that `include` takes, and how far the subject is behind it.
    fn regret(&self, include: impl Fn(Mode) -> bool) -> (Mode, f64) {
        let others = self.others.iter().filter(|(mode, _)| include(*mode));
        let best = others.max_by(|a, b| a.1.total_cmp(&b.1));
        best.map_or((Mode::Adaptive, 0.0), |it| (it.0, it.1 - self.success))
    }

    fn behind(&self, other: Mode) -> f64 {
        self.regret(|mode| mode == other).1
    }
}

fn success(scenario: &Scenario, mode: &str) -> Result<f64, Failure> {
    let measured = run_many(&[scenario.lane(mode)?], 1, RUNS)?;
    Ok(measured[0].summary.success_rate.unwrap_or(0.0))
}

fn keeps_a_worker(scenario: &Scenario) -> bool {
    let keeps_it = |it: &Service| !it.hops.is_empty() && it.waiting != Waiting::Release;
    scenario.topology().services.iter().any(keeps_it)
}

fn measure(subject: Subject, seed: u64) -> Result<Case, Failure> {
    let scenario = generate(seed);
    let topology = scenario.topology();
    let others = Mode::ALL
        .iter()
        .filter(|mode| mode.as_str() != subject.mode);
    let others = others.map(|&mode| Ok((mode, success(&scenario, mode.as_str())?)));
    let timeout = scenario.policy.attempt_timeout.unwrap_or(scenario.duration);
    let calls_each = topology.expected_calls() / f64::from(scenario.clients[0].instances);
    Ok(Case {
        seed,
        is_busy: calls_each * timeout.div_duration_f64(scenario.duration) >= 1.0,
        has_optional_hop: topology.hops.iter().any(|hop| hop.optional),
        keeps_a_worker: keeps_a_worker(&scenario),
        success: success(&scenario, subject.mode)?,
        others: others.collect::<Result<_, Failure>>()?,
    })
}

fn print_row(label: &str, cases: &[Case], include: impl Fn(&Case) -> bool) {
    let cases: Vec<_> = cases.iter().filter(|case| include(case)).collect();
    if cases.is_empty() {
        return;
    }
    let count = |test: fn(&Case) -> bool| cases.iter().filter(|case| test(case)).count();
    let percent = |test| 100.0 * count(test) as f64 / cases.len() as f64;
    println!(
        "| {label} | {} | {:.1}% | {:.1}% | {:.1}% | {} | {} |",
        cases.len(),
        percent(|case| case.regret(|_| true).1 <= LEVEL),
        percent(|case| case.regret(|mode| mode != Mode::Bulkhead).1 <= LEVEL),
        percent(|case| case.behind(Mode::TokenBucket) < -0.05),
        count(|case| case.behind(Mode::TokenBucket) > 0.05),
        count(|case| case.others.contains(&(Mode::None, 1.0)) && case.success < 0.99),
    );
}

fn print_worst(label: &str, cases: &mut [Case], include: fn(Mode) -> bool) {
    println!("\nFurthest behind {label}:");
    cases.sort_by(|a, b| b.regret(include).1.total_cmp(&a.regret(include).1));
    for case in cases.iter().take(20) {
        let (seed, (best, regret)) = (case.seed, case.regret(include));
        let note = match case.has_optional_hop {
            true => ", with an optional hop",
            false => "",
        };
        println!("seed {seed}: {regret:.3} behind {}{note}", best.as_str());
    }
}

fn main() -> Result<(), Failure> {
    let mut arguments = std::env::args().skip(1).peekable();
    let named = arguments.next_if_eq(COOPERATIVE.mode);
    let subject = named.map_or(ADAPTIVE, |_| COOPERATIVE);
    let arguments: Vec<String> = arguments.collect();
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
    let seeds = (first..u64::MAX).filter(|seed| (subject.suits)(&generate(*seed)));
    let seeds: Vec<_> = seeds.take(count.try_into()?).collect();
    let cases = seeds.into_par_iter().map(|seed| measure(subject, seed));
    let mut cases = cases.collect::<Result<Vec<_>, _>>()?;

    println!(
        "| Scenarios | Count | Level with the best | The same, `bulkhead` aside \
         | Ahead of `token-bucket` | Behind it | Behind a lossless `none` |"
    );
    println!("| --- | --: | --: | --: | --: | --: | --: |");
    print_row("all", &cases, |_| true);
    print_row("busy callers", &cases, |case| case.is_busy);
    print_row("rare callers", &cases, |case| !case.is_busy);
    print_row("with an optional hop", &cases, |case| case.has_optional_hop);
    print_row("with no optional hop", &cases, |case| {
        !case.has_optional_hop
    });
    print_row("with a worker kept", &cases, |case| case.keeps_a_worker);
    print_worst("the best", &mut cases, |_| true);
    print_worst("token-bucket", &mut cases, |mode| mode == Mode::TokenBucket);
    Ok(())
}
