//! `--set KEY=VALUE`.

use stormbreak_scenario::{Order, load};

use crate::{SAMPLE, sample_with, scenario};

#[test]
#[rustfmt::skip]
fn a_change_equals_the_same_edit_in_the_file() {
    for (set, from, to) in [
        ("clients.web.rate=400", "rate: 120", "rate: 400"),
        ("clients.0.rate=400", "rate: 120", "rate: 400"),
        ("clients[web].spikes[0].times=3", "times: 2", "times: 3"),
        ("faults.0.failure_rate=30%", "failure_rate: 0.5", "failure_rate: 0.3"),
        ("faults.2={from: 1s, to: 2s, slowdown: 2}", "clients:", "  - {from: 1s, to: 2s, slowdown: 2}\nclients:"),
        ("backend.queue=null", "  queue: 200\n", ""),
        ("policy.deadline=3s", "deadline: none", "deadline: 3s"),
        ("modes.budgeted.policy.budget.percent=50", "percent: 10", "percent: 50"),
        ("modes.No_Retry.backend.queue=1", "- No_Retry", "- {name: No_Retry, backend: {queue: 1}}"),
    ] {
        assert_eq!(sample_with(&[set]), Ok(scenario(&SAMPLE.replacen(from, to, 1))), "{set}");
    }
}

#[test]
fn later_changes_win_and_see_earlier_ones() {
    let sets = [
        "clients.web.name=eu.web",
        "clients.eu.web.rate=1",
        "clients.eu.web.rate=2",
    ];
    assert_eq!(sample_with(&sets).unwrap().clients[0].rate, Some(2.0));
}

#[test]
fn a_default_mode_can_be_changed_though_the_file_lists_none() {
    let sets = ["modes.full-jitter.backend.order=lifo".to_owned()];
    let changed = load("metastable", &sets).unwrap();
    assert_eq!(changed.modes.len(), 7);
    assert_eq!(
        changed.lane("full-jitter").unwrap().backend().order,
        Order::Lifo
    );
    assert_eq!(changed.lane("none").unwrap().backend().order, Order::Fifo);
}

#[test]
fn a_bad_change_is_blamed_rather_than_the_file() {
    for (set, words) in [
        ("clients.web.rate", "KEY=VALUE"),
        ("clients.web.rate=", "the value is missing"),
        ("clients.wbe.rate=1", "did you mean `web`?"),
        ("clients.web.rtae=1", "did you mean `rate`?"),
        ("clients.web.rate=-1", "above 0"),
        ("faults.7.to=1s", "2 would add an item"),
        ("duration=90", "needs a unit"),
        ("duration.unit=s", "a single value"),
    ] {
        let error = sample_with(&[set]).unwrap_err().to_string();
        assert!(
            error.contains(&format!("--set {set}: ")) && error.contains(words),
            "{error}"
        );
    }
}
