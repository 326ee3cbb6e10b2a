//! Plays each lane's sorted records through a recorder, now that its frame is known.

use std::io;
use std::time::Duration;

use stormbreak_scenario::NamedMode;

use super::context::{Context, LaneLog};
use super::sorter::Sorter;
use super::traffic::{Stage, micros_since};
use crate::event::Sink;
use crate::line::Run;
use crate::results::Results;
use crate::summary::{Engine, ModeSummary, Summary};
use crate::{Disturbance, Frame, Measured, Recorder};

/// The name of a run that no scenario describes.
const UNNAMED: &str = "log";
/// The agents' counts of attempts may differ by this share, for those in flight at either end.
const COUNT_TOLERANCE: f64 = 0.05;

/// A lane that will be in the report.
struct Lane<'a> {
    number: u8,
    log: &'a LaneLog,
    origin: i64,
    frame: Frame,
    /// Each client's place in `frame.clients`, by its number within the lane.
    places: Vec<u32>,
}

pub(super) fn replay(context: &Context, records: Sorter) -> io::Result<Results> {
    let lanes: Vec<Lane> = ((0..).zip(&context.lanes))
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
            record.play(&lane.stage(), recorder);
        }
    })?;
    let rest = current.into_iter().chain(waiting);
    measured.extend(rest.map(|(lane, recorder)| (lane, lane.finish(recorder))));

    let runs = lanes.iter().filter_map(|lane| lane.log.run.as_ref());
    let run = (runs.min_by_key(|(at, run)| (at, &run.lane))).map(|(_, run)| run);
    measured.sort_by_cached_key(|(lane, _)| rank(&lane.log.name, run));
    let frame = measured.first().map(|(lane, _)| lane.frame.clone());
    let mut warnings: Vec<String> = context.notes.iter().cloned().collect();
    warnings.extend(
        (measured.iter()).flat_map(|(lane, measured)| lane.warnings(&measured.summary, run)),
    );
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
            _ => (first, log.last_call.unwrap_or(last), last),
        };
        let since_origin = |at| Duration::from_micros(micros_since(origin, at));
        let disturbances = (context.disturbances.iter())
            .filter(|((window, _), _)| window.lane.is_none_or(|lane| lane == number))
            .filter(|((window, _), _)| window.from <= horizon)
            .map(|((window, _), &kind)| {
                let ended = || {
                    context
                        .disturbance_ends
                        .range(window.from.saturating_add(1)..)
                        .next()
                };
                let to = window.to.or_else(|| ended().copied()).unwrap_or(i64::MAX);
                let (from, to) = (since_origin(window.from), since_origin(to));
                Disturbance {
                    from,
                    to,
                    kind,
                    service: None,
                }
            })
            .filter(|disturbance| disturbance.from < disturbance.to);

        let listed = log.run.as_ref().map_or(&[][..], |(_, run)| &run.clients);
        let mut clients: Vec<_> = log.clients.0.iter().collect();
        clients.sort_by_cached_key(|(name, _)| {
            (listed.iter().position(|listed| listed == *name)).unwrap_or(usize::MAX)
        });
        let mut places = vec![0; clients.len()];
        for (place, (_, number)) in (0..).zip(&clients) {
            places[**number as usize] = place;
        }
        let frame = Frame {
            duration: since_origin(load_end),
            disturbances: disturbances.collect(),
            clients: clients.into_iter().map(|(name, _)| name.clone()).collect(),
            outline: Default::default(),
        };
        Self {
            number,
            log,
            origin,
            frame,
            places,
        }
    }

    fn stage(&self) -> Stage<'_> {
        Stage {
            origin: self.origin,
            clients: &self.places,
            has_requests: self.log.requests > 0,
            has_attempts: self.log.attempts > 0,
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
        let latest = self.log.policies.as_ref().map(|[_, (_, policy)]| policy);
        summary.policy = latest.filter(|policy| policy.is_object()).cloned();
        if self.log.requests == 0 && self.log.traffic.is_some() {
            // Sent attempts stood in for arrivals, which will do for a picture but not for a figure.
            summary.peak_rps = None;
            summary.peak_retries_100ms = None;
            summary.peak_queue_depth = None;
        }
        measured
    }

    fn warnings(&self, summary: &ModeSummary, reported: Option<&Run>) -> Vec<String> {
        let LaneLog {
            name,
            requests,
            local_calls,
            ..
        } = self.log;
        let mut warnings = Vec::new();
        if let (Some((first, run)), Some(reported)) = (&self.log.run, reported)
            && (self.log.last_run != Some(*first) || run.scenario != reported.scenario)
        {
            warnings.push(format!(
                "{name}: these logs hold more than one run, and are measured as if they were one."
            ));
        }
        if let (Some([(_, first), (changed, last)]), Some((began, _))) =
            (&self.log.policies, self.log.traffic)
            && first != last
            && *changed > began
        {
            warnings.push(format!(
                "{name}: its settings changed on the way; the last are given."
            ));
        }
        if *local_calls > 0 {
            let calls = if *local_calls == 1 { "call" } else { "calls" };
            warnings.push(format!(
                "{name}: the figures leave out {local_calls} {calls} that agent_a could not see \
                 through, being short of sockets or about to stop."
            ));
        }
        if let Some(attempts) = summary.attempts
            && *requests > 0
            && (attempts - *requests as f64).abs() > (attempts * COUNT_TOLERANCE).max(10.0)
        {
            warnings.push(format!(
                "{name}: agent_a's calls made {attempts} attempts, but agent_b logged {requests} \
                 requests. Some did not get through, or a log is incomplete."
            ));
        }
        warnings
    }
}
