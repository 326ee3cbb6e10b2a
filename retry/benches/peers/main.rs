//! What a call costs when its first attempt succeeds, beside other crates in the same process.
//!
//! `cargo bench -p stormbreak` prints the table of docs/benchmarks.md.

#![allow(clippy::unwrap_used)]

mod allocations;
mod measure;
mod stacks;
mod subjects;

use measure::{Cost, Pair, Subject, one_run, ratio, worst_run};
use stacks::{FIRST_CALLS, Load};
use stormbreak::{Mode, Settings};
use tokio::runtime::Runtime;

fn main() {
    // `cargo test --benches` runs this too, unoptimised, where the figures would mean nothing.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let runtime = &measure::runtime();
    let mode = |mode| Settings::new().mode(mode);

    println!("| Stormbreak | ns | Allocations | Peer | ns | Allocations | Ratio |");
    println!("| --- | --: | --: | --- | --: | --: | --: |");
    let plain = || subjects::closure(runtime, mode(Mode::FullJitter));
    row(
        "closure, no budget",
        plain(),
        "tokio-retry",
        subjects::tokio_retry(runtime),
    );
    row(
        "closure, no budget",
        plain(),
        "backon",
        subjects::backon(runtime),
    );

    let beside_tower = |name: &str, ours| {
        row(
            name,
            ours,
            "tower + TpsBudget",
            subjects::tower_with_budget(runtime),
        );
    };
    for budget in [
        Mode::TokenBucket,
        Mode::GrpcThrottle,
        Mode::RatioBudget,
        Mode::IstioBudget,
        Mode::Adaptive,
    ] {
        let closure = subjects::closure(runtime, mode(budget));
        beside_tower(&format!("closure, `{budget}`"), closure);
        let layer = subjects::layer(runtime, mode(budget));
        beside_tower(&format!("layer, `{budget}`"), layer);
    }
    let timed = subjects::closure(runtime, Settings::new().deadline(subjects::DEADLINE));
    beside_tower("closure, `token-bucket`, a deadline", timed);
    row(
        "closure, `token-bucket`, a deadline, work that waits",
        subjects::waiting_closure(runtime),
        "tower + TpsBudget + timeout",
        subjects::waiting_tower(runtime),
    );

    for budget in [Mode::TokenBucket, Mode::RatioBudget] {
        let name = format!("deposit and withdraw on 2 threads, `{budget}`");
        let ours = subjects::our_budget(mode(budget));
        row(&name, ours, "TpsBudget", subjects::tps_budget());
    }

    let ours = subjects::our_middleware(runtime, Settings::new());
    let peer = subjects::reqwest_retry(runtime);
    row(
        "reqwest middleware, added to a GET",
        ours,
        "reqwest-retry",
        peer,
    );

    for two_threads in [false, true] {
        for waits in [false, true] {
            rows_with_timeouts(runtime, Load { waits, two_threads });
        }
    }
}

/// Calls with an attempt timeout and a deadline.
fn rows_with_timeouts(runtime: &Runtime, load: Load) {
    type Peer = (&'static str, fn(&Runtime, Load) -> Subject<'_>);
    let backon: Peer = ("backon + 2 timeouts", stacks::backon);
    let tower_resilience: Peer = ("tower-resilience", stacks::tower_resilience);
    let seatbelt: Peer = ("seatbelt", stacks::seatbelt);
    for (mode, (peer_name, peer)) in [
        (Mode::Adaptive, backon),
        (Mode::Adaptive, tower_resilience),
        (Mode::Adaptive, seatbelt),
        (Mode::CircuitBreaker, backon),
        (Mode::Bulkhead, backon),
    ] {
        let subjects = || [stacks::ours(runtime, load, mode), peer(runtime, load)];
        let name = format!("`{mode}`, both timeouts, {load}");
        print_if_wanted(&name, peer_name, || match load.two_threads {
            true => worst_run(subjects),
            false => one_run(subjects()),
        });
    }
    if !load.two_threads {
        let name = format!("`adaptive`, first {FIRST_CALLS} calls, both timeouts, {load}");
        let ours = stacks::ours_when_new(runtime, load, Mode::Adaptive);
        row(&name, ours, backon.0, stacks::backon(runtime, load));
    }
}

fn row(name: &str, ours: Subject<'_>, peer_name: &str, peer: Subject<'_>) {
    print_if_wanted(name, peer_name, || one_run([ours, peer]));
}

/// `cargo bench -p stormbreak -- adaptive backon` runs only the rows that have both words.
fn print_if_wanted(name: &str, peer_name: &str, measure: impl FnOnce() -> Pair<Cost>) {
    let mut words = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'));
    if !words.all(|word| name.contains(&word) || peer_name.contains(&word)) {
        return;
    }
    let costs = measure();
    let ratio = ratio(&costs);
    let [ours, peer] = costs.map(|cost| format!("{:.1} | {:.0}", cost.nanos, cost.allocations));
    println!("| {name} | {ours} | {peer_name} | {peer} | {ratio:.2} |");
}
