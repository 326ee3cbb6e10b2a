//! The busiest second and the busiest tenth of one, over windows that slide by a millisecond.

const ATTEMPT_WINDOW_MS: u64 = 1_000;
const RETRY_WINDOW_MS: u64 = 100;
/// Old ticks are scanned and dropped once there are this many.
const MOST_TICKS: usize = 32_768;
/// Ticks kept after a scan, so that arrivals may come some seconds out of order.
const KEPT_TICKS: usize = 8_192;

/// Arrivals in one millisecond. Idle milliseconds have no tick, so they cost nothing.
#[derive(Clone, Copy, Debug)]
struct Tick {
    ms: u64,
    attempts: u32,
    retries: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Highest {
    pub(super) attempts: u64,
    pub(super) retries: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Peaks {
    ticks: Vec<Tick>,
    highest: Highest,
    /// An arrival before this shares a window with ticks that are gone.
    exact_from_ms: u64,
    spoiled: bool,
}

impl Peaks {
    #[inline]
    pub(super) fn add(&mut self, ms: u64, retry: bool) {
        let tick = Tick::of(ms, retry);
        match self.ticks.last_mut() {
            Some(last) if last.ms == ms => last.absorb(tick),
            Some(last) if last.ms > ms => self.add_late(ms, retry),
            _ => self.ticks.push(tick),
        }
        if self.ticks.len() >= MOST_TICKS {
            self.drop_old_ticks();
        }
    }

    /// The peaks, unless an arrival came too late to be counted in them.
    pub(super) fn finish(mut self) -> Option<Highest> {
        self.scan();
        (!self.spoiled).then_some(self.highest)
    }

    #[cold]
    fn add_late(&mut self, ms: u64, retry: bool) {
        let tick = Tick::of(ms, retry);
        self.spoiled |= tick.ms < self.exact_from_ms;
        match self.ticks.binary_search_by_key(&tick.ms, |tick| tick.ms) {
            Ok(index) => self.ticks[index].absorb(tick),
            Err(index) => self.ticks.insert(index, tick),
        }
    }

    #[cold]
    fn drop_old_ticks(&mut self) {
        self.scan();
        let dropped = self.ticks.len() - KEPT_TICKS;
        self.exact_from_ms = self.ticks[dropped - 1].ms + ATTEMPT_WINDOW_MS;
        self.ticks.drain(..dropped);
    }

    // Counts only grow, so scanning a window before it is complete can never overstate a peak.
    fn scan(&mut self) {
        let attempts = busiest(&self.ticks, ATTEMPT_WINDOW_MS, |tick| tick.attempts);
        let retries = busiest(&self.ticks, RETRY_WINDOW_MS, |tick| tick.retries);
        self.highest.attempts = self.highest.attempts.max(attempts);
        self.highest.retries = self.highest.retries.max(retries);
    }
}

impl Tick {
    #[inline]
    fn of(ms: u64, retry: bool) -> Self {
        Self {
            ms,
            attempts: 1,
            retries: retry.into(),
        }
    }

    #[inline]
    fn absorb(&mut self, other: Self) {
        self.attempts = self.attempts.saturating_add(other.attempts);
        self.retries = self.retries.saturating_add(other.retries);
    }
}

fn busiest(ticks: &[Tick], window_ms: u64, count: impl Fn(&Tick) -> u32) -> u64 {
    let (mut oldest, mut inside, mut most) = (0, 0, 0);
    for tick in ticks {
        inside += u64::from(count(tick));
        while ticks[oldest].ms + window_ms <= tick.ms {
            inside -= u64::from(count(&ticks[oldest]));
            oldest += 1;
        }
        most = most.max(inside);
    }
    most
}
