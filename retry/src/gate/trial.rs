//! Tells a queue from a destination that is simply slower: only a queue responds to load.

use super::sample::Sample;

/// The fewest answers in a batch.
const BATCH_ANSWERS: f64 = 6.0;
/// The least change, as a natural logarithm, that counts as one.
const CHANGE: f64 = 0.4;
/// Behind a queue, speed changes as much as load does. Under this share of that, there is none.
const RESPONSE: f64 = 0.4;
/// With fewer answers than this, a destination too congested to respond looks the same.
const ANSWERED: f64 = 0.3;

/// Latency was found not to depend on load.
#[derive(Clone, Copy, Debug)]
pub(super) struct NoQueue {
    pub(super) latency: f64,
    /// The higher of the two loads that were compared.
    pub(super) load: f64,
}

/// Sums over about half a window of attempts.
#[derive(Clone, Copy, Debug, Default)]
struct Batch {
    attempts: f64,
    answers: f64,
    latency: f64,
    load: f64,
}

impl Batch {
    fn mean_load(&self) -> f64 {
        self.load / self.attempts
    }

    /// Answers for each second that an attempt was in flight.
    fn speed(&self) -> f64 {
        self.answers / self.latency.max(1e-9)
    }
}

/// Compares batches of attempts that the window sent under different loads.
#[derive(Debug, Default)]
pub(super) struct Trial {
    batch: Batch,
    reference: Option<Batch>,
}

impl Trial {
    pub(super) fn observe(&mut self, sample: &Sample) -> Option<NoQueue> {
        self.batch.attempts += 1.0;
        self.batch.answers += f64::from(sample.answered);
        self.batch.latency += sample.latency;
        self.batch.load += sample.load;
        if self.batch.answers < BATCH_ANSWERS || self.batch.attempts < self.batch.mean_load() / 2.0
        {
            return None;
        }
        let batch = std::mem::take(&mut self.batch);
        let reference = *self.reference.get_or_insert(batch);
        let load_change = (batch.mean_load() / reference.mean_load()).ln().abs();
        let speed_change = (batch.speed() / reference.speed()).ln().abs();
        if load_change.max(speed_change) < CHANGE {
            return None;
        }
        self.reference = Some(batch);
        let no_queue =
            speed_change < RESPONSE * load_change && batch.answers > ANSWERED * batch.attempts;
        no_queue.then(|| NoQueue {
            latency: batch.latency / batch.attempts,
            load: batch.mean_load().max(reference.mean_load()),
        })
    }
}
