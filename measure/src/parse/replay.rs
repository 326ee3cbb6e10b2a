//! Plays each lane's sorted records through a recorder, now that its frame is known.

use std::io;
use std::time::Duration;

use stormbreak_scenario::NamedMode;

use super::context::{Context, LaneLog};
use super::coverage::Coverage;
use super::graph::Graph;
use super::sorter::Sorter;
use super::traffic::{Lead, micros_since};
use super::warnings;
use crate::event::Sink;
use crate::line::Run;
use crate::results::Results;
use crate::summary::{Engine, Summary};
use crate::{Disturbance, Frame, Measured, Recorder};

/// The name of a run that no scenario describes.
const UNNAMED: &str = "log";

/// A lane that will be in the report.
struct Lane<'a> {
    number: u8,
    log: &'a LaneLog,
    origin: i64,
    frame: Frame,
    graph: Graph,
    coverage: Coverage,
    /// By each hop's number within the lane.
    leads: Vec<Lead>,
}

pub(super) fn replay(context: &Context, records: Sorter) -> io::Result<Results> {
    let lanes: Vec<Lane> = ((0..=u8::MAX).zip(&context.lanes))
        .filter(|(_, log)| log.traffic.is_some() || log.run.is_some())
        .map(|(number, log)| Lane::new(context, number, log))
        .collect();

    // Records come lane by lane, so only one recorder need be in memory.
    let mut measured = Vec::new();
    let mut waiting = lanes.iter().map(|lane| (lane, Recorder::new(&lane.frame)));
    let mut current = waiting.next();
    records.drain(|record| {
        while let Some((lane, recorder)) = current.take_if(|(lane, _)| lane.number != record.lane) {
            measured.push((lane, lane.finish(recorder)));
            current = waiting.next();
        }
        if let Some((lane, recorder)) = &mut current {
            record.play(lane.origin, lane.leads[usize::from(record.hop)], recorder);
        }
    })?;
    let rest = current.into_iter().chain(waiting);
    measured.extend(rest.map(|(lane, recorder)| (lane, lane.finish(recorder))));

    let runs = lanes.iter().filter_map(|lane| lane.log.run.as_ref());
    let run = (runs.min_by_key(|(at, run)| (at, &run.lane))).map(|(_, run)| run);
    measured.sort_by_cached_key(|(lane, _)| rank(&lane.log.name, run));
    let frame = measured.first().map(|(lane, _)| lane.frame.clone());
    let mut warnings: Vec<String> = context.notes.iter().cloned().collect();
    for (lane, Measured { summary, .. }) in &measured {
        let Lane {
            log,
            graph,
            coverage,
            ..
        } = lane;
        let of_lane = warnings::of_run(log, graph, run)
            .into_iter()
            .chain(warnings::of_traffic(graph, coverage, summary));
        warnings.extend(of_lane.map(|warning| format!("{}: {warning}", log.name)));
    }
    let (modes, series) = (measured.into_iter())
        .map(|(_, Measured { summary, series })| (summary, series))
        .unzip();
    let name = run.map_or(UNNAMED, |run| &run.scenario);
    Ok(Results {
        summary: Summary::new(name, Engine::Log, run.map(|run| run.seed), modes),
        about: run.and_then(|run| run.about.clone()),
        frame: frame.unwrap_or_default(),
        series,
        warnings,
    })
}

/// Lanes stand in their run's order, or else in that of the registry of modes, or else by name.
fn rank(name: &str, run: Option<&Run>) -> (usize, usize, String) {
    let in_run = run.and_then(|run| run.lanes.iter().position(|lane| lane == name));
    let in_registry = NamedMode::all().position(|mode| mode.to_string() == name);
    let last = usize::MAX;
    (
        in_run.unwrap_or(last),
        in_registry.unwrap_or(last),
        name.to_owned(),
    )
}

impl<'a> Lane<'a> {
    fn new(context: &Context, number: u8, log: &'a LaneLog) -> Self {
        let traffic = log.hops.traffic();
        let graph = Graph::of(context, log, &traffic);
        let coverage = Coverage::of(&graph, &traffic);
        // Lanes outside a scenario's run share one clock, which starts with their first traffic.
        let free = context.lanes.iter().filter(|lane| lane.run.is_none());
        let (first, last) = (free.filter_map(|lane| lane.traffic))
            .reduce(|(first, last), (from, to)| (first.min(from), last.max(to)))
            .unwrap_or_default();
        let (origin, load_end, horizon) = match (&log.run, log.last_run) {
            (Some((at, run)), Some(last_run)) => (
                *at,
                last_run.saturating_add_unsigned(run.duration_us),
                i64::MAX,
            ),
            _ => (first, coverage.of_clients().last_call.unwrap_or(last), last),
        };
        let since_origin = |at| Duration::from_micros(micros_since(origin, at));
        let disturbances = (context.disturbances.iter())
            .filter(|((window, _), _)| window.lane.is_none_or(|lane| lane == number))
            .filter(|((window, _), _)| window.from <= horizon)
            .filter(|((window, _), _)| window.service.is_none() || graph.names_hops)
            .map(|((window, _), &kind)| Disturbance {
                from: since_origin(window.from),
                to: since_origin(context.end_of(window).unwrap_or(i64::MAX)),
                kind,
                service: window.service.clone(),
            })
            .filter(|disturbance| disturbance.from < disturbance.to);
        let frame = Frame {
            duration: since_origin(load_end),
            disturbances: disturbances.collect(),
            clients: graph.clients.clone(),
            outline: graph.outline.clone(),
        };
        Self {
            number,
            log,
            origin,
            frame,
            leads: coverage.leads(&graph),
            graph,
            coverage,
        }
    }

    fn finish(&self, mut recorder: Recorder) -> Measured {
        let budgets = &self.log.budgets;
        if budgets
            .values()
            .zip(budgets.values().skip(1))
            .any(|(before, after)| before != after)
        {
            for (&at, &budget) in budgets {
                recorder.budget_set(micros_since(self.origin, at).saturating_mul(1_000), budget);
            }
        }
        let mut measured = recorder.finish(&self.log.name);
        let summary = &mut measured.summary;
        self.coverage.keep_known(&self.graph, summary);
        // Outside a scenario's run, calls are also lost whenever an agent is stopped.
        let lost_calls =
            warnings::of_local_calls(self.log, &self.graph).filter(|_| self.log.run.is_some());
        for why in self.log.spoilers.iter().cloned().chain(lost_calls) {
            summary.spoil(why);
        }
        let latest = self.log.policies.as_ref().map(|[_, (_, policy)]| policy);
        summary.policy = latest.filter(|policy| policy.is_object()).cloned();
        measured
    }
}
