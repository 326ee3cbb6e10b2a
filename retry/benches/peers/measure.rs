//! Timing that holds up on a noisy machine.

use std::hint::black_box;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use crate::allocations;

const ROUNDS: usize = 401;
/// Long enough that the time to start a thread does not matter.
const CONTENDED_BATCH: u32 = 20_000;

/// The cost of one operation.
#[derive(Clone, Copy)]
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

pub(crate) fn runtime() -> Runtime {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().build().unwrap()
}

fn await_batch<T>(runtime: &Runtime, batch: u32, operation: &mut impl AsyncFnMut() -> T) -> Cost {
    Cost::of(batch, || {
        runtime.block_on(async {
            for _ in 0..batch {
                black_box(operation().await);
            }
        });
    })
}

/// Awaits `operation` on one thread. A batch should be short enough that most are not preempted.
pub(crate) fn awaited<'a, T>(
    runtime: &'a Runtime,
    batch: u32,
    mut operation: impl AsyncFnMut() -> T + 'a,
) -> Subject<'a> {
    Box::new(move || await_batch(runtime, batch, &mut operation))
}

/// Each thread has its own runtime, or the lock on tokio's timers would hide the subject's own.
pub(crate) fn awaited_on_two_threads<'a, T>(
    operation: impl AsyncFnMut() -> T + Clone + Send + 'a,
) -> Subject<'a> {
    let runtimes = [runtime(), runtime()];
    Box::new(move || {
        at_once(runtimes.each_ref().map(|runtime| {
            let mut operation = operation.clone();
            move || await_batch(runtime, CONTENDED_BATCH, &mut operation)
        }))
    })
}

/// What `subject` costs beyond `baseline`.
pub(crate) fn added<'a>(mut subject: Subject<'a>, mut baseline: Subject<'a>) -> Subject<'a> {
    Box::new(move || subject().over(baseline()))
}

/// Runs `operation` on two threads at once.
pub(crate) fn contended<'a>(operation: impl Fn() -> bool + Sync + 'a) -> Subject<'a> {
    Box::new(move || {
        let repeat = || (0..CONTENDED_BATCH).for_each(|_| _ = black_box(operation()));
        at_once([|| Cost::of(CONTENDED_BATCH, repeat); 2])
    })
}

/// The mean of two batches that start together. They contend only while both have a core, so a
/// busy machine makes this look cheap.
fn at_once<F: FnOnce() -> Cost + Send>([own, rival]: [F; 2]) -> Cost {
    let arrived = AtomicU32::new(0);
    let run = |batch: F| {
        arrived.fetch_add(1, Relaxed);
        while arrived.load(Relaxed) < 2 {
            std::thread::yield_now();
        }
        batch()
    };
    std::thread::scope(|scope| {
        let rival = scope.spawn(|| run(rival));
        let own = run(own);
        let nanos = own.nanos.midpoint(rival.join().unwrap().nanos);
        Cost { nanos, ..own }
    })
}

/// Our subject and its peer, or what they cost.
pub(crate) type Pair<T> = [T; 2];

pub(crate) fn ratio([ours, peer]: &Pair<Cost>) -> f64 {
    ours.nanos / peer.nanos
}

pub(crate) fn one_run(subjects: Pair<Subject<'_>>) -> Pair<Cost> {
    medians(ROUNDS, subjects)
}

/// The run with the highest ratio, each on fresh subjects: what contention costs depends on where
/// in memory the state happens to lie.
pub(crate) fn worst_run<'a>(subjects: impl Fn() -> Pair<Subject<'a>>) -> Pair<Cost> {
    const RUNS: usize = 7;
    const ROUNDS: usize = 21;
    // All made first, so that no run is given the memory of the one before.
    let runs = [(); RUNS].map(|()| subjects());
    let costs = runs.into_iter().map(|run| medians(ROUNDS, run));
    costs.max_by(|a, b| ratio(a).total_cmp(&ratio(b))).unwrap()
}

/// Each subject's median batch. They take turns, so that a slow spell hits both alike.
fn medians(rounds: usize, mut subjects: Pair<Subject<'_>>) -> Pair<Cost> {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (subject, samples) in subjects.iter_mut().zip(&mut samples) {
            samples.push(subject());
        }
    }
    samples.map(|mut samples| {
        samples.sort_by(|a, b| a.nanos.total_cmp(&b.nanos));
        samples[rounds / 2]
    })
}
