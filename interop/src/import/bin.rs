//! The sums that are kept for each stretch of time.

/// What happened in one stretch of time, to the requests that began in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bin {
    /// Requests that are not known to be retries.
    pub calls: f64,
    /// Those, and the retries.
    pub requests: f64,
    /// Successes that ended in it, whenever they began.
    pub goodput: f64,
    pub(super) succeeded: f64,
    pub(super) failed: f64,
    /// Of the failures, those whose caller stopped waiting.
    pub(super) timed_out: f64,
    /// Of the failures, the 429s.
    pub(super) limited: f64,
    /// Of the successes that took so long that they may be streams.
    pub(super) long_answers: Moments,
    /// Of the other successes, and of the records that timed out.
    pub(super) answer_times: Moments,
    pub(super) timeouts: Moments,
    pub(super) most_attempts: u32,
    /// Records of a whole call whose attempts ran out, without their number.
    pub(super) exhausted: f64,
}

/// Enough of some lengths of time, in seconds, to give their mean and spread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Moments {
    pub(super) count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    pub(super) fn of(secs: f64) -> Self {
        Self {
            count: 1.0,
            sum: secs,
            squares: secs * secs,
        }
    }

    pub(super) fn add(&mut self, more: Self) {
        self.count += more.count;
        self.sum += more.sum;
        self.squares += more.squares;
    }

    pub(super) fn mean(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }

    /// The standard deviation over the mean.
    pub(super) fn variation(self) -> f64 {
        (self.squares * self.count / (self.sum * self.sum) - 1.0)
            .max(0.0)
            .sqrt()
    }
}

impl Bin {
    pub(super) fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        self.requests += more.requests;
        self.goodput += more.goodput;
        self.succeeded += more.succeeded;
        self.failed += more.failed;
        self.timed_out += more.timed_out;
        self.limited += more.limited;
        self.long_answers.add(more.long_answers);
        self.answer_times.add(more.answer_times);
        self.timeouts.add(more.timeouts);
        self.most_attempts = self.most_attempts.max(more.most_attempts);
        self.exhausted += more.exhausted;
    }

    pub(super) fn sum(bins: &[Self]) -> Self {
        let mut sum = Self::default();
        bins.iter().for_each(|bin| sum.add(bin));
        sum
    }

    /// The records whose outcome is known.
    pub(super) fn judged(&self) -> f64 {
        self.succeeded + self.failed
    }

    pub(super) fn failure_rate(&self) -> f64 {
        self.failed / self.judged().max(f64::MIN_POSITIVE)
    }

    /// The attempts that a failed record stands for, where those that ran out made `most`.
    pub(super) fn attempts_in_a_failure(&self, most: u32) -> f64 {
        1.0 + f64::from(most.max(1) - 1) * (self.exhausted / self.failed.max(1.0)).min(1.0)
    }
}
