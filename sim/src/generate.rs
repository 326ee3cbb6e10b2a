//! Seeded random scenarios, for judging a mode on cases that nobody chose.
//!
//! Times are drawn as multiples of the attempt timeout, so that a backend that answers in 1 ms and
//! one that answers in 10 s meet the same range of trouble.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use stormbreak_scenario::random::Generator;
use stormbreak_scenario::{Abandoned, Bursts, Client, Fault, Order, Scenario, ServiceTime, Spike};

/// The length of the load, in attempt timeouts.
const LENGTH: f64 = 60.0;

/// The scenario for `seed`. The same seed always gives the same one.
pub fn generate(seed: u64) -> Scenario {
    let mut draw = Draw(Generator::seed_from_u64(seed));
    let typical = draw.scaled(0.001, 10.0);
    let timeout = typical * draw.scaled(2.0, 40.0);
    let name = format!("generated-{seed}");
    let mut scenario = Scenario::new(name, seconds(LENGTH * timeout), Vec::new());
    draw.limits(&mut scenario, timeout);
    let rate = draw.backend(&mut scenario, typical, timeout);
    draw.clients(&mut scenario, rate, timeout);
    draw.disturbance(&mut scenario, 8.0, timeout);
    if draw.chance(0.3) {
        draw.disturbance(&mut scenario, 32.0, timeout);
    }
    scenario
}

/// Rounded to the microsecond, so that a printed scenario is easy to read.
fn seconds(seconds: f64) -> Duration {
    Duration::from_micros((seconds * 1e6).round() as u64)
}

struct Draw(Generator);

impl Draw {
    fn chance(&mut self, share: f64) -> bool {
        self.0.random_bool(share)
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0.random_range(low..high)
    }

    /// Each order of magnitude is as likely as any other.
    fn scaled(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    fn limits(&mut self, scenario: &mut Scenario, timeout: f64) {
        let limits = &mut scenario.policy;
        let base = timeout * self.scaled(0.03, 1.0);
        limits.max_attempts = self.0.random_range(2..=6);
        limits.base = seconds(base);
        limits.cap = seconds(base * 10.0);
        limits.attempt_timeout = Some(seconds(timeout));
        limits.deadline = Some(seconds(timeout * self.scaled(1.0, 20.0)));
    }

    /// Sets the backend, and returns a rate of calls that it can serve while it is healthy.
    fn backend(&mut self, scenario: &mut Scenario, typical: f64, timeout: f64) -> f64 {
        let backend = &mut scenario.backend;
        backend.service_time = match self.0.random_range(0..4) {
            0 => ServiceTime::Constant {
                value: seconds(typical),
            },
            1 => ServiceTime::Exponential {
                mean: seconds(typical),
            },
            _ => ServiceTime::Lognormal {
                median: seconds(typical),
                sigma: self.between(0.2, 1.6),
            },
        };
        if self.chance(0.2) {
            backend.failure_rate = self.between(0.0, 0.9);
        }
        let rate = self.scaled(20.0, 300.0) / timeout;
        if self.chance(0.25) {
            return rate;
        }
        let (mean, busy) = (backend.service_time.mean_secs(), self.between(0.2, 0.9));
        let workers = (rate * mean / busy).ceil();
        backend.workers = Some(workers as u32);
        backend.queue = match self.0.random_range(0..4) {
            0 => None,
            1 => Some((workers * self.between(0.0, 3.0)) as u32),
            _ => Some((workers / mean * timeout * self.scaled(0.5, 6.0)) as u32),
        };
        if self.chance(0.25) {
            backend.abandoned = Abandoned::Drop;
        }
        backend.order = match self.0.random_range(0..10) {
            0 => Order::Lifo,
            1 => Order::FreshFirst,
            _ => Order::Fifo,
        };
        busy * workers / mean
    }

    fn clients(&mut self, scenario: &mut Scenario, rate: f64, timeout: f64) {
        let neighbours = if self.chance(0.1) {
            self.between(0.1, 0.3)
        } else {
            0.0
        };
        let own_rate = rate * (1.0 - neighbours);
        let mut own = if self.chance(0.12) {
            let count = self.scaled(2.0, 60.0) as u32;
            let every = LENGTH * timeout / f64::from(count);
            let size = (own_rate * every).clamp(1.0, 2000.0) as u32;
            Client::bursty(
                "web",
                Bursts {
                    count,
                    size,
                    every: Some(seconds(every)),
                },
            )
        } else {
            Client::steady("web", own_rate)
        };
        if self.chance(0.6) {
            own.instances = self.scaled(2.0, 1001.0) as u32;
        }
        scenario.clients.push(own);
        if neighbours > 0.0 {
            let mut neighbour = Client::steady("neighbour", rate * neighbours);
            neighbour.mode = Some("immediate".to_owned());
            scenario.clients.push(neighbour);
        }
    }

    /// Adds at most one disturbance, which starts `earliest` timeouts in or a little later.
    fn disturbance(&mut self, scenario: &mut Scenario, earliest: f64, timeout: f64) {
        let start = earliest + self.between(0.0, 4.0);
        let (from, to) = (
            seconds(start * timeout),
            seconds((start + self.scaled(2.0, 20.0)) * timeout),
        );
        let slow = |to, by| Fault::slow(from, to, by);
        let lasting = scenario.faults.iter().any(|fault| fault.to > from);
        match self.0.random_range(0..12) {
            0 | 1 if scenario.clients[0].rate.is_some() => {
                let times = self.between(1.5, 5.0);
                scenario.clients[0].spikes.push(Spike { from, to, times });
            }
            _ if lasting => {}
            2 | 3 => scenario.faults.push(Fault::failing(from, to, 1.0)),
            4..=6 => scenario
                .faults
                .push(Fault::failing(from, to, self.between(0.1, 0.9))),
            7..=9 => scenario.faults.push(slow(to, self.scaled(2.0, 10.0))),
            10 => scenario
                .faults
                .push(slow(scenario.duration * 2, self.scaled(1.5, 5.0))),
            _ => {}
        }
    }
}
