//! Failures that sending less would not prevent.

use super::traffic::{ALWAYS, Answer, Flow, Traffic, each, limits};

#[test]
fn instant_errors_at_random_are_not_taken_for_a_full_queue() {
    let variants = [(200.0, 0.3, 0.02), (400.0, 0.1, 0.05), (20.0, 0.6, 0.05)];
    each(variants, |(rate, latency, share)| {
        let flow = Flow::to("/", move |host| match host.chance(share) {
            true => Answer::UNAVAILABLE,
            false => host.around(latency, 0.1),
        });
        let flow = flow.rate(rate, 0.0..40.0).rate(2.0 * rate, 20.0..30.0);
        Traffic::new(limits(1.0, 5.0), [flow]).spares(&[0], ALWAYS)
    });
}

#[test]
fn a_flood_of_failing_requests_beside_good_ones_is_not_taken_for_an_outage() {
    each(
        [(20.0, 200.0), (50.0, 300.0), (5.0, 50.0)],
        |(good, bad)| {
            let good = Flow::to("/", |host| host.around(0.05, 0.3)).rate(good, 0.0..60.0);
            let bad = Flow::to("/", |_| Answer::UNAVAILABLE).rate(bad, 10.0..50.0);
            Traffic::new(limits(1.0, 5.0), [good, bad]).spares(&[0], ALWAYS)
        },
    );
}

#[test]
fn a_lull_between_clumps_of_good_requests_is_not_taken_for_an_outage() {
    // Calls in a clump, seconds between clumps, and failing calls a second.
    let variants = [(20, 2.0, 200.0), (100, 5.0, 100.0), (10, 0.5, 50.0)];
    each(variants, |(calls, every, bad)| {
        let starts = (0..(60.0 / every) as u32).map(|clump| f64::from(clump) * every);
        let good = Flow::to("/", |host| host.around(0.05, 0.3));
        let good = starts.fold(good, |flow, at| flow.burst(calls, at));
        let bad = Flow::to("/", |_| Answer::UNAVAILABLE).rate(bad, 10.0..50.0);
        Traffic::new(limits(1.0, 5.0), [good, bad]).spares(&[0], ALWAYS)
    });
}

#[test]
fn a_flood_of_hanging_requests_beside_good_ones_is_not_taken_for_a_queue() {
    each([(20.0, 60.0), (50.0, 300.0)], |(good, bad)| {
        let good = Flow::to("/", |host| host.around(0.05, 0.3)).rate(good, 0.0..60.0);
        let bad = Flow::to("/", |_| Answer::NEVER).rate(bad, 10.0..50.0);
        Traffic::new(limits(1.0, 5.0), [good, bad]).spares(&[0], ALWAYS)
    });
}

#[test]
fn callers_that_give_up_early_lose_little_to_attempts_that_hang() {
    each([(50.0, 0.3), (200.0, 0.1), (5.0, 0.3)], |(rate, share)| {
        let flow = Flow::to("/", move |host| match host.chance(share) {
            true => Answer::NEVER,
            false => host.around(0.05, 0.3),
        });
        let flow = flow.rate(rate, 0.0..60.0).cancelled_after(1.5);
        Traffic::new(limits(1.0, 5.0), [flow]).spares(&[0], ALWAYS)
    });
}
