//! Stops hedging once slowness is the rule rather than a tail.
//!
//! A budget cannot see that, since slow successes earn as much as quick ones, and the fifth more
//! load that it allows would keep a busy server's queue from ever draining. Behind a queue a hedge
//! starts later than its lead and so loses more often than not, whereas beside one bad replica it
//! mostly wins. So where many calls are late, hedges go on only for as long as they win.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The most calls that may be late for it to be a tail, or twice a percentile's own share.
const TAIL: f32 = 0.125;
/// About how many of the last calls, and of the last hedges, it judges by.
const CALLS: f32 = 64.0;
const HEDGES: f32 = 16.0;
/// While it holds, one late call in this many is hedged all the same, to find whether hedges win.
const PROBE_GAP: u32 = 50;

#[derive(Debug, Default)]
pub(crate) struct Brake {
    late: RecentShare,
    lost: RecentShare,
    held: AtomicU32,
}

impl Brake {
    pub(crate) fn lead_sent(&self) {
        self.late.change(|share| share * (1.0 - 1.0 / CALLS));
    }

    pub(crate) fn lead_is_late(&self) {
        self.late.change(|share| (share + 1.0 / CALLS).min(1.0));
    }

    /// `tail` is the share of calls that are meant to be late, if the rule says.
    pub(crate) fn allows(&self, tail: Option<f32>) -> bool {
        self.late.get() <= TAIL.max(2.0 * tail.unwrap_or_default()) || self.lost.get() < 0.5
    }

    /// Whether a late call that it does not allow a hedge is to have one all the same.
    pub(crate) fn probes(&self) -> bool {
        self.held.fetch_add(1, Relaxed) % PROBE_GAP == PROBE_GAP - 1
    }

    /// A hedge counts as lost until it wins, so that those still in a queue count too.
    pub(crate) fn hedge_sent(&self) {
        self.lost.change(|share| share + (1.0 - share) / HEDGES);
    }

    pub(crate) fn hedge_won(&self) {
        self.lost.change(|share| (share - 1.0 / HEDGES).max(0.0));
    }
}

#[derive(Debug, Default)]
struct RecentShare(AtomicU32);

impl RecentShare {
    fn get(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }

    /// A share too small to matter is left alone, so that healthy threads only read it.
    fn change(&self, change: impl FnOnce(f32) -> f32) {
        let (old, negligible) = (self.get(), 1e-3);
        let new = change(old);
        if old.max(new) > negligible {
            self.0.store(new.to_bits(), Relaxed);
        }
    }
}
