//! A destination that is well, though its answers are slow or its callers are in a hurry.

use super::traffic::{ALWAYS, Answer, Flow, Traffic, each, limits};

#[test]
fn long_polls_and_fast_calls_do_not_harm_each_other() {
    // The polls' number, length and path; the fast calls' rate; the deadline.
    let variants = [
        (20, 20.0, "/poll", 1.0, None),
        (20, 20.0, "/poll", 1.0, Some(30.0)),
        (100, 25.0, "/items", 5.0, Some(30.0)),
        (5, 60.0, "/items", 0.3, None),
    ];
    each(variants, |(polls, length, path, rate, deadline)| {
        let poll = Flow::to(path, move |_| Answer::ok(length));
        let rounds = (0..6).map(|round| 5.0 + f64::from(round) * (length + 0.01));
        let poll = rounds.fold(poll, |poll, at| poll.burst(polls, at));
        let fast = Flow::to("/items", |_| Answer::ok(0.02)).rate(rate, 0.0..6.0 * length);
        Traffic::new(limits(None, deadline), [poll, fast]).spares(&[0, 1], ALWAYS)
    });
}

#[test]
fn slow_work_after_quick_work_meets_no_invented_timeout() {
    // The quick calls' number and latency; the slow calls' rate, median and spread.
    let variants = [
        (40, 0.05, 2.0, 15.0, 1.0),
        (1000, 0.005, 5.0, 4.0, 1.2),
        (0, 0.05, 0.5, 60.0, 0.5),
    ];
    each(variants, |(quick, latency, rate, median, sigma)| {
        let flow = Flow::to("/generate", move |host| match host.call < quick {
            true => Answer::ok(latency),
            false => host.around(median, sigma),
        });
        let flow = (0..quick).fold(flow, |flow, n| flow.burst(1, n as f64 * latency));
        Traffic::new(limits(None, None), [flow.rate(rate, 10.0..300.0)]).spares(&[0], ALWAYS)
    });
}

#[test]
fn calls_in_a_hurry_do_not_harm_the_others() {
    // The usual latency and rate; the hasty calls' deadline, rate, path and start.
    let variants = [
        (0.2, 20.0, 0.02, 20.0, "/search", 10.0),
        (0.3, 5.0, 0.05, 100.0, "/search", 0.0),
        (0.5, 30.0, 0.1, 10.0, "/suggest", 10.0),
        (0.08, 1.0, 0.005, 40.0, "/search", 20.0),
    ];
    each(
        variants,
        |(latency, rate, deadline, hasty_rate, path, from)| {
            let to = |path| Flow::to(path, move |host| host.around(latency, 0.2));
            let usual = to("/search").rate(rate, 0.0..40.0);
            let hasty = to(path).limits(1.0, deadline).rate(hasty_rate, from..40.0);
            Traffic::new(limits(1.0, 5.0), [usual, hasty]).spares(&[0], ALWAYS)
        },
    );
}
