//! Timing that holds up on a noisy machine.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use crate::allocations;

const ROUNDS: usize = 41;
const BATCH: u32 = 20_000;

/// The cost of one operation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) nanos: f64,
    pub(crate) allocations: f64,
}

impl Cost {
    fn of_batch(batch: impl FnOnce()) -> Self {
        let (before, began) = (allocations::so_far(), Instant::now());
        batch();
        let per_operation = |elapsed: Duration| elapsed.as_nanos() as f64 / f64::from(BATCH);
        Self {
            nanos: per_operation(began.elapsed()),
            allocations: (allocations::so_far() - before) as f64 / f64::from(BATCH),
        }
    }

    fn over(self, baseline: Self) -> Self {
        Self {
            nanos: self.nanos - baseline.nanos,
            allocations: self.allocations - baseline.allocations,
        }
    }
}

/// Runs one batch.
pub(crate) type Subject<'a> = Box<dyn FnMut() -> Cost + 'a>;

/// Awaits `operation` over and over on one thread.
pub(crate) fn awaited<'a, T>(
    runtime: &'a Runtime,
    mut operation: impl AsyncFnMut() -> T + 'a,
) -> Subject<'a> {
    Box::new(move || {
        Cost::of_batch(|| {
            runtime.block_on(async {
                for _ in 0..BATCH {
                    black_box(operation().await);
                }
            });
        })
    })
}

/// What `subject` costs beyond `baseline`.
pub(crate) fn added<'a>(mut subject: Subject<'a>, mut baseline: Subject<'a>) -> Subject<'a> {
    Box::new(move || subject().over(baseline()))
}

/// Runs `operation` on two threads at once, and gives one thread's cost.
pub(crate) fn contended<'a>(operation: impl Fn() -> bool + Sync + 'a) -> Subject<'a> {
    Box::new(move || {
        let start = Barrier::new(2);
        let batch = || {
            start.wait();
            Cost::of_batch(|| (0..BATCH).for_each(|_| _ = black_box(operation())))
        };
        std::thread::scope(|scope| {
            scope.spawn(batch);
            batch()
        })
    })
}

/// Each subject's median batch. They take turns, so that a slow spell hits them all alike.
pub(crate) fn medians<const N: usize>(mut subjects: [Subject<'_>; N]) -> [Cost; N] {
    let mut samples = [[Cost::default(); ROUNDS]; N];
    for round in 0..ROUNDS {
        for (subject, samples) in subjects.iter_mut().zip(&mut samples) {
            samples[round] = subject();
        }
    }
    samples.map(|mut samples| {
        samples.sort_by(|a, b| a.nanos.total_cmp(&b.nanos));
        samples[ROUNDS / 2]
    })
}
