//! Random incidents to train on. No built-in scenario is among them.

use std::ops::Range;
use std::time::Duration;

use rand::RngExt;
use stormbreak_scenario::random::Generator;
use stormbreak_scenario::{
    Abandoned, BackendSpec, Client, Fault, Limits, Scenario, ServiceTime, Spike,
};

/// A service, its callers, and one to three disturbances with calm before and after.
pub(crate) fn draw(random: &mut Generator) -> Scenario {
    // A timeout close to the service time makes a very different world from a generous one: a
    // little queueing fails everything, and retries add to it at once.
    let impatient = random.random_bool(0.3);
    let capacity = log_uniform(random, 120.0..400.0);
    let workers = log_uniform(random, 8.0..28.0).round();
    let service = workers / capacity;
    let load = random.random_range(if impatient { 0.55..1.25 } else { 0.4..0.92 });

    let mut scenario = Scenario::new("random", Duration::ZERO, clients(random, load * capacity));
    scenario.shared_policy = random.random_bool(0.9);
    scenario.policy = limits(random, service, impatient);
    scenario.backend = BackendSpec {
        workers: Some(workers as u32),
        queue: Some(
            (capacity * log_uniform(random, if impatient { 0.2..2.0 } else { 0.7..6.0 })) as u32,
        ),
        service_time: service_time(random, service),
        failure_rate: if random.random_bool(0.15) {
            random.random_range(0.0..0.15)
        } else {
            0.0
        },
        abandoned: if random.random_bool(0.85) == impatient {
            Abandoned::Drop
        } else {
            Abandoned::Serve
        },
        ..BackendSpec::default()
    };

    let mut clock = random.random_range(5.0..15.0);
    for _ in 0..random.random_range(1..=3) {
        clock = disturb(random, &mut scenario, clock, load) + random.random_range(0.0..20.0);
    }
    scenario.duration = seconds(clock + 10.0);
    scenario
}

fn clients(random: &mut Generator, rate: f64) -> Vec<Client> {
    let weights: Vec<f64> = (0..random.random_range(1..=3))
        .map(|_| random.random_range(1.0..3.0))
        .collect();
    let total: f64 = weights.iter().sum();
    let instances = log_uniform(random, 1.0..40.0) as u32;
    let client = |(weight, number): (&f64, u32)| Client {
        instances,
        ..Client::steady(format!("client-{number}"), rate * weight / total)
    };
    weights.iter().zip(1..).map(client).collect()
}

fn limits(random: &mut Generator, service: f64, impatient: bool) -> Limits {
    let timeout = service * log_uniform(random, if impatient { 1.2..4.0 } else { 6.0..40.0 });
    let at_once = random.random_bool(if impatient { 0.75 } else { 0.1 });
    let base = if at_once {
        0.0
    } else {
        log_uniform(random, 0.025..0.25)
    };
    Limits {
        max_attempts: random.random_range(2..=6),
        base: seconds(base),
        cap: seconds(base * 10.0),
        attempt_timeout: Some(seconds(timeout)),
        deadline: Some(seconds(timeout * 2.0 + random.random_range(2.0..6.0))),
        ..Limits::default()
    }
}

fn service_time(random: &mut Generator, mean: f64) -> ServiceTime {
    if random.random_bool(0.5) {
        return ServiceTime::Exponential {
            mean: seconds(mean),
        };
    }
    let sigma: f64 = random.random_range(0.3..1.0);
    ServiceTime::Lognormal {
        median: seconds(mean / (sigma * sigma / 2.0).exp()),
        sigma,
    }
}

/// Adds a disturbance that starts at `start`, and says when it ends.
fn disturb(random: &mut Generator, scenario: &mut Scenario, start: f64, load: f64) -> f64 {
    let kind = random.random_range(0..4);
    let end = start + random.random_range(if kind < 2 { 8.0..35.0 } else { 4.0..20.0 });
    let (from, to) = (seconds(start), seconds(end));
    match kind {
        0 | 1 => scenario
            .faults
            .push(Fault::failing(from, to, random.random_range(0.1..0.9))),
        2 => scenario
            .faults
            .push(Fault::slow(from, to, log_uniform(random, 1.5..8.0))),
        _ => {
            let times = random.random_range(1.3..3.0) / load.max(0.7);
            for client in &mut scenario.clients {
                client.spikes.push(Spike {
                    from,
                    to,
                    times: times * random.random_range(0.8..1.2),
                });
            }
        }
    }
    end
}

fn log_uniform(random: &mut Generator, range: Range<f64>) -> f64 {
    random.random_range(range.start.ln()..range.end.ln()).exp()
}

fn seconds(seconds: f64) -> Duration {
    Duration::from_micros((seconds * 1e6) as u64)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn every_draw_is_a_valid_scenario() {
        let mut random = Generator::seed_from_u64(1);
        for _ in 0..500 {
            let text = serde_json::to_string(&draw(&mut random)).unwrap();
            stormbreak_scenario::parse(&text, "random", &[]).unwrap();
        }
    }
}
