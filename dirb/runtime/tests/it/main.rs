//! The run-time crate, used as the engines use it.

#![allow(clippy::unwrap_used)]

mod controller;
mod features;
mod files;

use std::sync::Arc;
use std::time::Duration;

use stormbreak::unstable::Time;
use stormbreak::{Mode, Policy, Settings};
use stormbreak_dirb::{Model, Outcome, Window};

const SAMPLE_MODEL: &str = include_str!("../samples/model-v1.json");

/// One linear layer that picks (0, 8), or (0, 0) when over a fifth of attempts time out.
fn sample_model() -> Arc<Model> {
    Arc::new(Model::from_json(SAMPLE_MODEL).unwrap())
}

fn at(seconds: f64) -> Time {
    Time::from_nanos((seconds * 1e9) as u64)
}

fn istio_policy() -> Policy {
    let settings = Settings::new().mode(Mode::IstioBudget);
    settings
        .attempt_timeout(Duration::from_secs(1))
        .build()
        .unwrap()
}

/// Records `count` attempts that took 100 ms, or the whole second if they timed out.
fn record(
    window: &mut Window,
    seconds: f64,
    count: usize,
    client: usize,
    attempt: u32,
    outcome: Outcome,
) {
    let latency = Duration::from_millis(if outcome == Outcome::TimedOut {
        1000
    } else {
        100
    });
    (0..count).for_each(|_| window.attempt(at(seconds), client, attempt, latency, outcome));
}

/// Ten seconds of two clients: five calm, then five in trouble.
fn troubled_window() -> Window {
    let mut window = Window::new();
    record(&mut window, 1.0, 40, 0, 1, Outcome::Success);
    record(&mut window, 6.0, 20, 0, 1, Outcome::Success);
    record(&mut window, 7.0, 20, 1, 1, Outcome::Failed);
    record(&mut window, 8.0, 5, 1, 2, Outcome::Success);
    record(&mut window, 9.0, 15, 1, 2, Outcome::TimedOut);
    (0..5).for_each(|_| window.refusal(at(9.0)));
    window
}
