//! The ways of setting a budget that are compared.

use std::sync::Arc;

use anyhow::Result;
use stormbreak::Budget;
use stormbreak_dirb::{Controller, Counts, Feature, Features, Model, ProxyWindow, Windows};
use stormbreak_measure::Knobs;
use stormbreak_measure::event::{Event, Sink};
use stormbreak_measure::statistics::ratio;
use stormbreak_scenario::Scenario;

use crate::episode::{Episode, Step};

/// The share of attempts timing out above which the rule takes the backend to be overloaded.
const OVERLOADED: f32 = 0.2;

/// What decides a run's budget.
#[derive(Debug, Clone)]
pub(crate) enum Contender {
    /// Every retry is allowed.
    NoBudget,
    /// What the scenario's mode `istio-budget` has, for the whole run.
    ScenarioBudget,
    /// One setting for the whole run.
    Static(Knobs),
    /// [`rule`], on the features that a model would get.
    Rule(Windows),
    Model(Arc<Model>),
    /// The same, on only what Envoy's stats would show, with latency a decision old.
    ModelOnEnvoy(Arc<Model>),
}

/// No retries while attempts time out, and a generous fixed number otherwise.
fn rule(features: &Features) -> Knobs {
    let overloaded = features[Feature::TimedOut] > OVERLOADED;
    Knobs::istio(0.0, if overloaded { 0 } else { 8 })
}

impl Contender {
    /// Runs `scenario` to its end. `start` replaces the first budget, unless there is none.
    pub(crate) fn play<S: Sink>(
        &self,
        scenario: &Scenario,
        seed: u64,
        start: Option<Knobs>,
        sink: S,
    ) -> Result<(Vec<Step>, S)> {
        let from = |usual: Knobs| Some(start.unwrap_or(usual).budget());
        let (budget, windows) = match self {
            Self::NoBudget => (Some(Budget::none()), Windows::default()),
            Self::ScenarioBudget => (start.map(Knobs::budget), Windows::default()),
            Self::Static(knobs) => (from(*knobs), Windows::default()),
            Self::Rule(windows) => (from(Knobs::ISTIO_DEFAULT), *windows),
            Self::Model(model) | Self::ModelOnEnvoy(model) => {
                (from(model.space().start()), model.windows())
            }
        };
        let mut controller = match self {
            Self::Model(model) | Self::ModelOnEnvoy(model) => {
                Some(Controller::new(Arc::clone(model)))
            }
            _ => None,
        };
        let mut episode = Episode::new(scenario, seed, budget, windows, sink)?;
        let (mut steps, mut proxy, mut flushed) = (Vec::new(), ProxyWindow::default(), None);
        while !episode.is_over() {
            let (step, mut telemetry) = episode.advance()?;
            if let (Self::ModelOnEnvoy(_), Some(Knobs::Istio { percent, minimum })) =
                (self, step.budget)
            {
                let counts = Counts {
                    in_flight: episode.in_flight(),
                    tail_latency: flushed.replace(telemetry.tail_latency(&step.tally)),
                    ..step.tally.counts()
                };
                telemetry = proxy.add(windows.decision(), counts, (percent, minimum));
            }
            if let Some(controller) = &mut controller {
                episode.set(controller.decide(Some(&telemetry)).budget)?;
            } else if let Self::Rule(_) = self {
                episode.set(step.features.as_ref().map_or(Knobs::ISTIO_DEFAULT, rule))?;
            }
            // Calls may drag on for a long time, and what is done for them is not worth keeping.
            if step.until < scenario.duration + windows.decision() {
                steps.push(step);
            }
        }
        Ok((steps, episode.into_sink()))
    }

    /// The share of a run's calls that succeed.
    pub(crate) fn success_rate(&self, scenario: &Scenario, seed: u64) -> Result<f64> {
        let (_, counted) = self.play(scenario, seed, None, Successes::default())?;
        Ok(ratio(counted.succeeded, counted.calls).unwrap_or(0.0))
    }
}

/// Measures success alone, for the many runs in which nothing else is wanted.
#[derive(Debug, Default)]
struct Successes {
    calls: u64,
    succeeded: u64,
}

impl Sink for Successes {
    #[inline]
    fn record(&mut self, event: Event) {
        if let Event::CallEnded { succeeded, .. } = event {
            self.calls += 1;
            self.succeeded += u64::from(succeeded);
        }
    }
}
