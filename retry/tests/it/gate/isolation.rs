//! One route, tenant, shard or host is in trouble, and the others are not.

use stormbreak::Mode;

use super::traffic::{ALWAYS, Answer, Flow, Traffic, each, ensure, limits, word};

#[test]
fn a_backlog_of_calls_with_no_deadline_does_not_starve_those_with_one() {
    let background = Flow::to("/", |_| Answer::ok(0.5)).rate(60.0, 0.0..120.0);
    let interactive = Flow::to("/", |_| Answer::ok(0.5)).rate(5.0, 0.0..120.0);
    let flows = [background, interactive.limits(1.0, 2.0)];
    let run = Traffic::new(limits(1.0, None), flows).over_http(Mode::Bulkhead);
    let served = run.figures(1, 60.0..120.0);
    assert!(served.success > 0.4, "{served}");
}

#[test]
fn a_broken_route_with_a_name_in_its_path_does_not_harm_a_healthy_one() {
    // The broken route's answer, rate and start; the healthy route's rate; the timeout.
    let variants = [
        (Answer::NEVER, 20.0, 0.0, 20.0, 1.0),
        (Answer::NEVER, 100.0, 10.0, 2.0, 1.0),
        (Answer::NEVER, 5.0, 10.0, 50.0, 3.0),
        (Answer::UNAVAILABLE, 60.0, 0.0, 5.0, 0.5),
    ];
    each(variants, |(answer, broken_rate, from, rate, timeout)| {
        let url = |user| format!("http://api/users/{}/avatar", word(user));
        let broken = Flow::to_each(url, move |_| answer).rate(broken_rate, from..40.0);
        let healthy = Flow::to("/feed", |host| host.around(0.05, 0.3)).rate(rate, 0.0..40.0);
        Traffic::new(limits(timeout, 5.0 * timeout), [healthy, broken]).spares(&[0], ALWAYS)
    });
}

/// The good calls and the bad ones share a route, so the gate cannot tell them apart.
fn beside_good_calls(
    (bad, bad_rate, from, good_rate): (Answer, f64, f64, f64),
) -> Result<(), String> {
    let good = Flow::to("/query", |host| host.around(0.05, 0.3)).rate(good_rate, 0.0..40.0);
    let bad = Flow::to("/query", move |_| bad).rate(bad_rate, from..40.0);
    Traffic::new(limits(1.0, 5.0), [good, bad]).spares(&[0], ALWAYS)
}

#[test]
fn a_throttled_tenant_does_not_harm_the_others_on_its_route() {
    let variants = [
        (Answer::throttled(None), 5.0, 0.0, 50.0),
        (Answer::throttled(Some(1)), 5.0, 10.0, 50.0),
        (Answer::throttled(Some(30)), 2.0, 10.0, 10.0),
        (Answer::throttled(None), 30.0, 10.0, 30.0),
    ];
    each(variants, beside_good_calls);
}

#[test]
fn a_shard_that_hangs_does_not_harm_the_others_on_its_route() {
    let variants = [
        (Answer::NEVER, 15.0, 0.0, 45.0),
        (Answer::NEVER, 15.0, 10.0, 45.0),
        (Answer::NEVER, 10.0, 10.0, 10.0),
        (Answer::NEVER, 10.0, 5.0, 90.0),
    ];
    each(variants, beside_good_calls);
}

#[test]
fn a_dead_host_does_not_harm_a_healthy_one_when_many_hosts_are_busy() {
    // Hosts with a long poll; the dead host's answer and rate; the healthy host's rate.
    let variants = [
        (1100, Answer::UNAVAILABLE, 50.0, 5.0),
        (1100, Answer::NEVER, 20.0, 20.0),
        (2500, Answer::UNAVAILABLE, 20.0, 1.0),
    ];
    each(variants, |(hosts, answer, dead_rate, rate)| {
        let at = |host: &'static str| move |_| format!("http://{host}/status");
        let healthy = Flow::to_each(at("healthy"), |_| Answer::ok(0.02)).rate(rate, 3.0..25.0);
        let dead = Flow::to_each(at("dead"), move |_| answer).rate(dead_rate, 1.0..25.0);
        let polls = Flow::to_each(|n| format!("http://host{n}/poll"), |_| Answer::ok(60.0));
        let polls = polls.limits(90.0, 90.0).burst(hosts, 0.0);
        Traffic::new(limits(1.0, 5.0), [healthy, polls, dead]).spares(&[0, 1], ALWAYS)
    });
}

#[test]
fn a_crawl_keeps_state_for_a_bounded_number_of_hosts() {
    let variants = [
        (30_000.0, Answer::ok(0.02)),
        (2500.0, Answer::UNAVAILABLE),
        (2500.0, Answer::NEVER),
    ];
    each(variants, |(hosts, answer)| {
        let crawl = Flow::to_each(|n| format!("http://host{n}/"), move |_| answer);
        let traffic = Traffic::new(limits(1.0, 5.0), [crawl.rate(100.0, 0.0..hosts / 100.0)]);
        let kept = traffic
            .over_http(Mode::Adaptive)
            .snapshot
            .destinations
            .len();
        // 1,024 idle hosts, the 500 that can be busy, and an eighth of those between sweeps.
        ensure((1..=1024 + 500 + 63).contains(&kept), || {
            format!("{kept} hosts kept")
        })
    });
}

#[test]
fn names_that_recur_leave_room_for_a_route_that_comes_later() {
    each([100, 300, 1000], |names| {
        let user = move |call| format!("http://api/users/{}/profile", word(call % names));
        let users = Flow::to_each(user, |host| host.around(0.02, 0.3)).rate(100.0, 0.0..50.0);
        let broken = Flow::to("/reports", |_| Answer::NEVER).rate(50.0, 20.0..50.0);
        let healthy = Flow::to("/search", |host| host.around(0.02, 0.3)).rate(2.0, 20.0..50.0);
        Traffic::new(limits(1.0, 5.0), [users, broken, healthy]).spares(&[0, 2], ALWAYS)
    });
}

#[test]
fn routes_that_are_no_longer_called_leave_room_for_their_siblings() {
    each([70, 120, 400], |methods| {
        let method = move |call| format!("http://api/rpc/{}", word(call / 2 % methods));
        let earlier = Flow::to_each(method, |_| Answer::ok(0.02)).rate(100.0, 0.0..10.0);
        let broken = Flow::to("/rpc/report", |_| Answer::NEVER).rate(50.0, 100.0..130.0);
        let healthy = Flow::to("/rpc/search", |_| Answer::ok(0.02));
        let healthy = healthy.burst(2, 100.0).rate(2.0, 100.0..130.0);
        Traffic::new(limits(1.0, 5.0), [earlier, broken, healthy]).spares(&[2], ALWAYS)
    });
}
