//! The figures of a run: what `summary.json` holds and `--json` prints.

mod merge;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use stormbreak_scenario::version::SUMMARY;

/// The figures of one scenario under each mode. A figure that cannot be known is null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "Stormbreak summary")]
pub struct Summary {
    /// The version of this format.
    #[schemars(range(min = 1, max = SUMMARY.newest))]
    pub version: u32,
    /// The scenario's name.
    pub scenario: String,
    /// Where the figures come from.
    pub engine: Engine,
    /// The seed of the run, or of the first of several.
    pub seed: Option<u64>,
    /// How many runs the figures are means of.
    pub runs: u32,
    /// One entry for each mode, in the order compared.
    pub modes: Vec<ModeSummary>,
}

/// Where a summary's figures come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Real HTTP traffic.
    Live,
    /// The simulator.
    Sim,
    /// Saved logs.
    Log,
}

/// One mode's figures, which are of the clients' own hops unless they say otherwise. Counts are whole numbers, except as means over several runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModeSummary {
    /// The mode's name.
    pub name: String,
    /// Whether the figures can be trusted.
    #[serde(flatten)]
    pub soundness: Soundness,
    /// Calls made.
    #[serde(serialize_with = "count")]
    pub calls: Option<f64>,
    /// Calls that succeeded.
    #[serde(serialize_with = "count")]
    pub succeeded: Option<f64>,
    /// Requests sent, first attempts included.
    #[serde(serialize_with = "count")]
    pub attempts: Option<f64>,
    /// Succeeded over calls.
    pub success_rate: Option<f64>,
    /// Attempts over calls.
    pub amplification: Option<f64>,
    /// The most attempts that one call made.
    #[serde(serialize_with = "count")]
    pub most_attempts: Option<f64>,
    /// The success rate of calls that started inside a disturbance.
    pub fault_success_rate: Option<f64>,
    /// The most attempts that reached the backend within one second.
    #[serde(serialize_with = "count")]
    pub peak_rps: Option<f64>,
    /// The most retries and hedges that reached the backend within 100 ms.
    #[serde(serialize_with = "count")]
    pub peak_retries_100ms: Option<f64>,
    /// The longest queue that a request found.
    #[serde(serialize_with = "count")]
    pub peak_queue_depth: Option<f64>,
    /// Whether success came back after the last disturbance and lasted, in every run.
    pub recovered: Option<bool>,
    /// The share of runs that recovered, among those where it could be judged.
    pub recovered_share: Option<f64>,
    /// Seconds from the end of the last disturbance until success was back for good.
    #[serde(serialize_with = "count")]
    pub recovery_s: Option<f64>,
    /// Latency of successful calls, from each one's scheduled start.
    pub latency_ms: Percentiles,
    /// Latency of failed calls, from each one's scheduled start.
    pub failure_latency_ms: Percentiles,
    /// The share of retries and hedges that succeeded.
    pub retry_efficiency: Option<f64>,
    /// How unevenly clients retried: 0 when each one's share of retries is its share of first
    /// attempts, and at most 1.
    pub fairness_gap: Option<f64>,
    /// Failed calls, by why they stopped.
    #[serde(serialize_with = "counts")]
    pub stop_reasons: BTreeMap<String, f64>,
    /// Each client's own figures.
    pub clients: Vec<ClientSummary>,
    /// Each service's figures, from all its callers.
    #[serde(default)]
    #[schemars(skip_serializing_if = "may_be_absent")]
    pub services: Vec<ServiceSummary>,
    /// Each hop's figures, the clients' own first.
    #[serde(default)]
    #[schemars(skip_serializing_if = "may_be_absent")]
    pub hops: Vec<HopSummary>,
    /// The most, over the services, of the requests received over those that it would get if every
    /// first attempt succeeded.
    #[schemars(skip_serializing_if = "may_be_absent")]
    pub worst_amplification: Option<f64>,
    /// The policy settings that ran, in full.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub policy: Option<serde_json::Value>,
    /// Over several runs, how each figure varied, by its path (such as `latency_ms.p99`).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spread: BTreeMap<String, Spread>,
}

/// Whether the scenario shaped a mode's figures, and not the machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Soundness {
    /// False where the machine could not keep up, so that the figures say nothing of the mode.
    #[schemars(skip_serializing_if = "may_be_absent")]
    pub sound: bool,
    /// Why it is not sound, a sentence each.
    #[schemars(skip_serializing_if = "may_be_absent")]
    pub warnings: Vec<String>,
}

impl Default for Soundness {
    fn default() -> Self {
        Self {
            sound: true,
            warnings: Vec::new(),
        }
    }
}

/// Percentiles in milliseconds, null if there were no such calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Percentiles {
    /// The median.
    pub p50: Option<f64>,
    /// The 95th percentile.
    pub p95: Option<f64>,
    /// The 99th percentile.
    pub p99: Option<f64>,
    /// The 99.9th percentile.
    #[schemars(skip_serializing_if = "may_be_absent")]
    pub p999: Option<f64>,
}

/// One client's figures under one mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClientSummary {
    /// The client's name.
    pub name: String,
    /// Calls made.
    #[serde(serialize_with = "count")]
    pub calls: Option<f64>,
    /// The share of them that succeeded.
    pub success_rate: Option<f64>,
    /// Attempts over calls.
    pub amplification: Option<f64>,
}

/// One service's figures under one mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceSummary {
    /// The service's name.
    pub name: String,
    /// Whether a shield guarded it. Absent if none did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shield: bool,
    /// Requests that reached it, those that it refused included.
    #[serde(serialize_with = "count")]
    pub requests: Option<f64>,
    /// Those requests over the ones that it would get if every first attempt succeeded.
    pub amplification: Option<f64>,
    /// The longest queue that a request found.
    #[serde(serialize_with = "count")]
    pub peak_queue_depth: Option<f64>,
    /// Of the requests that it neither refused nor dropped, the share whose caller had gone.
    pub wasted_share: Option<f64>,
}

/// One hop's figures under one mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HopSummary {
    /// The client or service that calls.
    pub from: String,
    /// The service that is called.
    pub to: String,
    /// Calls made.
    #[serde(serialize_with = "count")]
    pub calls: Option<f64>,
    /// Requests sent, first attempts included.
    #[serde(serialize_with = "count")]
    pub attempts: Option<f64>,
    /// The share of the calls that succeeded, leaving out those that a hedge above cancelled.
    pub success_rate: Option<f64>,
    /// Attempts over calls.
    pub amplification: Option<f64>,
    /// The policy settings that it ran, in full, where they are not the mode's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub policy: Option<serde_json::Value>,
}

/// How one figure varied over several runs. For `recovered`, false is 0 and true is 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    /// The lowest value.
    pub min: f64,
    /// The highest value.
    pub max: f64,
    /// The sample standard deviation.
    pub sd: f64,
    /// Runs in which the figure was null. They count in neither the mean nor the spread.
    pub null_runs: u32,
}

impl ModeSummary {
    /// Marks it as not sound, and withdraws the verdict on recovery.
    pub(crate) fn spoil(&mut self, why: String) {
        self.soundness.sound = false;
        self.soundness.warnings.push(why);
        (self.recovered, self.recovered_share, self.recovery_s) = (None, None, None);
    }

    /// Whether its settings, or some hop's, are known to hedge.
    pub fn hedges(&self) -> bool {
        let of_hops = self.hops.iter().flat_map(|hop| &hop.policy);
        (self.policy.iter().chain(of_hops))
            .filter_map(|policy| policy.pointer("/hedge/after"))
            .any(|after| after != "none")
    }
}

impl Summary {
    /// The summary of one run.
    pub fn new(scenario: &str, engine: Engine, seed: Option<u64>, modes: Vec<ModeSummary>) -> Self {
        Self {
            version: SUMMARY.newest,
            scenario: scenario.to_owned(),
            engine,
            seed,
            runs: 1,
            modes,
        }
    }

    /// The summary as JSON.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("a summary has only strings as keys")
    }

    /// The mode of exactly this name.
    pub fn mode(&self, name: &str) -> Option<&ModeSummary> {
        self.modes.iter().find(|mode| mode.name == name)
    }
}

/// Marks a field that older summaries of this version lack, so that the schema does not require it.
fn may_be_absent<T>(_: &T) -> bool {
    true
}

/// Writes 500 rather than 500.0, so that typed readers can take a single run's counts as integers.
struct Count(f64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as u64;
        if whole as f64 == self.0 {
            serializer.serialize_u64(whole)
        } else {
            serializer.serialize_f64(self.0)
        }
    }
}

fn count<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    value.map(Count).serialize(serializer)
}

fn counts<S: Serializer>(map: &BTreeMap<String, f64>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(map.iter().map(|(key, &value)| (key, Count(value))))
}
