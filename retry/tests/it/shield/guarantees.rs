//! The gate's four guarantees, over the gate's own histories, and what a header cannot do.

use stormbreak::{Mode, Shield};

use crate::gate::guarantees::{Subject, never_holds, promises_of};
use crate::gate::traffic::{ALWAYS, Answer, Callers, Flow, Run, Traffic, each, ensure, limits};

const CALLERS: [Callers; 2] = [Callers::Silent, Callers::Cooperating];

mod with_silent_callers {
    use super::*;

    promises_of!(Subject {
        seeds: 0..20,
        run: |traffic| traffic.through_shield(Shield::new, Callers::Silent).trace,
        works_in: 10,
    });
}

mod with_cooperating_callers {
    use super::*;

    promises_of!(Subject {
        seeds: 30..50,
        run: |traffic| (traffic.through_shield(Shield::new, Callers::Cooperating)).trace,
        works_in: 10,
    });
}

/// Four workers serve 40 of these a second, whether or not their callers have gone.
fn work(path: &str) -> Flow {
    Flow::to(path, |host| host.queued(|_| 0.1))
}

fn four_workers(flows: impl IntoIterator<Item = Flow>) -> Traffic {
    Traffic::new(limits(1.0, 5.0), flows).workers(4)
}

#[test]
fn it_protects_an_overloaded_route_whatever_is_beside_it() {
    let beside = [
        ("nothing", Flow::to("/", |_| Answer::ok(0.002))),
        (
            "health checks",
            Flow::to("/health", |_| Answer::ok(0.002)).rate(5.0, 0.0..40.0),
        ),
        (
            "404s",
            Flow::to("/work", |_| Answer::status(404, 0.002)).rate(5.0, 0.0..40.0),
        ),
        (
            "long polls",
            Flow::to("/poll", |_| Answer::ok(20.0))
                .limits(30.0, 30.0)
                .rate(2.0, 0.0..40.0),
        ),
        (
            "long polls on its route",
            Flow::to("/work", |_| Answer::ok(20.0))
                .limits(30.0, 30.0)
                .rate(1.0, 0.0..40.0),
        ),
        (
            "a route that hangs",
            Flow::to("/hung", |_| Answer::NEVER).rate(10.0, 0.0..40.0),
        ),
    ];
    let variants = CALLERS.map(|callers| beside.each_ref().map(|it| (callers, it.0)));
    each(variants.concat(), |(callers, name)| {
        let other = beside.iter().find(|it| it.0 == name).unwrap().1.clone();
        let busy = work("/work").rate(20.0, 0.0..5.0).rate(80.0, 5.0..40.0);
        let run = four_workers([busy, other]).through_shield(Shield::new, callers);
        // Half is all that the workers can do.
        let served = run.figures(0, 20.0..40.0);
        ensure(served.success >= 0.8 * 0.5, || served.to_string())
    });
}

#[test]
fn it_protects_routes_that_share_their_workers() {
    let mix = |shift: f64| {
        let flows = ["/cart", "/search", "/orders", "/feed"].map(work);
        let rates = [17.0 + shift, 19.0 - shift, 21.0 + shift, 23.0 - shift];
        four_workers((flows.into_iter().zip(rates)).map(|(flow, rate)| flow.rate(rate, 0.0..40.0)))
    };
    let success = |run: Run| {
        let routes = (0..4).map(|it| run.figures(it, 20.0..40.0).success);
        routes.sum::<f64>() / 4.0
    };
    assert!(success(mix(0.0).over_http(Mode::TokenBucket)) < 0.05);
    each(CALLERS, |callers| {
        // One run can be a fifth above or below the mean.
        let mixes = (0..7).map(|tenths| mix(f64::from(tenths) * 0.1));
        let runs = mixes.map(|it| success(it.through_shield(Shield::new, callers)));
        let served = runs.sum::<f64>() / 7.0;
        ensure(served >= 0.8 * 0.5, || format!("{served:.2} succeed"))
    });
}

#[test]
fn it_protects_a_route_whose_work_goes_on_after_its_handler_has_timed_out() {
    each(
        [(0.95, 80.0), (0.5, 80.0), (0.9, 200.0)],
        |(timeout, rate)| {
            let timed = Flow::to("/work", move |host| match host.queued(|_| 0.1) {
                answer if answer.latency > timeout => Answer::status(504, timeout),
                answer => answer,
            });
            let traffic = four_workers([timed.rate(20.0, 0.0..5.0).rate(rate, 5.0..40.0)]);
            let run = traffic.through_shield(Shield::new, Callers::Silent);
            let served = run.figures(0, 20.0..40.0);
            ensure(served.success * rate >= 0.6 * 40.0, || served.to_string())
        },
    );
}

fn holds_nothing(traffic: &Traffic) -> Result<(), String> {
    let run = traffic.through_shield(Shield::new, Callers::Silent);
    let held = run.trace.holds.len();
    ensure(held == 0, || format!("{held} were held"))
}

#[test]
fn callers_that_leave_a_new_long_poll_at_random_show_no_overload() {
    each([(20.0, 30.0), (200.0, 10.0)], |(rate, poll)| {
        let polls = |rate| Flow::to("/poll", move |_| Answer::ok(poll)).rate(rate, 0.0..poll);
        let leaving = [0.1, 0.3, 0.5, 0.8]
            .map(|share| polls(rate * (0.03 + share / 100.0)).cancelled_after(share * poll));
        let flows = leaving.into_iter().chain([polls(rate)]);
        holds_nothing(&Traffic::new(limits(None, None), flows))
    });
}

#[test]
fn slow_requests_that_claim_to_have_no_time_hold_nobody_up() {
    each(["1", "20"], |time_left| {
        let others = Flow::to("/query", |host| host.around(0.05, 0.5)).rate(20.0, 0.0..30.0);
        let slow = Flow::to("/query", |_| Answer::ok(0.4)).rate(100.0, 10.0..20.0);
        let stranger = slow.header("stormbreak-time-left-ms", time_left);
        holds_nothing(&Traffic::new(limits(10.0, 10.0), [others, stranger]))
    });
}

/// What a stranger might say of itself.
const CLAIMS: [(&str, &str); 9] = [
    ("stormbreak-time-left-ms", "0"),
    ("stormbreak-time-left-ms", "5"),
    ("stormbreak-time-left-ms", "60"),
    ("stormbreak-time-left-ms", "150"),
    ("stormbreak-time-left-ms", "300"),
    ("stormbreak-time-left-ms", "80000000"),
    ("grpc-timeout", "190m"),
    ("stormbreak-retry", "0"),
    ("stormbreak-retry", "1"),
];

#[test]
fn no_header_makes_a_healthy_service_hold_others() {
    let variants = [(2.0, 40.0), (20.0, 20.0)].map(|rates| CLAIMS.map(|claim| (claim, rates)));
    each(variants.concat(), |((name, value), (rate, strangers))| {
        let flow = || Flow::to("/search", |host| host.around(0.2, 0.4));
        let stranger = flow().header(name, value).rate(strangers, 3.0..15.0);
        let traffic = Traffic::new(limits(5.0, 5.0), [flow().rate(rate, 0.0..15.0), stranger]);
        let run = traffic.through_shield(Shield::new, Callers::Silent);
        never_holds(&run.trace, 0)
    });
}

#[test]
fn in_an_overload_no_header_puts_a_stranger_ahead_or_costs_others_anything() {
    let shares = |stranger: Flow| {
        let flows = [
            work("/work").rate(50.0, 0.0..40.0),
            stranger.rate(30.0, 0.0..40.0),
        ];
        let traffic = Traffic::new(limits(1.0, 5.0).max_attempts(1), flows).workers(4);
        let run = traffic.through_shield(Shield::new, Callers::Silent);
        [0, 1].map(|flow| run.figures(flow, 15.0..40.0).success)
    };
    let [usual, _] = shares(work("/work"));
    // About three standard errors.
    let chance = 0.06;
    each(CLAIMS, |(name, value)| {
        let [others, stranger] = shares(work("/work").header(name, value));
        ensure(
            others >= usual - chance && stranger <= others + chance,
            || format!("others {others:.2}, the stranger {stranger:.2}; with no header {usual:.2}"),
        )
    });
}

#[test]
fn long_polls_and_quick_requests_are_never_held() {
    let variants = CALLERS.map(|callers| ["/poll", "/items"].map(|path| (callers, path)));
    each(variants.concat(), |(callers, path)| {
        // Some polls end with an answer, and some when their callers leave.
        let polls = Flow::to(path, |host| host.around(20.0, 0.5)).limits(30.0, 30.0);
        let quick = Flow::to("/items", |_| Answer::ok(0.02)).rate(5.0, 0.0..120.0);
        let traffic = Traffic::new(limits(1.0, 5.0), [quick, polls.rate(3.0, 0.0..120.0)]);
        let run = traffic.through_shield(Shield::new, callers);
        assert_eq!(run.figures(0, ALWAYS).success, 1.0);
        never_holds(&run.trace, 0).and(never_holds(&run.trace, 1))
    });
}

/// Holds the first flow to what it gets with no shield.
fn is_spared(traffic: &Traffic, during: std::ops::Range<f64>) {
    each(CALLERS, |callers| {
        let run = traffic.through_shield(Shield::new, callers);
        traffic.is_spared_in(&run, &[0], during.clone())
    });
}

#[test]
fn requests_that_hang_or_fail_do_not_harm_the_others_on_their_route() {
    for answer in [Answer::NEVER, Answer::UNAVAILABLE, Answer::throttled(None)] {
        let good = Flow::to("/", |host| host.around(0.05, 0.3)).rate(20.0, 0.0..15.0);
        let bad = Flow::to("/", move |_| answer).rate(30.0, 5.0..15.0);
        is_spared(&Traffic::new(limits(1.0, 5.0), [good, bad]), ALWAYS);
    }
}

#[test]
fn callers_in_a_hurry_do_not_harm_the_others() {
    let flow = || Flow::to("/search", |host| host.around(0.3, 0.2));
    let hasty = flow().limits(1.0, 0.05).rate(100.0, 0.0..40.0);
    let flows = [flow().rate(5.0, 0.0..40.0), hasty];
    is_spared(&Traffic::new(limits(1.0, 5.0), flows), ALWAYS);
}

#[test]
fn it_lets_go_of_a_slow_route_once_callers_wait_for_it() {
    let flow = Flow::to("/", |host| match host.now {
        ..10.0 => host.around(0.05, 0.1),
        _ => host.around(2.0, 0.05),
    });
    let traffic = Traffic::new(limits(1.0, 5.0), [flow.rate(20.0, 0.0..90.0)]);
    // The guarantee allows 10 s, and ten times the slowest answer.
    is_spared(&traffic.update(30.0, limits(5.0, 15.0)), 65.0..90.0);
}
