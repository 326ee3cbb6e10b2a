//! What the logs say about their lanes, gathered so that the order of lines makes no difference.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use stormbreak_scenario::bounds::CLIENTS;

use super::decode::Line;
use super::error::{DISTURBANCES, LANES, NAME_BYTES};
use super::traffic::Record;
use crate::line::{CallOutcome, Disturbance, Run, Timestamp};
use crate::{BUDGET_CHANGES, DisturbanceKind, Knobs};

/// Notes beyond this many are left to the log itself.
const NOTES: usize = 20;
const INNER_HOPS: &str =
    "The figures are of the clients' own calls, and leave out hops between services.";

/// All times here are microseconds since the Unix epoch.
#[derive(Debug, Default)]
pub(super) struct Context {
    /// In the order met. A record's `lane` indexes this.
    pub(super) lanes: Vec<LaneLog>,
    lane_numbers: Names,
    /// Keyed so that the copies in the two agents' logs count once.
    pub(super) disturbances: BTreeMap<(Window, String), DisturbanceKind>,
    pub(super) disturbance_ends: BTreeSet<i64>,
    pub(super) notes: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Window {
    pub(super) from: i64,
    pub(super) to: Option<i64>,
    /// Every lane, if none.
    pub(super) lane: Option<u8>,
}

#[derive(Debug, Default)]
pub(super) struct LaneLog {
    pub(super) name: String,
    pub(super) clients: Names,
    /// The earliest `run` line, and when the last of them was.
    pub(super) run: Option<(i64, Run)>,
    pub(super) last_run: Option<i64>,
    /// The earliest and the latest settings.
    pub(super) policies: Option<[(i64, Value); 2]>,
    /// Each budget that a controller could have set, by the time from which it held.
    pub(super) budgets: BTreeMap<i64, Knobs>,
    /// The earliest and the latest start of anything.
    pub(super) traffic: Option<(i64, i64)>,
    pub(super) last_call: Option<i64>,
    pub(super) requests: u64,
    pub(super) attempts: u64,
    /// Calls that agent_a itself could not see through.
    pub(super) local_calls: u64,
}

/// Numbers names in the order met.
#[derive(Debug, Default)]
pub(super) struct Names(pub(super) BTreeMap<String, u32>);

impl Names {
    fn number(&mut self, name: &str, what: &str, most: usize) -> Result<u32, String> {
        if let Some(&number) = self.0.get(name) {
            return Ok(number);
        }
        if name.len() > NAME_BYTES {
            return Err(format!(
                "a {what}'s name is over the limit of {NAME_BYTES} bytes"
            ));
        }
        if self.0.len() >= most {
            return Err(format!("this is one {what} more than the limit of {most}"));
        }
        let number = self.0.len() as u32;
        self.0.insert(name.to_owned(), number);
        Ok(number)
    }
}

impl Context {
    /// Takes a line in, and gives its record if it is traffic. The error names a limit.
    pub(super) fn take(&mut self, at: Timestamp, line: Line<'_>) -> Result<Option<Record>, String> {
        let (number, mut record) = match line {
            Line::Request(request) => {
                let (number, lane) = self.lane(&request.lane)?;
                lane.requests += 1;
                (number, Record::request(at, &request))
            }
            Line::Attempt(attempt) => {
                let (number, lane) = self.lane(&attempt.lane)?;
                lane.attempts += 1;
                (
                    number,
                    Record::attempt(at, &attempt, lane.client(&attempt.client)?),
                )
            }
            Line::Wait(wait) => (self.lane(&wait.lane)?.0, Record::wait(at, &wait)),
            Line::Call(call) => {
                let (number, lane) = self.lane(&call.lane)?;
                if call.outcome == CallOutcome::Local {
                    lane.local_calls += 1;
                    return Ok(None);
                }
                lane.last_call = lane.last_call.max(Some(call.start.as_micros()));
                (number, Record::call(at, &call, lane.client(&call.client)?))
            }
            other => return self.take_setting(at.as_micros(), other).map(|()| None),
        };
        record.lane = number;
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
                    lane.client(client)?;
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
                };
                for kind in kinds(&disturbance) {
                    self.disturbances
                        .insert((window, format!("{kind:?}")), kind);
                }
            }
            Line::DisturbanceEnd => drop(self.disturbance_ends.insert(at)),
            Line::Note(note) => drop(self.notes.insert(note.message)),
            Line::OnHop => drop(self.notes.insert(INNER_HOPS.to_owned())),
            _ => {}
        }
        if self.notes.len() > NOTES {
            self.notes.pop_last();
        }
        if self.disturbances.len().max(self.disturbance_ends.len()) > DISTURBANCES {
            return Err(format!(
                "this is one disturbance more than the limit of {DISTURBANCES}"
            ));
        }
        Ok(())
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

    fn client(&mut self, name: &str) -> Result<u32, String> {
        self.clients.number(name, "client", CLIENTS)
    }
}

/// One line can both fail requests and slow them. It is a disturbance even if it says neither.
fn kinds(line: &Disturbance) -> Vec<DisturbanceKind> {
    let failures = line.failure_rate.filter(|&share| share > 0.0);
    let slowdown = line.slowdown.filter(|&times| times != 1.0);
    let mut kinds: Vec<_> = (failures.map(DisturbanceKind::Failures).into_iter())
        .chain(slowdown.map(DisturbanceKind::Slowdown))
        .chain(line.times.map(DisturbanceKind::Spike))
        .collect();
    if kinds.is_empty() {
        kinds.push(DisturbanceKind::Failures(0.0));
    }
    kinds
}
