//! Ordinary traffic on which the `adaptive` mode must do no harm.

use stormbreak_measure::summary::ModeSummary;

use crate::scenario;

/// Runs each variant under `adaptive` and `token-bucket`, and fails with all that `is_right` refuses.
#[track_caller]
fn check<V: Copy + std::fmt::Debug>(
    variants: &[V],
    yaml_and_seed: impl Fn(V) -> (String, u64),
    is_right: impl Fn(&ModeSummary, &ModeSummary) -> bool,
) {
    let mut misses = Vec::new();
    for &variant in variants {
        let (yaml, seed) = yaml_and_seed(variant);
        let [gated, plain] = ["adaptive", "token-bucket"].map(|mode| {
            let lane = scenario(&yaml).lane(mode).expect("a known mode");
            stormbreak_sim::run(&lane, seed)
                .expect("a run within bounds")
                .summary
        });
        if !is_right(&gated, &plain) {
            misses.push(format!(
                "{variant:?}: {}; {}",
                figures(&gated),
                figures(&plain)
            ));
        }
    }
    assert!(misses.is_empty(), "\n{}", misses.join("\n"));
}

fn figures(mode: &ModeSummary) -> String {
    let (success, p99) = (mode.success_rate, mode.latency_ms.p99);
    let (name, recovery) = (&mode.name, mode.recovery_s);
    format!("{name} {success:.4?}, p99 {p99:.0?} ms, recovery {recovery:.0?} s")
}

fn succeeds_as_often(gated: &ModeSummary, plain: &ModeSummary) -> bool {
    gated.success_rate.expect("calls") >= plain.success_rate.expect("calls") - 0.01
}

fn unharmed(gated: &ModeSummary, plain: &ModeSummary) -> bool {
    succeeds_as_often(gated, plain)
        && gated.latency_ms.p99.expect("successes")
            <= plain.latency_ms.p99.expect("successes") * 1.5 + 500.0
}

#[test]
fn a_busy_fleet_recovers_from_an_outage_on_every_seed() {
    let fleet = |(seed, instances, rate, workers, deadline)| {
        let yaml = format!(
            "duration: 4m
backend: {{workers: {workers}, queue: 1000, service_time: {{kind: exponential, mean: 50ms}}}}
clients: [{{name: fleet, instances: {instances}, rate: {rate}}}]
faults: [{{from: 20s, to: 45s, failure_rate: 1}}]
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: {deadline}s}}"
        );
        (yaml, seed)
    };
    let variants = [
        (2, 50, 240, 15, 30),
        (5, 50, 240, 15, 30),
        (12, 50, 240, 15, 30),
        (1, 20, 100, 6, 60),
        (3, 150, 160, 10, 15),
    ];
    check(&variants, fleet, |gated, plain| {
        gated.recovered == Some(true) && succeeds_as_often(gated, plain)
    });
}

#[test]
fn batches_are_unharmed_when_answers_slow_down_within_the_deadline() {
    let batches = |(size, every, median, slowdown, deadline)| {
        let yaml = format!(
            "duration: {end}s
backend: {{service_time: {{kind: lognormal, median: {median}ms, sigma: 0.1}}}}
clients: [{{name: batches, bursts: {{size: {size}, every: {every}s, count: 30}}}}]
faults: [{{from: {from}s, to: {end}s, slowdown: {slowdown}}}]
policy: {{max_attempts: 3, base: 100ms, attempt_timeout: {deadline}s, deadline: {deadline}s}}",
            from = 10 * every,
            end = 30 * every,
        );
        (yaml, 1)
    };
    let variants = [
        (200, 60, 1000, 6, 10),
        (500, 20, 100, 14, 2),
        (40, 300, 5000, 4, 30),
    ];
    check(&variants, batches, unharmed);
}

#[test]
fn a_lasting_rise_in_latency_within_the_timeout_does_no_harm() {
    let shift = |(instances, rate, median, slowdown, timeout, deadline)| {
        let yaml = format!(
            "duration: 3m
backend: {{service_time: {{kind: lognormal, median: {median}ms, sigma: 0.1}}}}
clients: [{{name: pods, instances: {instances}, rate: {rate}}}]
faults: [{{from: 1m, to: 3m, slowdown: {slowdown}}}]
policy: {{base: 100ms, cap: 1s, attempt_timeout: {timeout}s, deadline: {deadline}s}}"
        );
        (yaml, 1)
    };
    // In the last three, some attempts do time out.
    let variants = [
        (100, 200, 100, 7.0, 1, 1),
        (1, 100, 20, 35.0, 1, 5),
        (10, 30, 500, 4.0, 3, 3),
        (5, 100, 100, 8.3, 1, 5),
        (1, 100, 100, 9.0, 1, 5),
        (30, 100, 100, 9.0, 1, 5),
    ];
    check(&variants, shift, unharmed);
}

#[test]
fn with_no_timeouts_a_spike_that_the_queue_absorbs_loses_no_call() {
    let spike = |(instances, rate, workers, times, until)| {
        let yaml = format!(
            "duration: 5m
backend: {{workers: {workers}, service_time: {{kind: exponential, mean: 100ms}}}}
clients:
  - name: patient
    instances: {instances}
    rate: {rate}
    spikes: [{{from: 60s, to: {until}s, times: {times}}}]
policy: {{max_attempts: 3, base: 100ms, attempt_timeout: none, deadline: none}}"
        );
        (yaml, 1)
    };
    let variants = [(1, 60, 10, 5, 90), (20, 30, 4, 10, 65), (1, 5, 1, 4, 120)];
    check(&variants, spike, |gated, _| gated.success_rate == Some(1.0));
}

#[test]
fn misses_beside_cache_hits_are_not_taken_for_a_queue_after_a_blip() {
    let cached = |(rate, hits, hit_ms, miss_ms, fault): (u32, u32, u32, u32, &str)| {
        let yaml = format!(
            "duration: 2m
backend:
  service_time:
    kind: mixture
    parts:
      - {{share: {hits}%, service_time: {{kind: constant, value: {hit_ms}ms}}}}
      - {{share: {misses}%, service_time: {{kind: constant, value: {miss_ms}ms}}}}
clients: [{{rate: {rate}}}]
faults: [{{from: 10s, to: 14s, {fault}}}]
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: 5s}}",
            misses = 100 - hits,
        );
        (yaml, 1)
    };
    let variants = [
        (50, 20, 2, 600, "delay: 3s"),
        (50, 2, 2, 300, "delay: 3s"),
        (5, 30, 20, 600, "delay: 3s"),
        (300, 10, 2, 500, "workers: 0"),
        (50, 20, 2, 600, "failure_rate: 1"),
    ];
    check(&variants, cached, succeeds_as_often);
    // Hits that are not so much quicker are told from a queue only once the limit has moved.
    let variants = [
        (50, 20, 40, 600, "delay: 3s"),
        (50, 3, 200, 600, "delay: 3s"),
        (20, 20, 280, 800, "delay: 3s"),
        (300, 1, 125, 500, "delay: 3s"),
        (300, 2, 90, 700, "delay: 3s"),
        (300, 5, 175, 700, "delay: 3s"),
    ];
    check(&variants, cached, |gated, plain| {
        let behind = plain.success_rate.unwrap() - gated.success_rate.unwrap();
        gated.recovered == Some(true) && behind <= 0.05
    });
}

#[test]
fn latency_that_swings_past_the_timeout_does_not_keep_the_limit_low() {
    let swinging = |(rate, every, lasts): (u32, u32, u32)| {
        let swing = |from| format!("{{from: {from}s, to: {}s, delay: 1500ms}}", from + lasts);
        let swings: Vec<_> = (10..58).step_by(every as usize).map(swing).collect();
        let yaml = format!(
            "duration: 1m
backend: {{service_time: {{kind: lognormal, median: 400ms, sigma: 0.2}}}}
clients: [{{rate: {rate}}}]
faults: [{}]
policy: {{max_attempts: 3, base: 100ms, attempt_timeout: 1s, deadline: 5s}}",
            swings.join(", ")
        );
        (yaml, 1)
    };
    check(&[(300, 8, 4), (200, 10, 5)], swinging, |gated, plain| {
        gated.success_rate.unwrap() >= plain.success_rate.unwrap() - 0.05
    });
}

#[test]
fn a_burst_that_overflows_a_queue_is_paced_to_what_the_server_holds() {
    let overflowing = |(size, workers, queue, attempts)| {
        let yaml = format!(
            "duration: 50s
backend:
  workers: {workers}
  queue: {queue}
  service_time: {{kind: exponential, mean: 100ms}}
clients: [{{bursts: {{count: 5, size: {size}, every: 10s}}}}]
policy: {{max_attempts: {attempts}, base: 200ms, attempt_timeout: 2s, deadline: 30s}}"
        );
        (yaml, 1)
    };
    let variants = [(1500, 50, 100, 4), (3000, 100, 200, 3)];
    check(&variants, overflowing, |gated, _| {
        gated.success_rate > Some(0.99)
    });
}

#[test]
fn a_stray_refusal_does_not_undo_the_pacing_of_bursts() {
    let overflowing = |(size, workers, queue)| {
        let yaml = format!(
            "duration: 50s
backend: {{workers: {workers}, queue: {queue}, service_time: {{kind: exponential, mean: 250ms}}}}
clients: [{{bursts: {{count: 5, size: {size}, every: 10s}}}}]
policy: {{max_attempts: 4, base: 400ms, attempt_timeout: 500ms, deadline: 15s}}"
        );
        (yaml, 1)
    };
    let variants = [(500, 20, 10), (600, 24, 12), (1000, 40, 20)];
    check(&variants, overflowing, |gated, _| {
        gated.success_rate > Some(0.9)
    });
}

#[test]
fn a_burst_that_timed_out_is_not_sent_whole_again() {
    let recurring = |(size, workers, every)| {
        let yaml = format!(
            "duration: {}s
backend: {{workers: {workers}, queue: 100000, service_time: {{kind: exponential, mean: 10ms}}}}
clients: [{{bursts: {{count: 20, size: {size}, every: {every}s}}}}]
policy: {{max_attempts: 3, base: 50ms, attempt_timeout: 200ms, deadline: 4s}}",
            20 * every
        );
        (yaml, 1)
    };
    let variants = [(2000, 8, 5), (3000, 12, 5), (1000, 4, 4)];
    check(&variants, recurring, |gated, _| {
        gated.success_rate > Some(0.9)
    });
}

#[test]
fn a_burst_that_met_a_fault_does_not_hold_up_the_next() {
    let faulty = |(fault, deadline)| {
        let yaml = format!(
            "duration: 20s
backend: {{service_time: {{kind: lognormal, median: 80ms, sigma: 0.2}}}}
faults: [{{from: 3s, to: 7s, {fault}}}]
clients: [{{bursts: {{count: 10, size: 300, every: 2s}}}}]
policy: {{max_attempts: 2, base: 40ms, attempt_timeout: 200ms, deadline: {deadline}}}"
        );
        (yaml, 1)
    };
    let faults = ["delay: 200ms", "slowdown: 2.5", "slowdown: 20"];
    let variants = faults.map(|fault| ["260ms", "500ms"].map(|deadline| (fault, deadline)));
    check(&variants.concat(), faulty, succeeds_as_often);
}

#[test]
fn bursts_get_their_whole_load_back_after_a_brief_loss_of_workers() {
    let brief = |(size, latency)| {
        let yaml = format!(
            "duration: 40s
backend: {{workers: {size}, queue: 100, service_time: {{kind: lognormal, median: {latency}ms, sigma: 0.1}}}}
faults: [{{from: 2s, to: 3s, workers: 1}}]
clients: [{{bursts: {{count: 20, size: {size}, every: 2s}}}}]
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: 1500ms}}"
        );
        (yaml, 1)
    };
    check(
        &[(300, 500), (300, 250), (800, 400)],
        brief,
        succeeds_as_often,
    );
}

#[test]
fn the_slow_tail_of_a_burst_is_retried() {
    let healthy = |(size, mean)| {
        let yaml = format!(
            "duration: 10m
backend: {{service_time: {{kind: exponential, mean: {mean}ms}}}}
clients: [{{bursts: {{count: 20, size: {size}, every: 30s}}}}]
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: 1500ms}}"
        );
        (yaml, 1)
    };
    check(&[(100, 300), (400, 270)], healthy, succeeds_as_often);
}

#[test]
fn the_end_of_a_burst_that_queued_is_retried() {
    let queued = |(size, deadline)| {
        let yaml = format!(
            "duration: 1m
backend: {{workers: 10, abandoned: drop, service_time: {{kind: constant, value: 100ms}}}}
clients: [{{bursts: {{count: 12, size: {size}, every: 5s}}}}]
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: {deadline}}}"
        );
        (yaml, 1)
    };
    check(
        &[(120, "1500ms"), (110, "1900ms")],
        queued,
        succeeds_as_often,
    );
}

#[test]
fn a_last_try_has_time_for_an_answer_that_never_varies() {
    let overloaded = |(latency, rate, deadline)| {
        let yaml = format!(
            "duration: 1m
backend: {{workers: 10, queue: 0, service_time: {{kind: constant, value: {latency}ms}}}}
clients: [{{rate: {rate}}}]
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: {deadline}s}}"
        );
        (yaml, 1)
    };
    check(&[(200, 55, 3), (50, 220, 5)], overloaded, succeeds_as_often);
}

#[test]
fn a_burst_whose_calls_cannot_wait_is_not_paced() {
    let hurried = |(workers, latency, deadline)| {
        let yaml = format!(
            "duration: 160s
backend: {{workers: {workers}, queue: 100, service_time: {{kind: constant, value: {latency}ms}}}}
clients: [{{bursts: {{count: 20, size: 300, every: 8s}}}}]
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 1s, deadline: {deadline}}}"
        );
        (yaml, 1)
    };
    check(
        &[(270, 510, "1s"), (210, 600, "1100ms")],
        hurried,
        succeeds_as_often,
    );
}

#[test]
fn retries_that_succeed_pay_for_the_rest_of_a_burst() {
    let flaky = |(size, failure_rate)| {
        let yaml = format!(
            "duration: 1m
backend: {{failure_rate: {failure_rate}, service_time: {{kind: lognormal, median: 100ms, sigma: 0.5}}}}
clients: [{{bursts: {{count: 3, size: {size}, every: 20s}}}}]
policy: {{max_attempts: 6, base: 500ms, attempt_timeout: 2s, deadline: 15s}}"
        );
        (yaml, 1)
    };
    check(&[(700, 0.5), (2000, 0.3)], flaky, |gated, _| {
        gated.success_rate > Some(0.95)
    });
}

#[test]
fn requests_that_always_fail_do_not_keep_their_callers_workers() {
    let poisoned = |share| {
        let yaml = format!(
            "duration: 1m
services:
  - {{name: api, workers: 100, queue: 200, calls: [{{to: bad, share: {share}%}}, {{to: good}}]}}
  - {{name: good, host: db, route: /rows, service_time: {{kind: exponential, mean: 50ms}}}}
  - {{name: bad, host: db, route: /rows, failure_rate: 1, service_time: {{kind: exponential, mean: 20ms}}}}
clients: [{{to: api, rate: 100, mode: none, policy: {{attempt_timeout: none}}}}]
policy: {{max_attempts: 5, base: 1s, cap: 10s, attempt_timeout: 2s, deadline: 30s}}"
        );
        (yaml, 1)
    };
    check(&[15, 20], poisoned, succeeds_as_often);
}

#[test]
fn one_tenants_clumps_of_errors_are_not_taken_for_a_full_queue() {
    let clumped = |(size, every, count)| {
        let yaml = format!(
            "duration: 1m
services:
  - {{name: good, host: api, route: /, service_time: {{kind: lognormal, median: 2s, sigma: 0.3}}}}
  - {{name: bad, host: api, route: /, failure_rate: 1}}
shared_policy: true
clients:
  - {{name: web, to: good, rate: 100}}
  - {{name: batch, to: bad, bursts: {{count: {count}, size: {size}, every: {every}ms}}}}
policy: {{max_attempts: 3, base: 100ms, cap: 1s, attempt_timeout: 5s, deadline: 6s}}"
        );
        (yaml, 1)
    };
    check(&[(20, 1000, 59), (50, 200, 290)], clumped, |gated, _| {
        gated.clients[0].success_rate > Some(0.95)
    });
}
