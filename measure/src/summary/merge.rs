//! Means and spreads over several runs of one mode.

use std::collections::{BTreeMap, BTreeSet};

use stormbreak_scenario::hop_name;

use super::{ClientSummary, HopSummary, ModeSummary, Percentiles, ServiceSummary, Spread};
use crate::statistics::{mean, variance};

impl ModeSummary {
    /// The means of several runs of one mode, with each figure's spread. One run comes back as it
    /// is, and none as a nameless mode of which nothing is known.
    pub fn merge(runs: &[Self]) -> Self {
        let [first, _, ..] = runs else {
            return runs.first().cloned().unwrap_or_default();
        };
        let mut over = Runs {
            runs,
            spread: BTreeMap::new(),
        };
        let recovered_share = over.mean("recovered", |run| run.recovered.map(f64::from));
        let recovered = if runs.iter().any(|run| run.recovered == Some(false)) {
            Some(false)
        } else {
            (runs.iter().all(|run| run.recovered.is_some())).then_some(true)
        };
        Self {
            name: first.name.clone(),
            soundness: (runs
                .iter()
                .find(|run| !run.soundness.sound)
                .unwrap_or(first)
                .soundness)
                .clone(),
            calls: over.mean("calls", |run| run.calls),
            succeeded: over.mean("succeeded", |run| run.succeeded),
            attempts: over.mean("attempts", |run| run.attempts),
            success_rate: over.mean("success_rate", |run| run.success_rate),
            amplification: over.mean("amplification", |run| run.amplification),
            most_attempts: over.mean("most_attempts", |run| run.most_attempts),
            fault_success_rate: over.mean("fault_success_rate", |run| run.fault_success_rate),
            peak_rps: over.mean("peak_rps", |run| run.peak_rps),
            peak_retries_100ms: over.mean("peak_retries_100ms", |run| run.peak_retries_100ms),
            peak_queue_depth: over.mean("peak_queue_depth", |run| run.peak_queue_depth),
            recovered,
            recovered_share,
            // A mean of only the runs that recovered would flatter a mode that often does not.
            recovery_s: (over.mean("recovery_s", |run| run.recovery_s))
                .filter(|_| recovered == Some(true)),
            latency_ms: over.percentiles("latency_ms", |run| run.latency_ms),
            failure_latency_ms: over
                .percentiles("failure_latency_ms", |run| run.failure_latency_ms),
            retry_efficiency: over.mean("retry_efficiency", |run| run.retry_efficiency),
            fairness_gap: over.mean("fairness_gap", |run| run.fairness_gap),
            stop_reasons: over.stop_reasons(),
            clients: (first.clients.iter().enumerate())
                .map(|(index, client)| over.client(index, &client.name))
                .collect(),
            services: (first.services.iter().enumerate())
                .map(|(index, service)| over.service(index, service))
                .collect(),
            hops: (first.hops.iter().enumerate())
                .map(|(index, hop)| over.hop(index, hop))
                .collect(),
            worst_amplification: over.mean("worst_amplification", |run| run.worst_amplification),
            policy: first.policy.clone(),
            spread: over.spread,
        }
    }
}

struct Runs<'a> {
    runs: &'a [ModeSummary],
    spread: BTreeMap<String, Spread>,
}

impl Runs<'_> {
    /// The mean of a figure where it is known. Notes its spread under `path`.
    fn mean(&mut self, path: &str, figure: impl Fn(&ModeSummary) -> Option<f64>) -> Option<f64> {
        let known: Vec<f64> = self.runs.iter().filter_map(figure).collect();
        let min = known.iter().copied().reduce(f64::min)?;
        let max = known.iter().copied().reduce(f64::max)?;
        // Rounding must not carry the mean of equal values away from them.
        let mean = mean(known.iter().copied())?.clamp(min, max);
        let spread = Spread {
            min,
            max,
            sd: variance(&known, mean).map_or(0.0, f64::sqrt),
            null_runs: (self.runs.len() - known.len()) as u32,
        };
        self.spread.insert(path.to_owned(), spread);
        Some(mean)
    }

    fn percentiles(&mut self, path: &str, of: fn(&ModeSummary) -> Percentiles) -> Percentiles {
        Percentiles {
            p50: self.mean(&format!("{path}.p50"), |run| of(run).p50),
            p95: self.mean(&format!("{path}.p95"), |run| of(run).p95),
            p99: self.mean(&format!("{path}.p99"), |run| of(run).p99),
            p999: self.mean(&format!("{path}.p999"), |run| of(run).p999),
        }
    }

    fn stop_reasons(&mut self) -> BTreeMap<String, f64> {
        let reasons = self.runs.iter().flat_map(|run| run.stop_reasons.keys());
        (reasons.collect::<BTreeSet<_>>().into_iter())
            .filter_map(|reason| {
                let count = |run: &ModeSummary| run.stop_reasons.get(reason).copied().or(Some(0.0));
                let mean = self.mean(&format!("stop_reasons.{reason}"), count)?;
                Some((reason.clone(), mean))
            })
            .collect()
    }

    fn client(&mut self, index: usize, name: &str) -> ClientSummary {
        let mut mean = |field: &str, figure: fn(&ClientSummary) -> Option<f64>| {
            let path = format!("clients.{name}.{field}");
            self.mean(&path, |run| figure(run.clients.get(index)?))
        };
        ClientSummary {
            name: name.to_owned(),
            calls: mean("calls", |client| client.calls),
            success_rate: mean("success_rate", |client| client.success_rate),
            amplification: mean("amplification", |client| client.amplification),
        }
    }

    fn service(&mut self, index: usize, first: &ServiceSummary) -> ServiceSummary {
        let mut mean = |field: &str, figure: fn(&ServiceSummary) -> Option<f64>| {
            let path = format!("services.{}.{field}", first.name);
            self.mean(&path, |run| figure(run.services.get(index)?))
        };
        ServiceSummary {
            requests: mean("requests", |service| service.requests),
            amplification: mean("amplification", |service| service.amplification),
            peak_queue_depth: mean("peak_queue_depth", |service| service.peak_queue_depth),
            wasted_share: mean("wasted_share", |service| service.wasted_share),
            ..first.clone()
        }
    }

    fn hop(&mut self, index: usize, first: &HopSummary) -> HopSummary {
        let mut mean = |field: &str, figure: fn(&HopSummary) -> Option<f64>| {
            let path = format!("hops.{}.{field}", hop_name(&first.from, &first.to));
            self.mean(&path, |run| figure(run.hops.get(index)?))
        };
        HopSummary {
            calls: mean("calls", |hop| hop.calls),
            attempts: mean("attempts", |hop| hop.attempts),
            success_rate: mean("success_rate", |hop| hop.success_rate),
            amplification: mean("amplification", |hop| hop.amplification),
            ..first.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(success_rate: f64, recovered: Option<bool>, recovery_s: Option<f64>) -> ModeSummary {
        ModeSummary {
            success_rate: Some(success_rate),
            recovered,
            recovery_s,
            ..ModeSummary::default()
        }
    }

    #[test]
    fn gives_means_and_spreads() {
        let merged = ModeSummary::merge(&[
            run(0.25, Some(true), Some(2.0)),
            run(0.5, Some(true), Some(3.0)),
            run(0.75, Some(true), Some(7.0)),
        ]);
        assert_eq!(merged.success_rate, Some(0.5));
        assert_eq!(merged.recovered, Some(true));
        assert_eq!(merged.recovery_s, Some(4.0));
        let spread = merged.spread["success_rate"];
        assert_eq!((spread.min, spread.max, spread.sd), (0.25, 0.75, 0.25));
        assert_eq!(merged.calls, None);
    }

    #[test]
    fn one_run_that_stays_down_is_enough_not_to_have_recovered() {
        let good = run(0.9, Some(true), Some(2.0));
        let merged = ModeSummary::merge(&[good.clone(), run(0.1, Some(false), None)]);
        assert_eq!((merged.recovered, merged.recovery_s), (Some(false), None));
        assert_eq!(merged.recovered_share, Some(0.5));
        assert_eq!(merged.spread["recovery_s"].null_runs, 1);

        let unjudged = ModeSummary::merge(&[good, run(0.5, None, None)]);
        assert_eq!(unjudged.recovered, None);
    }
}
