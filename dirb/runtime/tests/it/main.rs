//! The run-time crate, used as the engines use it.

#![allow(clippy::unwrap_used)]

mod controller;
mod features;
mod files;

use std::sync::Arc;
use std::time::Duration;

use stormbreak::unstable::Time;
use stormbreak::{Mode, Policy, Settings, StopReason};
use stormbreak_dirb::{Model, Window};
use stormbreak_measure::event::{Event, Outcome, Sink};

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
    window: &mut impl Sink,
    seconds: f64,
    count: usize,
    client: u32,
    attempt: u32,
    outcome: Outcome,
) {
    let millis = if outcome == Outcome::Timeout {
        1000
    } else {
        100
    };
    let (at, latency) = (at(seconds).as_nanos(), millis * 1_000_000);
    let event = Event::AttemptEnded {
        at,
        hop: client,
        attempt,
        latency,
        outcome,
    };
    (0..count).for_each(|_| window.record(event));
}

/// Ten seconds of two clients: five calm, then five in trouble.
fn troubled_window() -> Window {
    let mut window = Window::default();
    record(&mut window, 1.0, 40, 0, 1, Outcome::Success);
    record(&mut window, 6.0, 20, 0, 1, Outcome::Success);
    record(&mut window, 7.0, 20, 1, 1, Outcome::Failure);
    record(&mut window, 8.0, 5, 1, 2, Outcome::Success);
    record(&mut window, 9.0, 15, 1, 2, Outcome::Timeout);
    let refused = Event::CallEnded {
        start: 0,
        end: at(9.0).as_nanos(),
        hop: 1,
        attempts: 1,
        succeeded: false,
        stop: Some(StopReason::BudgetExhausted),
    };
    (0..5).for_each(|_| window.record(refused));
    window
}
