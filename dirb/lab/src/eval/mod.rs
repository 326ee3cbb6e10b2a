//! Sets a model beside no budget, static budgets and a simple rule, all on the same runs.

mod suite;
mod text;

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use stormbreak_dirb::{ActionSpace, MINIMUMS, Model, PERCENTS, Windows};
use stormbreak_measure::results::Results;
use stormbreak_measure::statistics::{mean, standard_error};
use stormbreak_measure::summary::{Engine, ModeSummary, Summary};
use stormbreak_measure::{Frame, Knobs, Measured, Recorder};
use stormbreak_report::budget_figure;
use stormbreak_report::chart::Figure;
use stormbreak_report::folder::file_name;
use stormbreak_scenario::Scenario;

pub use self::suite::Suite;
use crate::FreshSeeds;
use crate::contender::Contender;

const VERSION: u32 = 1;
const STATIC: &str = "static";
const MODEL: &str = "model";

/// The figures of an evaluation. Its JSON is `eval.json`, and it displays as tables.
#[derive(Debug, Serialize)]
pub struct Evaluation {
    version: u32,
    seed: u64,
    runs: u64,
    /// The command that trained the model.
    model: String,
    suites: Vec<SuiteResult>,
}

#[derive(Debug, Serialize)]
struct SuiteResult {
    name: &'static str,
    /// All 36, the best first. Empty if the budget starts closed.
    static_settings: Vec<StaticResult>,
    overall: Vec<Overall>,
    scenarios: Vec<ScenarioResult>,
    #[serde(skip)]
    itemised: bool,
}

#[derive(Debug, Serialize)]
struct StaticResult {
    budget: Knobs,
    success_rate: f64,
}

/// One contender over a whole suite, each scenario weighing the same.
#[derive(Debug, Serialize)]
struct Overall {
    name: &'static str,
    success_rate: f64,
    /// The model's success rate less this one's.
    model_lead: f64,
    /// Of the lead, from its values seed by seed.
    standard_error: Option<f64>,
}

#[derive(Debug, Serialize)]
struct ScenarioResult {
    scenario: String,
    modes: Vec<ModeSummary>,
    /// A row for each of `modes`.
    #[serde(skip)]
    success_by_seed: Vec<Vec<f64>>,
    /// The model's actions on the first seed, if the suite is itemised.
    #[serde(skip)]
    picture: Option<Figure>,
}

/// Runs every contender on every scenario and seed.
pub fn evaluate(model: &Arc<Model>, suites: &[Suite], seeds: &FreshSeeds) -> Result<Evaluation> {
    Ok(Evaluation {
        version: VERSION,
        seed: seeds.first(),
        runs: seeds.runs(),
        model: model.command().to_owned(),
        suites: suites
            .iter()
            .map(|suite| evaluate_suite(model, suite, seeds))
            .collect::<Result<_>>()?,
    })
}

fn evaluate_suite(model: &Arc<Model>, suite: &Suite, seeds: &FreshSeeds) -> Result<SuiteResult> {
    let static_settings = if suite.closed {
        Vec::new()
    } else {
        rank_static_settings(suite, seeds)?
    };
    let mut contenders = vec![
        ("no-budget", Contender::NoBudget),
        (STATIC, Contender::ScenarioBudget),
    ];
    contenders.extend(
        static_settings
            .first()
            .map(|best| ("best-static", Contender::Static(best.budget))),
    );
    contenders.push(("rule", Contender::Rule(Windows::default())));
    let of_model = contenders.len();
    contenders.push((MODEL, Contender::Model(Arc::clone(model))));
    if model.space() == ActionSpace::Istio {
        contenders.push(("on-envoy", Contender::ModelOnEnvoy(Arc::clone(model))));
    }

    let scenarios: Vec<ScenarioResult> = (suite.scenarios.par_iter())
        .map(|scenario| evaluate_scenario(suite, scenario, &contenders, seeds))
        .collect::<Result<_>>()?;

    let by_seed = |contender: usize| -> Vec<f64> {
        let rows = || (scenarios.iter()).map(|result| &result.success_by_seed[contender]);
        (0..seeds.runs() as usize)
            .filter_map(|seed| mean(rows().map(|row| row[seed])))
            .collect()
    };
    let models = by_seed(of_model);
    let overall = contenders.iter().enumerate().map(|(index, &(name, _))| {
        let own = by_seed(index);
        let leads: Vec<f64> = models
            .iter()
            .zip(&own)
            .map(|(model, own)| model - own)
            .collect();
        Overall {
            name,
            success_rate: mean(own).unwrap_or(0.0),
            standard_error: standard_error(&leads),
            model_lead: mean(leads).unwrap_or(0.0),
        }
    });
    Ok(SuiteResult {
        name: suite.name,
        static_settings,
        overall: overall.collect(),
        scenarios,
        itemised: suite.itemised,
    })
}

/// They are ranked on the very runs that they are then judged on, which favours the winner.
fn rank_static_settings(suite: &Suite, seeds: &FreshSeeds) -> Result<Vec<StaticResult>> {
    let grid = PERCENTS
        .into_iter()
        .flat_map(|percent| MINIMUMS.map(|minimum| Knobs::istio(percent, minimum)));
    let score = |budget: Knobs| {
        let success = |(scenario, seed)| Contender::Static(budget).success_rate(scenario, seed);
        let rates = seeds.cases(&suite.scenarios).map(success);
        Ok(StaticResult {
            budget,
            success_rate: mean(rates.collect::<Result<Vec<_>>>()?).unwrap_or(0.0),
        })
    };
    let mut ranked: Vec<StaticResult> = grid
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(score)
        .collect::<Result<_>>()?;
    ranked.sort_by(|a, b| b.success_rate.total_cmp(&a.success_rate));
    Ok(ranked)
}

fn evaluate_scenario(
    suite: &Suite,
    scenario: &Scenario,
    contenders: &[(&str, Contender)],
    seeds: &FreshSeeds,
) -> Result<ScenarioResult> {
    let frame = Frame::of(&scenario.topology());
    let (mut modes, mut success_by_seed, mut drawn) = (Vec::new(), Vec::new(), Vec::new());
    for (name, contender) in contenders {
        let start = suite.closed.then(|| match contender {
            Contender::Model(model) => model.space().closed(),
            _ => ActionSpace::Istio.closed(),
        });
        let is_drawn = suite.itemised && [STATIC, MODEL].contains(name);
        let run = |seed: u64| {
            let (_, recorder) = contender.play(scenario, seed, start, Recorder::new(&frame))?;
            let Measured { summary, series } = recorder.finish(name);
            let kept = (is_drawn && seed == seeds.first()).then_some(series);
            Ok((summary, kept))
        };
        let runs = seeds.iter().into_par_iter().map(run);
        let (runs, series): (Vec<_>, Vec<_>) = runs.collect::<Result<_>>()?;
        let merged = ModeSummary::merge(&runs);
        drawn.extend((series.into_iter().flatten()).map(|series| (merged.clone(), series)));
        let success = |run: &ModeSummary| run.success_rate.unwrap_or(0.0);
        success_by_seed.push(runs.iter().map(success).collect());
        modes.push(merged);
    }
    let (drawn, series) = drawn.into_iter().rev().unzip();
    let picture = budget_figure(&Results {
        summary: Summary::new(&scenario.name, Engine::Sim, Some(seeds.first()), drawn),
        about: Some(scenario.about.clone()),
        frame,
        series,
        warnings: Vec::new(),
    });
    Ok(ScenarioResult {
        scenario: scenario.name.clone(),
        modes,
        success_by_seed,
        picture,
    })
}

impl Evaluation {
    /// The model's actions in each scenario, with the name of each picture's file.
    pub fn pictures(&self) -> Vec<(String, Figure)> {
        let named = |result: &ScenarioResult| {
            let file = format!("actions-{}.png", file_name(&result.scenario));
            Some((file, result.picture.clone()?))
        };
        let results = self.suites.iter().flat_map(|suite| &suite.scenarios);
        results.filter_map(named).collect()
    }
}

#[cfg(test)]
mod tests {
    use stormbreak_scenario::builtin;

    use super::*;

    #[test]
    fn the_model_runs_here_exactly_as_the_simulators_mode_dirb_does() {
        let seeds = FreshSeeds::new(7, 1).unwrap();
        for name in ["storm", "neighbour", "fleet"] {
            let scenario = builtin(name).unwrap();
            let suite = Suite::chosen(vec![scenario.clone()]).unwrap();
            let model = [("dirb", Contender::Model(Model::shipped()))];
            let here = evaluate_scenario(&suite, &scenario, &model, &seeds).unwrap();
            let there = stormbreak_sim::run(&scenario.lane("dirb").unwrap(), 7).unwrap();
            let mut there = there.summary;
            there.policy = None;
            there.hops.iter_mut().for_each(|hop| hop.policy = None);
            assert_eq!(here.modes[0], there, "{name}");
        }
    }

    #[test]
    fn a_contender_has_its_own_budget_from_the_first_call() {
        let scenario = builtin("partial").unwrap();
        let summary = |contender: Contender| {
            let recorder = Recorder::new(&Frame::of(&scenario.topology()));
            let (_, recorder) = contender.play(&scenario, 1, None, recorder).unwrap();
            recorder.finish("any").summary
        };
        let closed = summary(Contender::Static(Knobs::istio(0.0, 0)));
        assert_eq!(closed.amplification, Some(1.0));
        let [open, usual] = [Contender::NoBudget, Contender::ScenarioBudget].map(summary);
        assert!(open.amplification > usual.amplification);
    }

    #[test]
    fn a_hop_pinned_to_dirb_in_a_graph_is_steered() {
        // Both modes start from one budget, so only a controller's decisions can part them.
        let [steered_retries, fixed_retries] = ["dirb", "istio-budget"].map(|mode| {
            let pin = [format!("services.payments.calls.0.mode={mode}")];
            let scenario = stormbreak_scenario::load("cascade", &pin).unwrap();
            let lane = scenario.lane("none").unwrap();
            let hops = stormbreak_sim::run(&lane, 1).unwrap().summary.hops;
            [0, 1, 2].map(|hop| hops[hop].attempts.unwrap() - hops[hop].calls.unwrap())
        });
        assert_eq!(steered_retries[..2], [0.0, 0.0]);
        assert!(
            steered_retries[2] < fixed_retries[2] / 2.0,
            "{steered_retries:?} {fixed_retries:?}"
        );
    }

    #[test]
    fn watching_a_run_does_not_change_it() {
        let scenario = builtin("storm").unwrap();
        let (_, watched) = Contender::ScenarioBudget
            .play(&scenario, 3, None, Vec::new())
            .unwrap();
        let lane = scenario.lane("istio-budget").unwrap();
        let mut plain = stormbreak_sim::Simulation::new(&lane, 3, Vec::new()).unwrap();
        plain.run_to_end().unwrap();
        assert!(watched == plain.into_sink());
    }

    #[test]
    fn the_shipped_model_reopens_a_closed_budget() {
        let reopen = Suite::standard()
            .unwrap()
            .into_iter()
            .find(|suite| suite.closed)
            .unwrap();
        let result =
            evaluate_suite(&Model::shipped(), &reopen, &FreshSeeds::new(1, 1).unwrap()).unwrap();
        let [_, closed, _, model, _] = &result.scenarios[0].modes[..] else {
            panic!("expected five contenders: {:?}", result.overall);
        };
        assert_eq!(closed.amplification, Some(1.0));
        assert!(model.success_rate.unwrap() > closed.success_rate.unwrap() + 0.1);
    }
}
