//! What a call costs when its first attempt succeeds, beside other crates in the same process.
//!
//! `cargo bench -p stormbreak` prints the table of docs/benchmarks.md.

#![allow(clippy::unwrap_used)]

mod allocations;
mod measure;
mod subjects;

use std::time::Duration;

use measure::{Subject, medians};
use stormbreak::{Mode, Settings};

fn main() {
    // `cargo test --benches` runs this too, unoptimised, where the figures would mean nothing.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = &runtime.enable_time().build().unwrap();
    let mode = |mode| Settings::new().mode(mode);

    println!("| Stormbreak | ns | Allocations | Peer | ns | Allocations | Ratio | Target |");
    println!("| --- | --: | --: | --- | --: | --: | --: | --- |");
    let plain = || subjects::closure(runtime, mode(Mode::FullJitter));
    row(
        "closure, no budget",
        plain(),
        "tokio-retry",
        subjects::tokio_retry(runtime),
        Some(1.0),
    );
    row(
        "closure, no budget",
        plain(),
        "backon",
        subjects::backon(runtime),
        None,
    );

    let beside_tower = |name: &str, ours, target| {
        row(
            name,
            ours,
            "tower + TpsBudget",
            subjects::tower_with_budget(runtime),
            target,
        );
    };
    for (budget, target) in [
        (Mode::TokenBucket, 0.5),
        (Mode::GrpcThrottle, 0.5),
        (Mode::RatioBudget, 0.5),
        (Mode::IstioBudget, 0.5),
        (Mode::Adaptive, 2.0),
    ] {
        let closure = subjects::closure(runtime, mode(budget));
        beside_tower(&format!("closure, `{budget}`"), closure, Some(target));
        let layer = subjects::layer(runtime, mode(budget));
        beside_tower(&format!("layer, `{budget}`"), layer, Some(target));
    }
    let timed = subjects::closure(runtime, Settings::new().deadline(Duration::from_secs(30)));
    beside_tower("closure, `token-bucket`, a deadline", timed, None);

    for budget in [Mode::TokenBucket, Mode::RatioBudget] {
        let name = format!("deposit and withdraw on 2 threads, `{budget}`");
        let ours = subjects::our_budget(mode(budget));
        row(&name, ours, "TpsBudget", subjects::tps_budget(), Some(0.2));
    }

    let ours = subjects::our_middleware(runtime, Settings::new());
    let peer = subjects::reqwest_retry(runtime);
    row(
        "reqwest middleware, added to a GET",
        ours,
        "reqwest-retry",
        peer,
        Some(0.8),
    );
}

fn row(name: &str, ours: Subject<'_>, peer_name: &str, peer: Subject<'_>, target: Option<f64>) {
    // As with any benchmark, `cargo bench -p stormbreak -- closure` runs only some.
    let filter = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'));
    if filter.is_some_and(|filter| !name.contains(&filter)) {
        return;
    }
    let [ours, peer] = medians([ours, peer]);
    let ratio = ours.nanos / peer.nanos;
    let target = target.map_or_else(String::new, |target| {
        let met = ratio <= target && ours.allocations.round() <= peer.allocations.round();
        format!("{target:.1}: {}", if met { "met" } else { "**missed**" })
    });
    let [ours, peer] =
        [ours, peer].map(|cost| format!("{:.1} | {:.0}", cost.nanos, cost.allocations));
    println!("| {name} | {ours} | {peer_name} | {peer} | {ratio:.2} | {target} |");
}
