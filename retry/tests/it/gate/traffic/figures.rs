//! Measuring a run, and judging it.

use std::fmt;
use std::ops::Range;

use stormbreak::Snapshot;

use super::Trace;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ended {
    pub(crate) flow: usize,
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) succeeded: bool,
}

pub(crate) struct Run {
    pub(crate) calls: Vec<Ended>,
    /// The policy when the last call had ended.
    pub(crate) snapshot: Snapshot,
    /// What the shield did, if there was one.
    pub(crate) trace: Trace,
}

#[derive(Clone, Copy)]
pub(crate) struct Figures {
    pub(crate) success: f64,
    /// Of the calls that succeeded.
    p99: f64,
}

impl Run {
    /// Of a flow's calls that start `during` that time.
    pub(crate) fn figures(&self, flow: usize, during: Range<f64>) -> Figures {
        let counts = |call: &&Ended| call.flow == flow && during.contains(&call.start);
        let calls: Vec<_> = self.calls.iter().filter(counts).collect();
        assert!(!calls.is_empty(), "flow {flow} has no call in {during:?}");
        let successes = calls.iter().filter(|call| call.succeeded);
        let mut latencies: Vec<_> = successes.map(|call| call.end - call.start).collect();
        latencies.sort_by(f64::total_cmp);
        let p99 = latencies.get(latencies.len() * 99 / 100);
        Figures {
            success: latencies.len() as f64 / calls.len() as f64,
            p99: p99.copied().unwrap_or(f64::INFINITY),
        }
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}%, p99 {:.2} s", self.success * 100.0, self.p99)
    }
}

/// Calls fare about as well behind the gate as under `token-bucket`.
pub(crate) fn unharmed(gated: Figures, plain: Figures) -> Result<(), String> {
    assert!(plain.success > 0.5, "no yardstick: token-bucket {plain}");
    let level = gated.success >= plain.success - 0.01 && gated.p99 <= plain.p99 * 1.5 + 0.5;
    ensure(level, || format!("gated {gated}; token-bucket {plain}"))
}

pub(crate) fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    holds.then_some(()).ok_or_else(otherwise)
}

/// Checks every variant before it fails, so that one miss does not hide the rest.
#[track_caller]
pub(crate) fn each<V: Clone + fmt::Debug>(
    variants: impl IntoIterator<Item = V>,
    mut check: impl FnMut(V) -> Result<(), String>,
) {
    let miss = |variant: V| Some(format!("{variant:?}: {}", check(variant.clone()).err()?));
    let misses: Vec<_> = variants.into_iter().filter_map(miss).collect();
    let first = misses[..misses.len().min(8)].join("\n");
    assert!(misses.is_empty(), "{} missed:\n{first}", misses.len());
}
