//! Flows of calls to a mock host, and what comes of them. Times are seconds since a run began.

mod figures;
mod host;
mod over_http;
mod through_core;
mod through_shield;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use figures::{Ended, Figures, Run, each, ensure, unharmed};
pub(crate) use host::{Answer, Host};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use stormbreak::unstable::CallOptions;
use stormbreak::{Gate, Mode, Settings, Shield};
pub(crate) use through_core::Trace;
pub(crate) use through_shield::Callers;

pub(crate) const DAY: f64 = 86_400.0;
pub(crate) const ALWAYS: Range<f64> = 0.0..f64::INFINITY;

/// An infinite time is [`Duration::MAX`].
pub(crate) fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

pub(crate) fn limits(
    timeout: impl Into<Option<f64>>,
    deadline: impl Into<Option<f64>>,
) -> Settings {
    let settings = Settings::new().attempt_timeout(timeout.into().map(seconds));
    settings.deadline(deadline.into().map(seconds))
}

/// A path segment for each number. It has no digits, so it does not pass for an id.
pub(crate) fn word(number: usize) -> String {
    let letter = |digit| char::from(digit - b'0' + b'a');
    number.to_string().bytes().map(letter).collect()
}

/// Calls of one kind, such as those of a route or of a tenant.
#[derive(Clone)]
pub(crate) struct Flow {
    url: Arc<dyn Fn(usize) -> String + Send + Sync>,
    answer: Arc<dyn Fn(&mut Host) -> Answer + Send + Sync>,
    starts: Vec<f64>,
    options: CallOptions,
    patience: f64,
    headers: Vec<(&'static str, String)>,
}

impl Flow {
    /// Calls to `path` on the usual host.
    pub(crate) fn to(
        path: &str,
        answer: impl Fn(&mut Host) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let url = format!("http://api{path}");
        Self::to_each(move |_| url.clone(), answer)
    }

    /// Calls whose URL depends on their number.
    pub(crate) fn to_each(
        url: impl Fn(usize) -> String + Send + Sync + 'static,
        answer: impl Fn(&mut Host) -> Answer + Send + Sync + 'static,
    ) -> Self {
        Self {
            url: Arc::new(url),
            answer: Arc::new(answer),
            starts: Vec::new(),
            options: CallOptions::default(),
            // Longer than any test's limits, so that a call that is stuck fails and the run ends.
            patience: 1000.0,
            headers: Vec::new(),
        }
    }

    /// Adds Poisson arrivals.
    pub(crate) fn rate(mut self, per_second: f64, during: Range<f64>) -> Self {
        let mut rng = SmallRng::seed_from_u64(per_second.to_bits() ^ during.start.to_bits() >> 8);
        let next = |at: &f64| Some(at - (1.0 - rng.random::<f64>()).ln() / per_second);
        let starts = std::iter::successors(Some(during.start), next);
        self.starts.extend(starts.take_while(|at| *at < during.end));
        self
    }

    pub(crate) fn burst(mut self, calls: usize, at: f64) -> Self {
        self.starts.extend(std::iter::repeat_n(at, calls));
        self
    }

    /// Replaces the policy's limits for these calls.
    pub(crate) fn limits(mut self, timeout: f64, deadline: f64) -> Self {
        self.options.attempt_timeout = Some(seconds(timeout));
        self.options.deadline = Some(seconds(deadline));
        self
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub(crate) fn cancelled_after(mut self, patience: f64) -> Self {
        self.patience = patience;
        self
    }
}

/// Everything that goes through one policy in a run.
#[derive(Clone)]
pub(crate) struct Traffic {
    settings: Settings,
    flows: Vec<Flow>,
    workers: usize,
    updates: Vec<(f64, Settings)>,
    shield: Option<(fn() -> Shield, Callers)>,
}

/// One call of a run.
#[derive(Clone, Copy)]
struct Planned {
    flow: usize,
    number: usize,
    start: f64,
}

impl Planned {
    /// The same in every mode, so that modes meet the same luck.
    fn seed(self) -> u64 {
        (self.flow as u64) << 32 | self.number as u64
    }
}

impl Traffic {
    pub(crate) fn new(settings: Settings, flows: impl IntoIterator<Item = Flow>) -> Self {
        Self {
            settings,
            flows: flows.into_iter().collect(),
            workers: 1,
            updates: Vec::new(),
            shield: None,
        }
    }

    /// How many workers serve [`Host::queued`].
    pub(crate) fn workers(mut self, workers: usize) -> Self {
        self.workers = workers;
        self
    }

    pub(crate) fn update(mut self, at: f64, settings: Settings) -> Self {
        self.updates.push((at, settings));
        self
    }

    /// Holds `adaptive` to [`unharmed`], for these flows' calls that start `during` that time.
    pub(crate) fn spares(&self, flows: &[usize], during: Range<f64>) -> Result<(), String> {
        self.is_spared_in(&self.over_http(Mode::Adaptive), flows, during)
    }

    /// Holds a run of this traffic to the same.
    pub(crate) fn is_spared_in(
        &self,
        gated: &Run,
        flows: &[usize],
        during: Range<f64>,
    ) -> Result<(), String> {
        let plain = self.over_http(Mode::TokenBucket);
        flows.iter().try_for_each(|&flow| {
            let [gated, plain] = [gated, &plain].map(|run| run.figures(flow, during.clone()));
            unharmed(gated, plain).map_err(|harm| format!("flow {flow}: {harm}"))
        })
    }

    fn plan(&self) -> Vec<Planned> {
        let mut calls = Vec::new();
        for (flow, Flow { starts, .. }) in self.flows.iter().enumerate() {
            calls.extend(starts.iter().enumerate().map(|(number, &start)| Planned {
                flow,
                number,
                start,
            }));
        }
        calls.sort_by(|a, b| a.start.total_cmp(&b.start));
        calls
    }

    fn options(&self, call: Planned) -> CallOptions {
        CallOptions {
            seed: Some(call.seed()),
            ..self.flows[call.flow].options
        }
    }
}

/// The yardstick has no gate, whatever gate the settings tune.
fn in_mode(settings: &Settings, mode: Mode) -> Settings {
    let settings = settings.clone().mode(mode);
    match mode {
        Mode::TokenBucket => settings.gate(Gate::none()),
        _ => settings,
    }
}
