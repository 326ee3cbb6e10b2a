//! What a call costs when its first attempt succeeds, beside other crates in the same process.
//!
//! `cargo bench -p stormbreak` prints the table of docs/benchmarks.md.

#![allow(clippy::unwrap_used)]

mod allocations;
mod measure;
mod subjects;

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
}

fn row(name: &str, ours: Subject<'_>, peer_name: &str, peer: Subject<'_>) {
    // As with any benchmark, `cargo bench -p stormbreak -- closure` runs only some.
    let filter = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'));
    if filter.is_some_and(|filter| !name.contains(&filter)) {
        return;
    }
    let [ours, peer] = medians([ours, peer]);
    let ratio = ours.nanos / peer.nanos;
    let [ours, peer] =
        [ours, peer].map(|cost| format!("{:.1} | {:.0}", cost.nanos, cost.allocations));
    println!("| {name} | {ours} | {peer_name} | {peer} | {ratio:.2} |");
}
