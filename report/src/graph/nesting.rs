//! Timeouts that do not nest: a call that may outlast the attempt that waits for it.

use std::collections::HashMap;
use std::time::Duration;

use stormbreak_measure::{HopOutline, Outline};

use super::lane::Lane;
use super::sentences::under;
use crate::text::{arrow, counted, exactly};

/// More than these would be a wall of text, and they tend to have one cause.
const MOST_NAMED: usize = 3;

/// An inner hop that may run for longer than an outer one waits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Overrun<'a> {
    caller: &'a str,
    service: &'a str,
    callee: &'a str,
    wait: Duration,
    deadline: Option<Duration>,
    /// Only where there is no deadline.
    attempt_timeout: Option<Duration>,
}

/// A line for each of the worst, and one that counts the rest.
pub(crate) fn loose_timeouts(lanes: &[Lane]) -> Vec<String> {
    let (mut found, mut places) = (Vec::<(Overrun, Vec<&str>)>::new(), HashMap::new());
    for lane in lanes {
        for overrun in overruns(lane.outline) {
            let place = *places.entry(overrun).or_insert(found.len());
            if place == found.len() {
                found.push((overrun, Vec::new()));
            }
            let modes = &mut found[place].1;
            if modes.last() != Some(&&*lane.mode.name) {
                modes.push(&lane.mode.name);
            }
        }
    }
    found.sort_by(|a, b| b.0.excess().total_cmp(&a.0.excess()));
    let line = |(overrun, modes): &(Overrun, Vec<&str>)| match modes.len() == lanes.len() {
        true => overrun.sentence(""),
        false => overrun.sentence(&format!(" {}", under(modes, lanes))),
    };
    let mut lines: Vec<String> = found.iter().take(MOST_NAMED).map(line).collect();
    if found.len() > MOST_NAMED {
        let rest = counted((found.len() - MOST_NAMED) as u64, "more case");
        lines.push(format!("And {rest}, none worse than these."));
    }
    lines
}

/// Each inner hop is held against the least patient of the hops that wait for it.
fn overruns(outline: &Outline) -> impl Iterator<Item = Overrun<'_>> {
    let mut hastiest: Vec<Option<(Duration, &str)>> = vec![None; outline.services.len()];
    for hop in &outline.hops {
        let waits = hop.attempt_timeout.into_iter().chain(hop.deadline);
        let waits = waits.map(|wait| (wait, &*hop.from));
        hastiest[hop.to] = waits.chain(hastiest[hop.to]).min();
    }
    outline.hops.iter().filter_map(move |hop: &HopOutline| {
        let (wait, caller) = hastiest[hop.caller?]?;
        let overrun = Overrun {
            caller,
            service: &hop.from,
            callee: &outline.services[hop.to].name,
            wait,
            deadline: hop.deadline,
            attempt_timeout: hop.attempt_timeout.filter(|_| hop.deadline.is_none()),
        };
        (overrun.limit().is_none_or(|limit| limit > wait)).then_some(overrun)
    })
}

impl Overrun<'_> {
    fn limit(&self) -> Option<Duration> {
        self.deadline.or(self.attempt_timeout)
    }

    fn excess(&self) -> f64 {
        (self.limit()).map_or(f64::INFINITY, |limit| limit.div_duration_f64(self.wait))
    }

    fn sentence(&self, modes: &str) -> String {
        let limit = match (self.deadline, self.attempt_timeout) {
            (Some(deadline), _) => format!("a deadline of {}", exactly(deadline)),
            (None, Some(timeout)) => {
                format!("no deadline and an attempt timeout of {}", exactly(timeout))
            }
            (None, None) => "no deadline and no attempt timeout".to_owned(),
        };
        format!(
            "{} has {limit}{modes}, but {} waits only {wait} for an attempt. Give the inner hop a \
             deadline under {wait}.",
            arrow(self.service, self.callee),
            arrow(self.caller, self.service),
            wait = exactly(self.wait),
        )
    }
}
