//! The engine against closed forms from queueing theory, each within 2%.

use stormbreak_measure::event::{Event, Sink};
use stormbreak_sim::Simulation;

use crate::{means, scenario};

/// Latencies of the first client's successful calls, in seconds.
#[derive(Default)]
struct MeanLatency {
    sum: f64,
    count: f64,
}

impl Sink for MeanLatency {
    fn record(&mut self, event: Event) {
        if let Event::CallEnded {
            start,
            end,
            hop: 0,
            succeeded: true,
            ..
        } = event
        {
            self.sum += (end - start) as f64 / 1e9;
            self.count += 1.0;
        }
    }
}

/// The mean time from start to answer, over about 600,000 calls with no retries or timeouts.
fn mean_latency(backend: &str, rate: f64) -> f64 {
    mean_latency_of(&format!("backend: {backend}"), "backend", rate)
}

fn mean_latency_of(system: &str, entry: &str, rate: f64) -> f64 {
    let scenario = scenario(&format!(
        "{{duration: {}s, {system}, clients: [{{rate: {rate}, to: {entry}}}],
          policy: {{attempt_timeout: none, deadline: none}}}}",
        600_000.0 / rate
    ));
    let lane = scenario.lane("none").expect("a known mode");
    let simulation = Simulation::new(&lane, 1, MeanLatency::default());
    let mut simulation = simulation.expect("a valid lane");
    simulation.run_to_end().expect("a run within bounds");
    simulation.sink().sum / simulation.sink().count
}

#[track_caller]
fn assert_close(ours: f64, theory: f64) {
    println!("{ours:.5} for {theory:.5}");
    assert!((ours / theory - 1.0).abs() < 0.02, "{ours} for {theory}");
}

/// The chance that all workers are busy when there is no queue. `load` is in erlangs.
fn erlang_b(workers: u32, load: f64) -> f64 {
    (1..=workers).fold(1.0, |lost, n| load * lost / (f64::from(n) + load * lost))
}

/// The chance of having to wait when the queue is unlimited.
fn erlang_c(workers: u32, load: f64) -> f64 {
    let lost = erlang_b(workers, load);
    lost / (1.0 - load / f64::from(workers) * (1.0 - lost))
}

#[test]
fn waiting_follows_erlang_c_in_any_order_of_service() {
    let (rate, service) = (50.0, 0.05);
    let wait = erlang_c(4, rate * service) / (4.0 / service - rate);
    for order in ["fifo", "lifo"] {
        let backend = format!(
            "{{workers: 4, order: {order}, service_time: {{kind: exponential, mean: 50ms}}}}"
        );
        assert_close(mean_latency(&backend, rate), wait + service);
    }
}

/// By Burke's theorem each queue's departures are Poisson again, so the mean times add up.
#[test]
fn queues_in_series_each_follow_erlang_c() {
    let rate = 50.0;
    let time_in = |workers: u32, service: f64| {
        erlang_c(workers, rate * service) / (f64::from(workers) / service - rate) + service
    };
    let chain = "services: [
        {name: a, waiting: release, workers: 1, service_time: {kind: exponential, mean: 10ms}, calls: [{to: b}]},
        {name: b, waiting: release, workers: 4, service_time: {kind: exponential, mean: 50ms}, calls: [{to: c}]},
        {name: c, workers: 2, service_time: {kind: exponential, mean: 28ms}}]";
    let theory = time_in(1, 0.01) + time_in(4, 0.05) + time_in(2, 0.028);
    assert_close(mean_latency_of(chain, "a", rate), theory);
}

/// A worker that is held serves its own work and its hop as one job, and a mixture is one job too.
#[test]
fn a_held_worker_and_a_mixture_follow_pollaczek_khinchine() {
    let rate = 50.0;
    let latency = |mean: f64, square: f64| mean + rate * square / (2.0 * (1.0 - rate * mean));
    let held = "services: [{name: a, workers: 1, service_time: {kind: constant, value: 4ms}, calls: [{to: b}]},
        {name: b, service_time: {kind: exponential, mean: 6ms}}]";
    assert_close(
        mean_latency_of(held, "a", rate),
        latency(0.01, 1e-4 + 36e-6),
    );
    let mixed = "{workers: 1, service_time: {kind: mixture, parts: [
        {share: 90%, service_time: {kind: constant, value: 5ms}},
        {share: 10%, service_time: {kind: constant, value: 45ms}}]}}";
    assert_close(
        mean_latency(mixed, rate),
        latency(0.009, 0.9 * 25e-6 + 0.1 * 2025e-6),
    );
}

#[test]
fn one_worker_follows_pollaczek_khinchine() {
    let rate = 50.0;
    let latency = |mean: f64, square: f64| mean + rate * square / (2.0 * (1.0 - rate * mean));
    let constant = "{workers: 1, service_time: {kind: constant, value: 10ms}}";
    assert_close(mean_latency(constant, rate), latency(0.01, 1e-4));
    let lognormal = "{workers: 1, service_time: {kind: lognormal, median: 10ms, sigma: 0.5}}";
    let theory = latency(0.01 * 0.125_f64.exp(), 1e-4 * 0.5_f64.exp());
    assert_close(mean_latency(lognormal, rate), theory);
}

#[test]
fn the_share_turned_away_follows_erlang_b_and_counts_only_waiting_requests() {
    let lost = |workers: u32, queue: u32, rate: f64| {
        let scenario = scenario(&format!(
            "{{duration: 100s, clients: [{{rate: {rate}}}], backend: {{workers: {workers},
              queue: {queue}, service_time: {{kind: exponential, mean: 50ms}}}}}}"
        ));
        1.0 - means(&scenario, "none", 50).success_rate.unwrap()
    };
    assert_close(lost(10, 0, 200.0), erlang_b(10, 10.0));
    // One worker and three places at twice the capacity: 2^4 / (1 + 2 + 4 + 8 + 16).
    assert_close(lost(1, 3, 40.0), 16.0 / 31.0);
}

#[test]
fn independent_failures_give_a_geometric_number_of_attempts() {
    let yaml = "{duration: 20s, backend: {failure_rate: 60%}, clients: [{rate: 200}]}";
    let ours = means(&scenario(yaml), "full-jitter", 50);
    let success = 1.0 - 0.6_f64.powi(5);
    assert_close(ours.success_rate.unwrap(), success);
    assert_close(ours.amplification.unwrap(), success / 0.4);
}

#[test]
fn a_lognormal_given_by_its_percentiles_has_them() {
    let yaml = "{duration: 100s, clients: [{rate: 200}],
        backend: {service_time: {kind: lognormal, median: 40ms, p99: 300ms}}}";
    let latency = means(&scenario(yaml), "none", 20).latency_ms;
    assert_close(latency.p50.unwrap(), 40.0);
    assert_close(latency.p99.unwrap(), 300.0);
}
