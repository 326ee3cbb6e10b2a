//! How strongly two series go together.

use stormbreak_measure::statistics::mean;

/// Values are sorted into this many groups of about equal size.
const GROUPS: usize = 6;

/// Pearson's correlation, or `None` if either series never changes.
pub(super) fn correlation(xs: &[f64], ys: &[f64]) -> Option<f64> {
    if !varies(xs) || !varies(ys) {
        return None;
    }
    let (xs, ys) = (centred(xs), centred(ys));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    Some(dot(&xs, &ys) / (dot(&xs, &xs) * dot(&ys, &ys)).sqrt())
}

/// Mutual information in bits, with Miller and Madow's correction for a small sample.
pub(super) fn mutual_information(xs: &[f64], ys: &[f64]) -> f64 {
    let (xs, ys) = (groups(xs), groups(ys));
    let pairs: Vec<usize> = xs.iter().zip(&ys).map(|(x, y)| x * GROUPS + y).collect();
    (entropy(&xs) + entropy(&ys) - entropy(&pairs)).max(0.0) / std::f64::consts::LN_2
}

fn varies(values: &[f64]) -> bool {
    values.windows(2).any(|pair| pair[0] != pair[1])
}

fn centred(values: &[f64]) -> Vec<f64> {
    let mean = mean(values.iter().copied()).unwrap_or(0.0);
    values.iter().map(|value| value - mean).collect()
}

/// A group for each distinct value if they are few, as a knob's are. Otherwise groups by rank,
/// with equal values kept together.
fn groups(values: &[f64]) -> Vec<usize> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let mut distinct = sorted.clone();
    distinct.dedup();
    let ladder = if distinct.len() <= GROUPS {
        distinct
    } else {
        sorted
    };
    let group = |value: &f64| ladder.partition_point(|step| step < value) * GROUPS / ladder.len();
    values.iter().map(group).collect()
}

fn entropy(labels: &[usize]) -> f64 {
    let mut counts = [0.0; GROUPS * GROUPS];
    labels.iter().for_each(|&label| counts[label] += 1.0);
    let total = labels.len().max(1) as f64;
    let shares: Vec<f64> = counts
        .iter()
        .filter(|count| **count > 0.0)
        .map(|count| count / total)
        .collect();
    let correction = shares.len().saturating_sub(1) as f64 / (2.0 * total);
    correction - shares.iter().map(|share| share * share.ln()).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(value: impl Fn(f64) -> f64) -> Vec<f64> {
        (-600..600).map(|n| value(f64::from(n) + 0.5)).collect()
    }

    #[test]
    fn correlation_sees_a_line_and_is_unknown_for_a_constant() {
        let xs = series(|x| x);
        assert!((correlation(&xs, &series(|x| 3.0 - 2.0 * x)).unwrap() + 1.0).abs() < 1e-12);
        assert_eq!(correlation(&xs, &series(|_| 0.1)), None);
    }

    #[test]
    fn mutual_information_sees_a_dependence_that_correlation_misses() {
        let (xs, far) = (series(|x| x), series(|x| f64::from(x.abs() > 400.0)));
        assert!(correlation(&xs, &far).unwrap().abs() < 1e-9);
        // All that there is to know about an event of probability 1/3.
        assert!((mutual_information(&xs, &far) - 0.918).abs() < 0.005);
        assert_eq!(mutual_information(&xs, &series(|x| x.rem_euclid(2.0))), 0.0);
    }
}
