//! A service time from answer times, which include the wait for a worker.

use super::bin::Moments;

/// Answer times that vary by less than this share of their mean are constant, so none has waited.
pub(super) const CONSTANT: f64 = 0.15;
/// Erlang's formula takes a step for each worker. Among more, the wait is too short to matter.
const MOST_WORKERS: u32 = 10_000;
const HALVINGS: u32 = 30;

/// The mean service time that gives `answers` where `workers` serve `rate` calls a second, which
/// come at random. `None` if no answer was timed.
pub(super) fn service_time(answers: Moments, rate: f64, workers: u32) -> Option<f64> {
    let (seen, variation) = (answers.mean()?, answers.variation());
    if variation < CONSTANT || workers > MOST_WORKERS {
        return Some(seen);
    }
    let (mut low, mut high) = (0.0, seen);
    for _ in 0..HALVINGS {
        let middle = f64::midpoint(low, high);
        // Allen and Cunneen's factor for service times that are not exponential.
        let wait = middle * waits(rate * middle, workers) * variation.mul_add(variation, 1.0) / 2.0;
        *(if middle + wait < seen {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    Some(high)
}

/// Erlang's mean wait, in service times, where `busy` of the workers are busy on average.
fn waits(busy: f64, workers: u32) -> f64 {
    let idle = f64::from(workers) - busy;
    if idle <= 0.0 {
        return f64::INFINITY;
    }
    let step = |blocked: f64, count| busy * blocked / busy.mul_add(blocked, f64::from(count));
    let blocked = (1..=workers).fold(1.0, step);
    f64::from(workers) * blocked / busy.mul_add(blocked, idle) / idle
}
