//! Sets a model beside no budget, static budgets and a simple rule, all on the same runs.

mod suite;
mod text;

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use stormbreak_dirb::{ActionSpace, MINIMUMS, Model, PERCENTS, Windows};
use stormbreak_measure::Knobs;
use stormbreak_measure::results::Results;
use stormbreak_measure::statistics::{mean, standard_error};
use stormbreak_measure::summary::{Engine, ModeSummary, Summary};
use stormbreak_measure::{Frame, Recorder, Series};
use stormbreak_report::budget_figure;
use stormbreak_report::folder::{Folder, file_name};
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
    name: String,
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
    #[serde(skip)]
    about: String,
    #[serde(skip)]
    frame: Frame,
    /// One for each of `modes`.
    #[serde(skip)]
    runs: Vec<Runs>,
}

/// What is kept of a contender's runs of one scenario, beside their merged summary.
#[derive(Debug)]
struct Runs {
    success_by_seed: Vec<f64>,
    /// The first seed's series, if it is to be drawn.
    series: Option<Series>,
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
    contenders.push((MODEL, Contender::Model(Arc::clone(model))));

    let run_scenario = |scenario: &Scenario| {
        let results = contenders
            .iter()
            .map(|(name, contender)| run_seeds(suite, scenario, name, contender, seeds));
        let (modes, runs) = results.collect::<Result<_>>()?;
        let (about, frame) = (scenario.about.clone(), Frame::of(&scenario.topology()));
        Ok(ScenarioResult {
            scenario: scenario.name.clone(),
            modes,
            about,
            frame,
            runs,
        })
    };
    let scenarios: Vec<ScenarioResult> = suite
        .scenarios
        .par_iter()
        .map(run_scenario)
        .collect::<Result<_>>()?;

    let by_seed = |contender: usize| -> Vec<f64> {
        let over_scenarios = |seed: usize| {
            mean(
                scenarios
                    .iter()
                    .map(|result| result.runs[contender].success_by_seed[seed]),
            )
        };
        (0..seeds.runs() as usize)
            .filter_map(over_scenarios)
            .collect()
    };
    let models = by_seed(contenders.len() - 1);
    let overall = contenders.iter().enumerate().map(|(index, (name, _))| {
        let own = by_seed(index);
        let leads: Vec<f64> = models
            .iter()
            .zip(&own)
            .map(|(model, own)| model - own)
            .collect();
        Overall {
            name: (*name).to_owned(),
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

fn run_seeds(
    suite: &Suite,
    scenario: &Scenario,
    name: &str,
    contender: &Contender,
    seeds: &FreshSeeds,
) -> Result<(ModeSummary, Runs)> {
    let space = match contender {
        Contender::Model(model) => model.space(),
        _ => ActionSpace::Istio,
    };
    let start = suite.closed.then(|| space.closed());
    let run = |seed: u64| {
        let (_, recorder) = contender.play(
            scenario,
            seed,
            start,
            Recorder::new(&Frame::of(&scenario.topology())),
        )?;
        let measured = recorder.finish(name);
        let drawn = (suite.itemised && seed == seeds.first()).then_some(measured.series);
        Ok((measured.summary, drawn))
    };
    let (summaries, drawn): (Vec<ModeSummary>, Vec<_>) = seeds
        .iter()
        .into_par_iter()
        .map(run)
        .collect::<Result<_>>()?;
    let success_by_seed = summaries
        .iter()
        .map(|summary| summary.success_rate.unwrap_or(0.0))
        .collect();
    let runs = Runs {
        success_by_seed,
        series: drawn.into_iter().flatten().next(),
    };
    Ok((ModeSummary::merge(&summaries), runs))
}

impl Evaluation {
    /// Stages `eval.json`, and a picture of the model's actions in each scenario.
    pub fn write(&self, folder: &mut Folder) -> Result<()> {
        folder.write("eval.json", serde_json::to_string_pretty(self)? + "\n")?;
        let itemised = self.suites.iter().filter(|suite| suite.itemised);
        for result in itemised.flat_map(|suite| &suite.scenarios) {
            let drawn = result
                .modes
                .iter()
                .zip(&result.runs)
                .filter(|(mode, _)| [STATIC, MODEL].contains(&&*mode.name));
            let (modes, series) = drawn
                .filter_map(|(mode, runs)| Some((mode.clone(), runs.series.clone()?)))
                .rev()
                .unzip();
            let results = Results {
                summary: Summary::new(&result.scenario, Engine::Sim, Some(self.seed), modes),
                about: Some(result.about.clone()),
                frame: result.frame.clone(),
                series,
                warnings: Vec::new(),
            };
            if let Some(figure) = budget_figure(&results) {
                folder.write(
                    &format!("actions-{}.png", file_name(&result.scenario)),
                    figure.png()?,
                )?;
            }
        }
        Ok(())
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
            let model = Contender::Model(Model::shipped());
            let (here, _) = run_seeds(&suite, &scenario, "dirb", &model, &seeds).unwrap();
            let there = stormbreak_sim::run(&scenario.lane("dirb").unwrap(), 7).unwrap();
            assert_eq!(
                here,
                ModeSummary {
                    policy: None,
                    ..there.summary
                },
                "{name}"
            );
        }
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
        let [_, closed, _, model] = &result.scenarios[0].modes[..] else {
            panic!("expected four contenders: {:?}", result.overall);
        };
        assert_eq!(closed.amplification, Some(1.0));
        assert!(model.success_rate.unwrap() > closed.success_rate.unwrap() + 0.1);
    }
}
