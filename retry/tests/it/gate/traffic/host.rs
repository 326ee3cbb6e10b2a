//! A mock host. It settles each answer when the request arrives, so it serves abandoned work too.

use std::collections::VecDeque;
use std::fmt;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};

use super::{Flow, Planned};

/// Requests that may wait for a worker. One more gets 503 at once.
const QUEUE: usize = 1000;

#[derive(Clone, Copy)]
pub(crate) struct Answer {
    pub(super) status: u16,
    pub(crate) latency: f64,
    pub(super) retry_after: Option<u64>,
}

impl Answer {
    pub(crate) const NEVER: Self = Self::ok(f64::INFINITY);
    pub(crate) const UNAVAILABLE: Self = Self::status(503, 0.005);

    pub(crate) const fn ok(latency: f64) -> Self {
        Self::status(200, latency)
    }

    pub(crate) const fn status(status: u16, latency: f64) -> Self {
        Self {
            status,
            latency,
            retry_after: None,
        }
    }

    pub(crate) const fn throttled(retry_after: Option<u64>) -> Self {
        Self {
            retry_after,
            ..Self::status(429, 0.005)
        }
    }

    pub(crate) const fn after(self, latency: f64) -> Self {
        Self { latency, ..self }
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.retry_after {
            _ if self.latency.is_infinite() => f.write_str("no answer"),
            Some(wait) => write!(f, "{} with Retry-After {wait}", self.status),
            None => write!(f, "{} in {} s", self.status, self.latency),
        }
    }
}

pub(crate) struct Host {
    /// When the request in hand arrived.
    pub(crate) now: f64,
    /// The number of its call within the flow.
    pub(crate) call: usize,
    rng: SmallRng,
    workers_free_at: Vec<f64>,
    /// When each waiting request will get its worker.
    queue: VecDeque<f64>,
    /// When the rate limit's allowance will be whole again.
    allowance_full_at: f64,
}

impl Host {
    pub(super) fn new(workers: usize) -> Self {
        Self {
            now: 0.0,
            call: 0,
            rng: SmallRng::seed_from_u64(0),
            workers_free_at: vec![0.0; workers],
            queue: VecDeque::new(),
            allowance_full_at: 0.0,
        }
    }

    pub(super) fn answer(&mut self, flow: &Flow, call: Planned, attempt: u32, now: f64) -> Answer {
        (self.now, self.call) = (now, call.number);
        self.rng = SmallRng::seed_from_u64(call.seed() ^ u64::from(attempt) << 48);
        (flow.answer)(self)
    }

    pub(crate) fn chance(&mut self, share: f64) -> bool {
        self.rng.random_bool(share)
    }

    /// A success after a lognormal time, which needs no worker.
    pub(crate) fn around(&mut self, median: f64, sigma: f64) -> Answer {
        Answer::ok(median * (sigma * self.rng.sample::<f64, _>(StandardNormal)).exp())
    }

    /// Waits its turn for a worker. The work is exponential, with the mean for when it begins.
    pub(crate) fn queued(&mut self, mean_at: impl Fn(f64) -> f64) -> Answer {
        while self.queue.pop_front_if(|at| *at <= self.now).is_some() {}
        if self.queue.len() >= QUEUE {
            return Answer::UNAVAILABLE;
        }
        let workers = self.workers_free_at.iter_mut();
        let free_at = workers.min_by(|a, b| a.total_cmp(b)).unwrap();
        let begins = free_at.max(self.now);
        *free_at = begins + mean_at(begins) * self.rng.sample::<f64, _>(Exp1);
        self.queue.push_back(begins);
        Answer::ok(*free_at - self.now)
    }

    /// A rate limit that allows a second's worth at once.
    pub(crate) fn rate_limited(&mut self, per_second: f64, refusal: Answer) -> Answer {
        let full_at = self.allowance_full_at.max(self.now) + 1.0 / per_second;
        if full_at > self.now + 1.0 {
            return refusal;
        }
        self.allowance_full_at = full_at;
        Answer::ok(0.02)
    }
}
