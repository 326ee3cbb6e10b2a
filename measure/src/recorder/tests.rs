use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stormbreak::StopReason;

use super::*;
use crate::{Disturbance, DisturbanceKind};

fn frame(duration_s: u64, faults: &[(u64, u64)]) -> Frame {
    let fault = |&(from, to)| Disturbance {
        from: Duration::from_secs(from),
        to: Duration::from_secs(to),
        kind: DisturbanceKind::Failures(1.0),
        service: None,
    };
    Frame {
        duration: Duration::from_secs(duration_s),
        disturbances: faults.iter().map(fault).collect(),
        clients: vec!["web".into(), "batch".into()],
        ..Frame::default()
    }
}

fn measure(frame: &Frame, events: impl IntoIterator<Item = Event>) -> Measured {
    let mut recorder = Recorder::new(frame);
    events.into_iter().for_each(|event| recorder.record(event));
    recorder.finish("lane")
}

fn arrival(ms: u64, attempt: u32) -> Event {
    Event::Arrived {
        hop: 0,
        at: ms * MILLISECOND,
        attempt,
        queue_depth: 0,
    }
}

fn call(start_ms: u64, client: u32, attempts: u32, succeeded: bool) -> Event {
    Event::CallEnded {
        start: start_ms * MILLISECOND,
        end: (start_ms + 10 * u64::from(attempts)) * MILLISECOND,
        hop: client,
        attempts,
        succeeded,
        stop: (!succeeded).then_some(StopReason::Deadline),
    }
}

/// Ten calls a second, which fail in the seconds that `down` picks.
fn steady(frame: &Frame, down: impl Fn(u64) -> bool) -> ModeSummary {
    let starts = (0..frame.duration.as_millis() as u64).step_by(100);
    measure(frame, starts.map(|ms| call(ms, 0, 1, !down(ms / 1000)))).summary
}

#[test]
fn counts_come_from_ended_calls() {
    let calls = [
        call(0, 0, 1, true),
        call(0, 0, 2, true),
        call(0, 1, 4, false),
        call(0, 1, 0, false),
    ];
    let summary = measure(&frame(1, &[]), calls).summary;
    assert_eq!((summary.calls, summary.attempts), (Some(4.0), Some(7.0)));
    assert_eq!(summary.success_rate, Some(0.5));
    assert_eq!(summary.amplification, Some(1.75));
    assert_eq!(summary.most_attempts, Some(4.0));
    assert_eq!(summary.retry_efficiency, Some(0.25));
    // web sent 2/3 of the first attempts and 1/4 of the retries.
    assert!((summary.fairness_gap.unwrap() - 5.0 / 12.0).abs() < 1e-12);
    assert_eq!(summary.latency_ms.p99, Some(20.0));
    assert_eq!(summary.failure_latency_ms.p99, Some(40.0));
    assert_eq!(summary.stop_reasons["deadline"], 2.0);
    assert_eq!(summary.clients[1].amplification, Some(2.0));
    assert_eq!((summary.peak_rps, summary.fault_success_rate), (None, None));
}

#[test]
fn the_backend_alone_shows_attempts_but_not_success() {
    let numbered = measure(&frame(1, &[]), [arrival(0, 1), arrival(5, 2)]).summary;
    assert_eq!((numbered.calls, numbered.attempts), (Some(1.0), Some(2.0)));
    assert_eq!(numbered.success_rate, None);

    let foreign = measure(&frame(1, &[]), [arrival(0, UNNUMBERED)]).summary;
    assert_eq!((foreign.calls, foreign.peak_retries_100ms), (None, None));
    assert_eq!((foreign.attempts, foreign.peak_rps), (Some(1.0), Some(1.0)));
}

#[test]
fn recovery_is_counted_from_the_last_disturbance_to_the_last_relapse() {
    let frame = frame(40, &[(15, 20), (5, 8)]);
    let at_once = steady(&frame, |s| (5..8).contains(&s));
    assert_eq!(at_once.recovery_s, Some(0.0));
    assert_eq!(at_once.fault_success_rate, Some(5.0 / 8.0));

    let relapse = steady(&frame, |s| (15..22).contains(&s) || s == 30);
    assert_eq!(relapse.recovered, Some(true));
    assert_eq!(relapse.recovery_s, Some(11.0));

    let down = steady(&frame, |s| s == 39);
    assert_eq!((down.recovered, down.recovery_s), (Some(false), None));
}

#[test]
fn recovery_is_unknown_without_a_healthy_before_or_a_long_enough_after() {
    assert_eq!(steady(&frame(30, &[]), |_| false).recovered, None);
    assert_eq!(steady(&frame(30, &[(0, 5)]), |_| false).recovered, None);
    assert_eq!(steady(&frame(30, &[(5, 24)]), |_| false).recovered, None);
    assert_eq!(steady(&frame(30, &[(5, 24)]), |s| s > 5).recovered, None);
    assert_eq!(steady(&frame(30, &[(5, 9)]), |s| s == 0).recovered, None);
    assert_eq!(
        steady(&frame(30, &[(5, 23)]), |_| false).recovered,
        Some(true)
    );
}

#[test]
fn recovery_has_to_last() {
    let recovered = |length: u64, down: fn(u64) -> bool| {
        steady(&frame(length, &[(10, 20)]), |s| s >= 10 && down(s)).recovered
    };
    assert_eq!(recovered(625, |s| s < 620), Some(false));
    assert_eq!(recovered(720, |s| s < 620), None);
    assert_eq!(recovered(820, |s| s < 620), Some(true));
    assert_eq!(recovered(30, |s| s < 25), None);
    // It flaps, and the run ends in a good spell.
    assert_eq!(recovered(620, |s| s % 40 >= 20), Some(false));
    // One late dip in a long good run is no reason to doubt it.
    assert_eq!(recovered(620, |s| s == 600), Some(true));
}

#[test]
fn sparse_calls_neither_fake_a_recovery_nor_hide_one() {
    let judge = |calls: Vec<Event>| {
        let summary = measure(&frame(1000, &[(100, 110)]), calls).summary;
        (summary.recovered, summary.recovery_s)
    };
    let burst = |s: u64| std::iter::repeat_n(call(s * 1000, 0, 1, !(100..900).contains(&s)), 50);
    assert_eq!(
        judge((0..1000).step_by(100).flat_map(burst).collect()),
        (Some(false), None)
    );

    // One call a second, of which one in fifty fails, the last included.
    let unlucky = (0..1000).map(|s| call(s * 1000, 0, 1, s % 50 != 49));
    assert_eq!(judge(unlucky.collect()), (Some(true), Some(0.0)));

    let busy = (0..1_000_000).step_by(20).map(|ms| call(ms, 0, 1, true));
    let quiet = (0..1000).step_by(5).map(|s| call(s * 1000, 1, 1, s < 100));
    assert_eq!(judge(busy.chain(quiet).collect()), (Some(false), None));
}

#[test]
fn a_long_run_keeps_exact_peaks_and_totals_in_few_bins() {
    let steady = (0..100_000).map(|tick| arrival(tick * 10, 2));
    let late = std::iter::repeat_n(arrival(995_001, 2), 7);
    let Measured { summary, series } = measure(&frame(1000, &[]), steady.chain(late));
    assert_eq!(summary.peak_rps, Some(107.0));
    assert_eq!(summary.peak_retries_100ms, Some(17.0));
    assert_eq!(series.timeline.width(), 500 * MILLISECOND);
    let retries = series.timeline.as_slice().iter().map(|slice| slice.retries);
    assert_eq!(retries.sum::<u64>(), 100_007);
}

#[test]
fn a_peak_that_may_be_wrong_is_unknown() {
    let arrivals = (0..40_000).chain([0]).map(|ms| arrival(ms, 1));
    assert_eq!(measure(&frame(40, &[]), arrivals).summary.peak_rps, None);
}

#[test]
fn the_end_of_time_fits() {
    let event = Event::CallEnded {
        start: 0,
        end: u64::MAX,
        hop: u32::MAX,
        attempts: u32::MAX,
        succeeded: true,
        stop: None,
    };
    let summary = measure(&frame(u64::MAX, &[(1, 2)]), [event]).summary;
    assert!(summary.latency_ms.p50.unwrap() > 1e13);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn peaks_match_a_plain_count_in_any_order(
        arrivals in prop::collection::vec((0..3_000u64, 1..4u32), 1..100),
    ) {
        let most = |window: u64, least_attempt: u32| {
            let within = |from: u64| arrivals.iter()
                .filter(|(ms, attempt)| (from..from + window).contains(ms) && *attempt >= least_attempt)
                .count();
            arrivals.iter().map(|&(ms, _)| within(ms)).max().map(|count| count as f64)
        };
        let events = arrivals.iter().map(|&(ms, attempt)| arrival(ms, attempt));
        let summary = measure(&frame(3, &[]), events).summary;
        prop_assert_eq!(summary.peak_rps, most(1000, 1));
        prop_assert_eq!(summary.peak_retries_100ms, most(100, 2));
    }
}

#[test]
fn faults_and_spikes_are_both_disturbances() {
    let scenario = stormbreak_scenario::builtin("dirb-switchback").unwrap();
    let frame = Frame::of(&scenario.topology());
    let starts: Vec<u64> = frame
        .disturbances
        .iter()
        .map(|each| each.from.as_secs())
        .collect();
    assert_eq!(starts, [16, 58, 58, 58]);
    assert_eq!(frame.clients, ["a", "b", "c"]);
}
