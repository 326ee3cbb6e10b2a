//! What the logs say about their lanes, gathered so that the order of lines makes no difference.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use stormbreak_scenario::bounds::SERVICES;

use super::decode::Line;
use super::error::{DISTURBANCES, LANES, one_too_many};
use super::hops::HopLog;
use super::names::Names;
use super::outline::OutlineLog;
use super::traffic::Record;
use crate::line::{CallOutcome, Disturbance, Ends, Run, Timestamp};
use crate::{BUDGET_CHANGES, DisturbanceKind, Knobs};

/// Notes beyond this many are left to the log itself.
const NOTES: usize = 20;

/// All times here are microseconds since the Unix epoch.
#[derive(Debug, Default)]
pub(super) struct Context {
    /// In the order met. A record's `lane` indexes this.
    pub(super) lanes: Vec<LaneLog>,
    lane_numbers: Names,
    /// Keyed so that the copies in the two agents' logs count once.
    pub(super) disturbances: BTreeMap<(Window, String), DisturbanceKind>,
    /// Each with its service, as in a window.
    disturbance_ends: BTreeSet<(Option<String>, i64)>,
    /// The services that those name.
    pub(super) struck: Names,
    /// Of every lane that has none of its own.
    pub(super) outline: OutlineLog,
    pub(super) notes: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Window {
    pub(super) from: i64,
    to: Option<i64>,
    /// Every lane, if none.
    pub(super) lane: Option<u8>,
    pub(super) service: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct LaneLog {
    pub(super) name: String,
    pub(super) hops: HopLog,
    pub(super) outline: OutlineLog,
    /// The earliest `run` line, and when the last of them was.
    pub(super) run: Option<(i64, Run)>,
    pub(super) last_run: Option<i64>,
    /// The earliest and the latest settings.
    pub(super) policies: Option<[(i64, Value); 2]>,
    /// Each budget that a controller could have set, by the time from which it held.
    pub(super) budgets: BTreeMap<i64, Knobs>,
    /// The earliest and the latest start of anything.
    pub(super) traffic: Option<(i64, i64)>,
    /// Calls that their caller itself could not see through.
    pub(super) local_calls: u64,
    /// Why its figures are not sound.
    pub(super) spoilers: BTreeSet<String>,
}

impl Context {
    /// Takes a line in, and gives its record if it is traffic. The error names a limit.
    pub(super) fn take(
        &mut self,
        at: Timestamp,
        hop: Option<&Ends<'_>>,
        line: Line<'_>,
    ) -> Result<Option<Record>, String> {
        let (number, hop, mut record) = match line {
            Line::Request(request) => {
                let (number, lane) = self.lane(&request.lane)?;
                let (hop, tally) = lane.hops.of_line(hop, None)?;
                tally.requests += 1;
                (number, hop, Record::request(at, &request))
            }
            Line::Attempt(attempt) => {
                let (number, lane) = self.lane(&attempt.lane)?;
                let (hop, tally) = lane.hops.of_line(hop, Some(&attempt.client))?;
                tally.attempts += 1;
                (number, hop, Record::attempt(at, &attempt))
            }
            Line::Wait(wait) => {
                let (number, lane) = self.lane(&wait.lane)?;
                (
                    number,
                    lane.hops.of_line(hop, None)?.0,
                    Record::wait(at, &wait),
                )
            }
            Line::Call(call) => {
                let (number, lane) = self.lane(&call.lane)?;
                if call.outcome == CallOutcome::Local {
                    lane.local_calls += 1;
                    return Ok(None);
                }
                let (hop, tally) = lane.hops.of_line(hop, Some(&call.client))?;
                tally.calls += 1;
                tally.attempts_of_calls += u64::from(call.attempts);
                tally.last_call = tally.last_call.max(Some(call.start.as_micros()));
                (number, hop, Record::call(at, &call))
            }
            other => return self.take_setting(at.as_micros(), other).map(|()| None),
        };
        (record.lane, record.hop) = (number, hop);
        let start = record.start;
        let (first, last) = self.lanes[usize::from(number)]
            .traffic
            .get_or_insert((start, start));
        (*first, *last) = (start.min(*first), start.max(*last));
        Ok(Some(record))
    }

    fn take_setting(&mut self, at: i64, line: Line<'_>) -> Result<(), String> {
        match line {
            Line::Run(run) => {
                let (_, lane) = self.lane(&run.lane)?;
                for client in &run.clients {
                    lane.hops.client(client)?;
                }
                lane.last_run = lane.last_run.max(Some(at));
                if lane.run.as_ref().is_none_or(|(first, _)| at < *first) {
                    lane.run = Some((at, run));
                }
            }
            Line::Budget(line) => self
                .lane(&line.lane)?
                .1
                .budget(at, &line.decision["budget"]),
            Line::Policy(line) => {
                let (_, lane) = self.lane(&line.lane)?;
                lane.budget(at, &line.policy["budget"]);
                let policies = &mut lane.policies;
                let dated = (at, line.policy);
                match policies {
                    Some([first, _]) if at < first.0 => *first = dated,
                    Some([_, last]) if at > last.0 => *last = dated,
                    Some(_) => {}
                    None => *policies = Some([dated.clone(), dated]),
                }
            }
            Line::Disturbance(disturbance) => {
                let lane = disturbance.lane.as_ref().map(|name| self.lane(name));
                let window = Window {
                    from: at,
                    to: disturbance.to.map(Timestamp::as_micros),
                    lane: lane.transpose()?.map(|(number, _)| number),
                    service: self.struck(disturbance.service.clone())?,
                };
                for kind in kinds(&disturbance) {
                    self.disturbances
                        .insert((window.clone(), format!("{kind:?}")), kind);
                }
            }
            Line::DisturbanceEnd(end) => {
                let service = self.struck(end.service)?;
                self.disturbance_ends.insert((service, at));
            }
            Line::Service(line) => self.outline(line.lane.as_deref())?.service(at, line)?,
            Line::Hop(line) => self.outline(line.lane.as_deref())?.hop(at, *line)?,
            Line::Note(note) => {
                if let Some(name) = note.spoiled_lane() {
                    let why = note.message.strip_prefix(&format!("{name}: "));
                    let spoilers = &mut self.lane(name)?.1.spoilers;
                    spoilers.insert(why.unwrap_or(&note.message).to_owned());
                    if spoilers.len() > NOTES {
                        spoilers.pop_last();
                    }
                }
                self.notes.insert(note.message);
            }
            _ => {}
        }
        if self.notes.len() > NOTES {
            self.notes.pop_last();
        }
        if self.disturbances.len().max(self.disturbance_ends.len()) > DISTURBANCES {
            return Err(one_too_many("disturbance", DISTURBANCES));
        }
        Ok(())
    }

    /// When a disturbance ends, if it does.
    pub(super) fn end_of(&self, window: &Window) -> Option<i64> {
        let at = |at| (window.service.clone(), at);
        let later = at(window.from.saturating_add(1))..=at(i64::MAX);
        (window.to).or_else(|| Some(self.disturbance_ends.range(later).next()?.1))
    }

    fn struck(&mut self, service: Option<String>) -> Result<Option<String>, String> {
        if let Some(name) = &service {
            self.struck.number(name, "service", SERVICES)?;
        }
        Ok(service)
    }

    fn outline(&mut self, lane: Option<&str>) -> Result<&mut OutlineLog, String> {
        match lane {
            Some(name) => Ok(&mut self.lane(name)?.1.outline),
            None => Ok(&mut self.outline),
        }
    }

    fn lane(&mut self, name: &str) -> Result<(u8, &mut LaneLog), String> {
        let number = self.lane_numbers.number(name, "lane", LANES)? as usize;
        if number == self.lanes.len() {
            self.lanes.push(LaneLog {
                name: name.to_owned(),
                ..LaneLog::default()
            });
        }
        Ok((number as u8, &mut self.lanes[number]))
    }
}

impl LaneLog {
    fn budget(&mut self, at: i64, budget: &Value) {
        self.budgets
            .extend(Knobs::deserialize(budget).map(|knobs| (at, knobs)));
        if self.budgets.len() > BUDGET_CHANGES {
            self.budgets.pop_last();
        }
    }
}

/// One line can do several things, such as fail requests and slow them. It is a disturbance even
/// if it says none.
fn kinds(line: &Disturbance) -> Vec<DisturbanceKind> {
    let failures = line.failure_rate.filter(|&share| share > 0.0);
    let slowdown = line.slowdown.filter(|&times| times != 1.0);
    let mut kinds: Vec<_> = (failures.map(DisturbanceKind::Failures).into_iter())
        .chain(slowdown.map(DisturbanceKind::Slowdown))
        .chain(line.workers.map(DisturbanceKind::Workers))
        .chain((line.delay_us).map(|delay| DisturbanceKind::Delay(Duration::from_micros(delay))))
        .chain(line.times.map(DisturbanceKind::Spike))
        .collect();
    if kinds.is_empty() {
        kinds.push(DisturbanceKind::Failures(0.0));
    }
    kinds
}
