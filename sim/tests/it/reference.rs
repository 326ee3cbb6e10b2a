//! The built-in scenarios against figures that come from other simulators.

use stormbreak_scenario::builtin;

use self::Recovery::{After, Never, NoBacklog};
use crate::means;

const RUNS: u32 = 50;

#[derive(Clone, Copy)]
enum Recovery {
    NoBacklog,
    After(f64),
    Never,
}

/// Success rate, amplification and recovery.
type Cell = (f64, f64, Recovery);

/// Holds one scenario to a separate model of the scenario format, which shares no code with ours.
fn check_row(name: &str, none: Cell, backoffs: [Cell; 3], budget: Cell) {
    let modes = ["exponential", "full-jitter", "equal-jitter"];
    let cells = (modes.into_iter().zip(backoffs)).chain([("none", none), ("istio-budget", budget)]);
    let scenario = builtin(name).expect("a built-in scenario");
    let mut misses = Vec::new();
    for (mode, (success, amplification, recovery)) in cells {
        let ours = means(&scenario, mode, RUNS);
        let near = |ours: Option<f64>, theirs: f64, by: f64| {
            ours.is_some_and(|ours| (ours - theirs).abs() <= by)
        };
        let found = format!(
            "{name} {mode}: success {:.3?} for {success}, amplification {:.3?} for \
             {amplification}, recovery {:.1?}",
            ours.success_rate, ours.amplification, ours.recovery_s
        );
        println!("{found}");
        let agrees = near(ours.success_rate, success, 0.03)
            && near(ours.amplification, amplification, 0.05 * amplification)
            && match recovery {
                NoBacklog => true,
                After(seconds) => near(ours.recovery_s, seconds, 3.0),
                Never => near(ours.recovered_share, 0.0, 0.1),
            };
        misses.extend((!agrees).then_some(found));
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

const fn calm(success: f64, amplification: f64) -> Cell {
    (success, amplification, NoBacklog)
}

macro_rules! rows {
    ($($test:ident: $none:expr, $backoffs:expr, $budget:expr;)*) => {
        $(#[test]
        fn $test() {
            check_row(&stringify!($test).replace('_', "-"), $none, $backoffs, $budget);
        })*
    };
}

rows! {
    flaky: calm(0.69, 1.0), [calm(1.0, 1.45); 3], calm(0.72, 1.05);
    herd: calm(0.0, 1.0), [calm(1.0, 5.0), calm(0.19, 5.0), calm(0.81, 5.0)], calm(0.0, 1.18);
    stampede: calm(0.05, 1.0), [calm(0.25, 4.5), calm(1.0, 2.67), calm(1.0, 2.86)], calm(0.21, 1.17);
    storm: (0.69, 1.0, After(3.0)), [(0.16, 3.53, Never); 3], (0.62, 1.08, After(5.0));
    outage: calm(0.67, 1.0), [calm(1.0, 1.96), calm(0.91, 2.14), calm(1.0, 2.05)], calm(0.67, 1.01);
    metastable: (0.72, 1.0, After(7.0)), [(0.18, 2.65, Never); 3], (0.62, 1.09, After(13.0));
    fleet: (0.72, 1.0, After(8.0)), [(0.18, 2.65, Never); 3], (0.18, 2.16, Never);
    spike: (0.62, 1.0, After(7.0)), [(0.18, 2.64, Never); 3], (0.54, 1.11, After(13.0));
    partial: calm(0.85, 1.0), [calm(0.99, 1.2); 3], calm(0.9, 1.08);
    hot_partial: calm(0.83, 1.0), [(0.22, 2.59, Never); 3], calm(0.85, 1.04);
    switchback: calm(0.79, 1.0), [(0.39, 2.27, Never); 3], calm(0.77, 1.08);
}

/// Each cell is the success rate, and the requests to the last service for each client call.
#[test]
fn graphs_match_a_separate_model() {
    let (mut misses, not_given) = (Vec::new(), f64::NAN);
    for (name, cells) in [
        ("layers", [(0.66, 1.0), (0.68, 9.7), (0.66, 1.34)]),
        ("cascade", [(0.80, 1.0), (0.17, 22.6), (0.72, 1.59)]),
        ("bystander", [(0.67, 0.19), (0.62, 0.19), (0.63, 0.19)]),
        ("fan-out", [(0.78, 20.0), (1.0, 20.7), (1.0, 20.7)]),
        ("crowd", [(0.72, 1.0), (0.18, 2.65), (0.18, not_given)]),
    ] {
        let modes = ["none", "full-jitter", "token-bucket"];
        for (mode, (success, requests)) in modes.into_iter().zip(cells) {
            let ours = means(&builtin(name).unwrap(), mode, RUNS);
            let last = ours.services.last().unwrap().requests.unwrap() / ours.calls.unwrap();
            let rate = ours.success_rate.unwrap();
            let found = format!("{name} {mode}: {rate:.3} / {last:.3} for {success} / {requests}");
            println!("{found}");
            let agrees = (rate - success).abs() <= 0.03
                && (requests.is_nan() || (last / requests - 1.0).abs() <= 0.05);
            misses.extend((!agrees).then_some(found));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

/// The no-budget and static-budget figures published with DIRB (`eth-easl/Arolla`).
#[test]
fn success_inside_disturbances_matches_the_dirb_simulator() {
    let mut misses = Vec::new();
    for (name, no_budget, static_budget) in [
        ("dirb-partial", 0.0344, 0.3229),
        ("dirb-spike", 0.0027, 0.0363),
        ("dirb-compound", 0.0137, 0.0464),
        ("dirb-switchback", 0.0171, 0.0362),
    ] {
        for (mode, published) in [("immediate", no_budget), ("istio-budget", static_budget)] {
            let ours = means(&builtin(name).unwrap(), mode, RUNS);
            let ours = ours.fault_success_rate.unwrap();
            let found = format!("{name} {mode}: {ours:.4} for {published}");
            println!("{found}");
            misses.extend(((ours - published).abs() > 0.015).then_some(found));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn the_librarys_default_mode_recovers_from_overload() {
    let mode = stormbreak::Mode::default().to_string();
    for name in ["metastable", "spike", "fleet"] {
        let ours = means(&builtin(name).unwrap(), &mode, RUNS);
        assert_eq!(ours.recovered_share, Some(1.0), "{name}");
    }
}
