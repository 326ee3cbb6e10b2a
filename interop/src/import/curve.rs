//! Counts as a rate that changes only where chance cannot explain them.

use std::ops::Range;

use stormbreak_scenario::bounds::CURVE_POINTS;

/// A change of rate is kept if it makes the counts this much likelier, as a natural logarithm.
/// Steady Poisson arrivals seldom reach that.
const EVIDENCE: f64 = 8.0;

/// The first bin of each stretch, and its mean count. Stretches keep the total.
pub(super) fn stretches(counts: &[f64], is_exact: bool) -> Vec<(usize, f64)> {
    let together = counts.len().div_ceil(CURVE_POINTS).max(1);
    let mut sums = vec![0.0];
    for chunk in counts.chunks(together) {
        sums.push(sums[sums.len() - 1] + chunk.iter().sum::<f64>());
    }
    let bins = |range: &Range<usize>| {
        ((range.end * together).min(counts.len()) - range.start * together) as f64
    };
    let total = |range: &Range<usize>| (sums[range.end] - sums[range.start]).max(0.0);
    let likelihood = |range: Range<usize>| match total(&range) {
        0.0 => 0.0,
        total => total * (total / bins(&range)).ln(),
    };
    let (mut found, mut open) = (Vec::new(), Vec::new());
    match is_exact {
        true => open.extend((0..sums.len() - 1).rev().map(|at| at..at + 1)),
        false => open.push(0..sums.len() - 1),
    }
    // Each cut makes two shorter stretches, so there are fewer cuts than points.
    while let Some(range) = open.pop() {
        let cuts = (range.start + 1..range.end).map(|cut| {
            (
                cut,
                likelihood(range.start..cut) + likelihood(cut..range.end),
            )
        });
        match cuts.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((cut, parted)) if parted - likelihood(range.clone()) > EVIDENCE => {
                open.extend([cut..range.end, range.start..cut])
            }
            _ => found.push((range.start * together, total(&range) / bins(&range))),
        }
    }
    found
}
