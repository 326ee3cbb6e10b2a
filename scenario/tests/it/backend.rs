//! The backend's queue rules. Service takes 10 ns, so the times are easy to follow.

use std::time::Duration;

use stormbreak_scenario::{Abandoned, Backend, BackendSpec, Fault, Order, Refusal, ServiceTime};

fn one_worker() -> BackendSpec {
    BackendSpec {
        workers: Some(1),
        service_time: ServiceTime::Constant {
            value: Duration::from_nanos(10),
        },
        ..BackendSpec::default()
    }
}

/// A backend to which these requests come at time 0. Capital letters are retries.
fn loaded(spec: &BackendSpec, faults: &[Fault], jobs: &str) -> Backend<char> {
    let mut backend = Backend::new(spec, faults, 1);
    for job in jobs.chars() {
        backend.arrive(0, job.is_uppercase(), job).expect("room");
    }
    backend
}

/// What is served by `now`, as `a10 b20!`, where `!` marks a failure.
fn served(backend: &mut Backend<char>, now: u64) -> String {
    let all = std::iter::from_fn(|| backend.finish(now));
    let each = all.map(|it| format!("{}{}{}", it.job, it.ended, if it.failed { "!" } else { "" }));
    each.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_queue_does_not_count_requests_in_service() {
    let spec = BackendSpec {
        queue: Some(2),
        ..one_worker()
    };
    let mut backend = loaded(&spec, &[], "abc");
    assert_eq!((backend.in_service(), backend.queue_depth()), (1, 2));
    assert_eq!(
        backend.arrive(0, false, 'd'),
        Err(('d', Refusal::QueueFull))
    );
}

#[test]
fn each_order_serves_as_it_says() {
    for (order, expected) in [
        (Order::Fifo, "a10 B20 c30 D40 e50"),
        (Order::Lifo, "a10 e20 D30 c40 B50"),
        (Order::FreshFirst, "a10 c20 e30 B40 D50"),
    ] {
        let spec = BackendSpec {
            order,
            ..one_worker()
        };
        assert_eq!(served(&mut loaded(&spec, &[], "aBcDe"), 99), expected);
    }
}

#[test]
fn a_late_timer_costs_no_capacity_and_serves_nothing_before_it_arrives() {
    let mut backend = loaded(&one_worker(), &[], "abc");
    assert_eq!(served(&mut backend, 27), "a10 b20");
    assert_eq!(backend.next_end(), Some(30));
    backend.arrive(45, false, 'd').unwrap();
    assert_eq!(served(&mut backend, 99), "c30 d55");
}

#[test]
fn abandoned_work_is_served_or_dropped() {
    for (abandoned, expected) in [
        (Abandoned::Serve, "a10 b20 c30 d40"),
        (Abandoned::Drop, "b14 d24"),
    ] {
        let mut backend = Backend::new(
            &BackendSpec {
                abandoned,
                ..one_worker()
            },
            &[],
            1,
        );
        let tickets = ['a', 'b', 'c', 'd'].map(|job| backend.arrive(0, false, job).unwrap());
        backend.abandon(2, tickets[2]);
        backend.abandon(4, tickets[0]);
        assert_eq!(served(&mut backend, 99), expected);
    }
}

#[test]
fn an_old_ticket_cannot_drop_a_later_request() {
    let spec = BackendSpec {
        abandoned: Abandoned::Drop,
        ..one_worker()
    };
    let mut backend = Backend::new(&spec, &[], 1);
    let old = backend.arrive(0, false, 'a').unwrap();
    assert_eq!(served(&mut backend, 10), "a10");
    backend.arrive(10, false, 'b').unwrap();
    assert_eq!(backend.abandon(11, old), None);
    assert_eq!(served(&mut backend, 99), "b20");
}

#[test]
fn a_slowdown_goes_by_the_start_of_service_and_a_failure_by_its_end() {
    let (from, to) = (Duration::from_nanos(10), Duration::from_nanos(30));
    let mut slow = loaded(&one_worker(), &[Fault::slow(from, to, 2.0)], "abc");
    assert_eq!(served(&mut slow, 99), "a10 b30 c40");
    let mut failing = loaded(&one_worker(), &[Fault::failing(from, to, 1.0)], "abc");
    assert_eq!(served(&mut failing, 99), "a10! b20! c30");
}

#[test]
fn faults_can_change_while_it_runs() {
    let mut backend = loaded(&one_worker(), &[], "abc");
    assert_eq!(served(&mut backend, 10), "a10");
    backend.change_faults(0, |faults| {
        faults.usual.failure_rate = 1.0;
        faults.stall = 15..50;
    });
    assert_eq!(served(&mut backend, 99), "b20! c60!");
}
