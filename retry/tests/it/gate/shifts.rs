//! What the gate learned in trouble does not outlive a change in the host or in the limits.

use stormbreak::Mode;

use super::traffic::{Flow, Traffic, each, ensure, limits};

#[test]
fn a_host_that_stays_slower_after_trouble_is_not_held_back() {
    let rates = [20.0, 300.0];
    let variants = rates.map(|rate| [0.3, 0.6, 0.8].map(|latency| (rate, latency)));
    each(variants.into_iter().flatten(), |(rate, latency)| {
        let flow = Flow::to("/", move |host| match host.now {
            ..10.0 => host.around(0.05, 0.1),
            ..25.0 => host.around(3.0, 0.1),
            _ => host.around(latency, 0.05),
        });
        let traffic = Traffic::new(limits(1.0, 5.0), [flow.rate(rate, 0.0..60.0)]);
        traffic.spares(&[0], 45.0..60.0)
    });
}

#[test]
fn bursts_that_once_timed_out_are_let_go_when_the_host_has_room() {
    each([(0.5, 0.1), (0.3, 0.3), (0.1, 0.6)], |(median, sigma)| {
        let flow = Flow::to("/", move |host| match host.now {
            ..20.0 => host.queued(|_| 0.05),
            _ => host.around(median, sigma),
        });
        let flow = (0..60)
            .step_by(5)
            .fold(flow, |it, at| it.burst(800, at.into()));
        let traffic = Traffic::new(limits(1.0, 5.0), [flow]).workers(12);
        let holds = traffic.through_core(Mode::Adaptive).holds;
        let last = holds.iter().map(|hold| hold.to).fold(0.0, f64::max);
        ensure((20.0..35.0).contains(&last), || {
            format!("held until {last:.1} s")
        })
    });
}

#[test]
fn a_burst_that_is_still_being_sent_when_answers_come_is_remembered() {
    each([0.02, 0.1], |spread| {
        let flow = Flow::to("/", |host| host.queued(|_| 0.01));
        let starts = (0..10).map(|number| f64::from(number) * 5.0);
        let flow = starts.fold(flow, |it, at| it.rate(1000.0 / spread, at..at + spread));
        let traffic = Traffic::new(limits(0.2, 4.0), [flow]).workers(4);
        let later = traffic.over_http(Mode::Adaptive).figures(0, 5.0..50.0);
        ensure(later.success > 0.99, || later.to_string())
    });
}

#[test]
fn raising_the_timeout_in_a_slowdown_ends_the_holding() {
    let variants = [(20.0, 2.0, 5.0), (200.0, 3.0, 10.0), (50.0, 1.5, 2.0)];
    // Early in the slowdown, many attempts that have the old timeout are still in flight.
    let variants = variants.map(|variant| [10.9, 11.5, 30.0].map(|at| (variant, at)));
    each(variants.concat(), |((rate, latency, timeout), at)| {
        let flow = Flow::to("/", move |host| match host.now {
            ..10.0 => host.around(0.05, 0.1),
            _ => host.around(latency, 0.05),
        });
        let traffic = Traffic::new(limits(1.0, 5.0), [flow.rate(rate, 0.0..70.0)]);
        let traffic = traffic.update(at, limits(timeout, 3.0 * timeout));
        traffic.spares(&[0], at + 1.0..70.0)
    });
}

#[test]
fn a_short_pause_of_the_host_is_not_taken_for_a_queue() {
    let variants = [(200.0, 0.3, 1.2), (500.0, 0.05, 1.5), (50.0, 0.1, 2.0)];
    each(variants, |(rate, latency, pause)| {
        let flow = Flow::to("/", move |host| {
            let left = (pause - (host.now - 10.0).rem_euclid(30.0)).max(0.0);
            let answer = host.around(latency, 0.1);
            answer.after(answer.latency + left)
        });
        let traffic = Traffic::new(limits(1.0, 5.0), [flow.rate(rate, 0.0..30.0)]);
        traffic.spares(&[0], 15.0..30.0)
    });
}
