//! Timing that holds up on a noisy machine.

use std::hint::black_box;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use crate::allocations;

const ROUNDS: usize = 401;

/// The cost of one operation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) nanos: f64,
    pub(crate) allocations: f64,
}

impl Cost {
    fn of(operations: u32, batch: impl FnOnce()) -> Self {
        let (before, began) = (allocations::so_far(), Instant::now());
        batch();
        let per_operation = |elapsed: Duration| elapsed.as_nanos() as f64 / f64::from(operations);
        Self {
            nanos: per_operation(began.elapsed()),
            allocations: (allocations::so_far() - before) as f64 / f64::from(operations),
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

/// Awaits `operation` on one thread. A batch should be short enough that most are not preempted.
pub(crate) fn awaited<'a, T>(
    runtime: &'a Runtime,
    batch: u32,
    mut operation: impl AsyncFnMut() -> T + 'a,
) -> Subject<'a> {
    Box::new(move || {
        Cost::of(batch, || {
            runtime.block_on(async {
                for _ in 0..batch {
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

/// Runs `operation` on two threads at once, and gives their mean. They contend only while both
/// have a core, so a busy machine makes this look cheap.
pub(crate) fn contended<'a>(operation: impl Fn() -> bool + Sync + 'a) -> Subject<'a> {
    // Long enough that the time to start a thread does not matter.
    const OPERATIONS: u32 = 20_000;
    Box::new(move || {
        let arrived = AtomicU32::new(0);
        let batch = || {
            arrived.fetch_add(1, Relaxed);
            while arrived.load(Relaxed) < 2 {
                std::thread::yield_now();
            }
            Cost::of(OPERATIONS, || {
                (0..OPERATIONS).for_each(|_| _ = black_box(operation()))
            })
        };
        std::thread::scope(|scope| {
            let rival = scope.spawn(batch);
            let own = batch();
            let nanos = own.nanos.midpoint(rival.join().unwrap().nanos);
            Cost { nanos, ..own }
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
