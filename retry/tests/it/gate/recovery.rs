//! Trouble that comes and goes: the gate helps while it lasts, and lets go afterwards.

use stormbreak::{Gate, Mode};

use super::traffic::{ALWAYS, Answer, DAY, Flow, Traffic, each, ensure, limits, seconds, unharmed};
use crate::secs;

#[test]
fn a_light_route_beside_the_busy_one_does_not_switch_protection_off() {
    // The first three are the `metastable` scenario, which has a floor of its own.
    let variants = [
        (200.0, 15, 1.0, ("/health", 200, 5.0), Some(0.93)),
        (200.0, 15, 1.0, ("/favicon.ico", 404, 5.0), Some(0.93)),
        (200.0, 15, 1.0, ("/cached", 200, 60.0), Some(0.93)),
        (80.0, 6, 2.0, ("/health", 200, 1.0), None),
    ];
    each(variants, |(rate, workers, timeout, side, floor)| {
        let mean_at = |at| {
            if (10.0..20.0).contains(&at) {
                0.2
            } else {
                0.05
            }
        };
        let busy = Flow::to("/work", move |host| host.queued(mean_at)).rate(rate, 0.0..60.0);
        let (path, status, side_rate) = side;
        let side = Flow::to(path, move |_| Answer::status(status, 0.002));
        let run = |flows: &[Flow], mode| {
            let settings = limits(timeout, 5.0 * timeout).cap(secs(1));
            let traffic = Traffic::new(settings, flows.to_vec()).workers(workers);
            traffic.over_http(mode)
        };
        let flows = [busy, side.rate(side_rate, 0.0..60.0)];
        let [gated, plain] = [Mode::Adaptive, Mode::TokenBucket].map(|mode| run(&flows, mode));
        let least = floor.unwrap_or_else(|| {
            let alone = run(&flows[..1], Mode::Adaptive);
            alone.figures(0, ALWAYS).success - 0.02
        });
        let [busy, budgeted] = [&gated, &plain].map(|run| run.figures(0, ALWAYS));
        ensure(busy.success >= least, || {
            format!("gated {busy}, below {least:.3}; token-bucket {budgeted}")
        })?;
        unharmed(gated.figures(1, ALWAYS), plain.figures(1, ALWAYS))
    });
}

#[test]
fn the_end_of_an_outage_is_seen_within_seconds_however_long_calls_may_wait() {
    // Deadline, `max_wait`, calls a second, and when the outage begins.
    let variants = [
        (Some(f64::INFINITY), 10.0, 20.0, 10.0),
        (Some(30.0 * DAY), 10.0, 5.0, 0.0),
        (None, f64::INFINITY, 20.0, 0.0),
        (None, 30.0 * DAY, 2.0, 10.0),
    ];
    each(variants, |(deadline, max_wait, rate, from)| {
        let outage = from..from + 30.0;
        let (over, settled) = (outage.end, outage.end + 10.0);
        let flow = Flow::to("/orders", move |host| match outage.contains(&host.now) {
            true => Answer::UNAVAILABLE,
            false => Answer::ok(0.02),
        });
        let flow = flow.rate(rate, 0.0..70.0).rate(rate, DAY..DAY + 20.0);
        let settings = limits(1.0, deadline).gate(Gate::adaptive().max_wait(seconds(max_wait)));
        let traffic = Traffic::new(settings, [flow]).update(DAY + 10.0, limits(1.0, 5.0));
        let [gated, plain] = [Mode::Adaptive, Mode::TokenBucket].map(|it| traffic.over_http(it));
        for during in [settled..DAY, DAY..DAY + 10.0, DAY + 10.0..2.0 * DAY] {
            let [gated, plain] = [&gated, &plain].map(|run| run.figures(0, during.clone()));
            unharmed(gated, plain).map_err(|harm| format!("in {during:?}: {harm}"))?;
        }
        let caught = gated.calls.iter().filter(|call| call.start < over);
        let last = caught.map(|call| call.end).fold(0.0, f64::max);
        ensure(last < settled + 1.0, || {
            format!("a call waited until {last:.1} s, and the outage ended at {over} s")
        })
    });
}

#[test]
fn trouble_is_forgotten_while_no_calls_are_made() {
    // The trouble, when it begins, the silence after it, and the burst that ends the silence.
    let variants = [
        (Answer::ok(3.0), 10.0, DAY, 500),
        (Answer::UNAVAILABLE, 0.0, DAY, 500),
        (Answer::NEVER, 10.0, 600.0, 2000),
        (Answer::throttled(Some(30)), 5.0, 3600.0, 100),
    ];
    each(variants, |(trouble, from, silence, burst)| {
        let during = from..from + 20.0;
        let (calls, later) = (0.0..during.end, during.end + silence);
        let flow = Flow::to("/orders", move |host| match during.contains(&host.now) {
            true => trouble,
            false => host.around(0.3, 0.1),
        });
        let flow = flow.rate(30.0, calls).burst(burst, later);
        Traffic::new(limits(1.0, 5.0), [flow]).spares(&[0], later - 1.0..later + 1.0)
    });
}

#[test]
fn old_trouble_does_not_make_one_failure_after_a_silence_telling() {
    each([Answer::NEVER, Answer::UNAVAILABLE], |trouble| {
        let flow = Flow::to("/orders", move |host| match host.now < DAY + 0.5 {
            true => trouble,
            false => host.around(0.3, 0.1),
        });
        let flow = flow.rate(30.0, 0.0..20.0).burst(1, DAY + 0.49);
        let later = DAY + 0.5 + trouble.latency.min(1.0);
        Traffic::new(limits(1.0, 5.0), [flow.burst(500, later)]).spares(&[0], later..2.0 * DAY)
    });
}

#[test]
fn an_outage_is_ridden_out_whatever_lulls_came_before_it() {
    // Seconds between bursts. The third meets the outage.
    each([10.0, 30.0, 3600.0], |every| {
        let outage = 2.0 * every - 1.0..2.0 * every + 3.0;
        let flow = Flow::to("/orders", move |host| match outage.contains(&host.now) {
            true => Answer::UNAVAILABLE,
            false => host.around(0.02, 0.1),
        });
        let flow = flow.burst(1, 0.0).burst(1, every).burst(300, 2.0 * every);
        let run = Traffic::new(limits(1.0, 8.0), [flow]).over_http(Mode::Adaptive);
        let gated = run.figures(0, ALWAYS);
        ensure(gated.success > 0.95, || format!("gated {gated}"))
    });
}

#[test]
fn an_outage_that_cuts_answers_off_is_ridden_out_soon_after_a_lull() {
    // What the 50 s before the calls that meet it were like: no calls, or no answers.
    each([0.001, 50.0], |rate| {
        let flow = Flow::to("/orders", move |host| match host.now {
            5.0..55.0 => Answer::NEVER,
            70.0..74.0 => Answer::UNAVAILABLE,
            _ => host.around(0.02, 0.1),
        });
        let flow = flow.rate(200.0, 0.0..5.0).rate(rate, 4.0..55.0);
        let traffic = Traffic::new(limits(1.0, 8.0), [flow.rate(200.0, 55.0..80.0)]);
        let gated = traffic.over_http(Mode::Adaptive).figures(0, 70.0..80.0);
        ensure(gated.success > 0.95, || format!("gated {gated}"))
    });
}

#[test]
fn a_long_line_takes_one_more_round_trip_for_each_doubling() {
    let variants = [(100, 5.0), (1000, 1.0), (9000, 3.0), (9000, 2.0)];
    each(variants, |(calls, latency)| {
        let flow = Flow::to("/orders", move |host| match host.now {
            ..30.0 => Answer::UNAVAILABLE,
            _ => Answer::ok(latency),
        });
        let flow = flow.rate(2.0, 0.0..20.0).burst(calls, 20.0);
        let run = Traffic::new(limits(20.0, 600.0), [flow]).over_http(Mode::Adaptive);
        let last_sent = run.calls.iter().map(|it| it.end).fold(0.0, f64::max) - latency;
        let allowed = 30.0 + 10.0 + (10.0 + (calls as f64 / 100.0).log2()) * latency;
        let gated = run.figures(0, 20.0..21.0);
        ensure(gated.success == 1.0 && last_sent <= allowed, || {
            format!("gated {gated}, and the last was sent at {last_sent:.1} s")
        })
    });
}

#[test]
fn callers_that_give_up_long_before_their_deadline_are_served_again() {
    // Calls a second, an answer's latency, and the caller's patience.
    let variants = [(55.0, 0.3, 1.0), (200.0, 0.1, 0.5), (20.0, 0.5, 2.0)];
    each(variants, |(rate, latency, patience)| {
        let flow = Flow::to("/orders", move |host| match host.now {
            10.0..15.0 => Answer::UNAVAILABLE,
            _ => host.around(latency, 0.1),
        });
        let flow = flow.rate(rate, 0.0..60.0).cancelled_after(patience);
        Traffic::new(limits(3.0, 15.0), [flow]).spares(&[0], 22.0..60.0)
    });
}

#[test]
fn steady_traffic_does_not_keep_a_limit_in_force() {
    // Calls a second, an answer's latency, and the timeout.
    let variants = [(300.0, 0.3, 1.0), (10.0, 8.0, 20.0), (100.0, 1.0, 3.0)];
    each(variants, |(rate, latency, timeout)| {
        let flow = Flow::to("/orders", move |host| match host.now {
            10.0..30.0 => Answer::UNAVAILABLE,
            _ => host.around(latency, 0.1),
        });
        let well = 40.0 + 10.0 * latency;
        let flow = flow.rate(rate, 0.0..well + 10.0);
        let traffic = Traffic::new(limits(timeout, 5.0 * timeout), [flow]);
        let holds = traffic.through_core(Mode::Adaptive).holds;
        let last = holds.iter().map(|hold| hold.to).fold(0.0, f64::max);
        ensure((30.0..well).contains(&last), || {
            format!("held until {last:.1} s")
        })
    });
}

#[test]
fn a_busy_route_gets_its_load_back_at_once_after_a_blackhole() {
    let variants = [(300.0, 0.3), (100.0, 0.5), (500.0, 0.1)];
    each(variants, |(rate, latency)| {
        let flow = Flow::to("/orders", move |host| match host.now {
            10.0..30.0 => Answer::NEVER,
            _ => host.around(latency, 0.1),
        });
        let traffic = Traffic::new(limits(1.0, 2.0), [flow.rate(rate, 0.0..50.0)]);
        let gated = traffic.over_http(Mode::Adaptive).figures(0, 30.0..50.0);
        ensure(gated.success > 0.93, || format!("gated {gated}"))
    });
}

#[test]
fn the_end_of_an_outage_whose_errors_are_slow_is_seen_at_once() {
    each(
        [(3.0, 0.5), (20.0, 0.2), (100.0, 0.8)],
        |(rate, latency)| {
            let flow = Flow::to("/orders", move |host| match host.now {
                10.0..30.0 => Answer::status(502, latency),
                _ => host.around(0.02, 0.1),
            });
            Traffic::new(limits(1.0, 5.0), [flow.rate(rate, 0.0..60.0)]).spares(&[0], 32.0..60.0)
        },
    );
}

#[test]
fn a_queue_is_seen_behind_a_proxy_that_gives_up_first() {
    // Calls a second, the proxy's timeout, the mean work, and the workers.
    let variants = [(110.0, 0.3, 0.08, 10), (900.0, 0.1, 0.02, 20)];
    each(variants, |(rate, gives_up, work, workers)| {
        let flow = Flow::to("/orders", move |host| match host.queued(|_| work) {
            answer if answer.latency > gives_up => Answer::status(504, gives_up),
            answer => answer,
        });
        let traffic = Traffic::new(limits(1.0, 5.0), [flow.rate(rate, 0.0..30.0)]).workers(workers);
        let [gated, once] =
            [Mode::Adaptive, Mode::None].map(|mode| traffic.over_http(mode).figures(0, ALWAYS));
        ensure(gated.success >= once.success, || {
            format!("gated {gated}; none {once}")
        })
    });
}

/// Each 429 takes `latency`.
fn all_pass_a_rate_limit(latency: f64) {
    // Calls, the limit a second, and `Retry-After`.
    let variants = [
        (300, 50.0, None),
        (300, 50.0, Some(1)),
        (100, 20.0, None),
        (600, 100.0, Some(2)),
    ];
    each(variants, |(calls, per_second, retry_after)| {
        let refusal = Answer::throttled(retry_after).after(latency);
        let flow = Flow::to("/send", move |host| host.rate_limited(per_second, refusal));
        let traffic = Traffic::new(limits(1.0, 30.0).max_attempts(3), [flow.burst(calls, 0.0)]);
        let figures = |mode| traffic.over_http(mode).figures(0, ALWAYS);
        let gated = figures(Mode::Adaptive);
        ensure(gated.success == 1.0, || {
            format!("gated {gated}; token-bucket {}", figures(Mode::TokenBucket))
        })
    });
}

#[test]
fn a_burst_against_a_rate_limit_all_succeeds() {
    all_pass_a_rate_limit(0.0);
}

#[test]
fn a_burst_against_a_rate_limit_all_succeeds_though_it_is_sent_before_the_first_refusal() {
    all_pass_a_rate_limit(0.005);
}

#[test]
fn a_probe_that_hangs_does_not_keep_the_gate_shut() {
    // Timeout, deadline, calls a second, and how soon after the hang all must be well.
    let variants = [
        (None, None, 20.0, 10.0),
        (None, Some(600.0), 5.0, 10.0),
        (Some(1.0), Some(5.0), 20.0, 20.0),
    ];
    each(variants, |(timeout, deadline, rate, within)| {
        let flow = Flow::to("/orders", |host| match host.now {
            5.0..20.0 => Answer::UNAVAILABLE,
            20.0..30.0 => Answer::NEVER,
            _ => Answer::ok(0.02),
        });
        let traffic = Traffic::new(limits(timeout, deadline), [flow.rate(rate, 0.0..70.0)]);
        traffic.spares(&[0], 30.0 + within..70.0)
    });
}

#[test]
fn a_pause_of_the_process_is_ridden_out() {
    // The pause, calls a second, latency, whether calls pile up, whether answers under way are lost.
    let variants = [
        (20.0, 50.0, 0.05, false, false),
        (20.0, 50.0, 0.05, true, false),
        (20.0, 100.0, 0.3, false, true),
        (3.0, 20.0, 0.2, true, true),
    ];
    each(variants, |(length, rate, latency, piles_up, loses)| {
        let pause = 10.0..10.0 + length;
        let flow = Flow::to("/orders", move |host| {
            match loses && (10.0 - latency..10.0).contains(&host.now) {
                true => Answer::NEVER,
                false => host.around(latency, 0.1),
            }
        });
        let resumes = if piles_up { pause.start } else { pause.end };
        let flow = flow
            .rate(rate, 0.0..10.0)
            .rate(rate, resumes..pause.end + 15.0);
        let traffic = Traffic::new(limits(1.0, 5.0), [flow]);
        let [gated, plain] = [Mode::Adaptive, Mode::TokenBucket].map(|mode| {
            let run = traffic.over_http_with_pause(mode, Some(pause.clone()));
            run.figures(0, pause.end..f64::INFINITY)
        });
        unharmed(gated, plain)
    });
}
