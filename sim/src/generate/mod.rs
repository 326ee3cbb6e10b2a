//! Seeded random scenarios, for judging a mode on cases that nobody chose.
//!
//! Times are drawn as multiples of the clients' attempt timeout, so that a system that answers in
//! 1 ms and one that answers in 10 s meet the same range of trouble. Capacity is drawn last, to
//! fit the load, so that each system is healthy until it is disturbed.

mod capacity;
mod clients;
mod draw;
mod faults;
mod shape;

use stormbreak_scenario::{BackendSpec, Limits, Scenario};

use self::draw::{Draw, seconds};

/// The usual length of the load, in attempt timeouts.
const USUAL_LENGTH: f64 = 60.0;
/// Long enough for state that never expires to show.
const LONGEST: f64 = 3_000.0;
const LONGEST_SECS: f64 = 3.5 * 24.0 * 3600.0;

/// What every part of one scenario is drawn in proportion to.
#[derive(Clone, Copy)]
struct Scale {
    /// The seconds that a client waits for an answer, or would if it had a timeout.
    timeout: f64,
    /// The seconds of work in one of its calls.
    typical: f64,
    /// The length of the load, in seconds.
    length: f64,
}

/// The scenario for `seed`. The same seed always gives the same one.
pub fn generate(seed: u64) -> Scenario {
    let draw = &mut Draw::new(seed);
    let typical = draw.scaled(0.001, 10.0);
    let timeout = typical * draw.scaled(2.0, 40.0);
    let timeouts = match draw.chance(0.15) {
        true => draw.scaled(3.0 * USUAL_LENGTH, LONGEST),
        false => USUAL_LENGTH,
    };
    let length = (timeouts * timeout).min(LONGEST_SECS);
    let scale = Scale {
        timeout,
        typical,
        length,
    };
    let mut scenario = Scenario::new(format!("generated-{seed}"), seconds(length), Vec::new());
    scenario.policy = limits(draw, timeout);
    shape::draw(draw, &mut scenario, scale);
    clients::draw(draw, &mut scenario, scale);
    capacity::draw(draw, &mut scenario, scale);
    faults::draw(draw, &mut scenario, scale);
    if let [only] = &scenario.services[..] {
        scenario.backend = only.laid_over(&BackendSpec::default());
        scenario.services.clear();
        (scenario.clients.iter_mut()).for_each(|client| client.to = None);
        (scenario.faults.iter_mut()).for_each(|fault| fault.service = None);
    }
    scenario
}

fn limits(draw: &mut Draw, timeout: f64) -> Limits {
    let base = timeout * draw.scaled(0.03, 1.0);
    let deadline = seconds(timeout * draw.scaled(1.0, 100.0));
    let (has_timeout, has_deadline) = match draw.count(0..=19) {
        0 | 1 => (false, false),
        2 => (false, true),
        3 => (true, false),
        _ => (true, true),
    };
    Limits {
        max_attempts: draw.count(2..=6),
        base: seconds(base),
        cap: seconds(base * 10.0),
        attempt_timeout: has_timeout.then(|| seconds(timeout)),
        deadline: has_deadline.then_some(deadline),
        ..Limits::default()
    }
}
