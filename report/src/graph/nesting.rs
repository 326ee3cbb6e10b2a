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
    is_endless: bool,
}

/// The modes that have an overrun. Their backoffs differ, so the longest call stands for all.
struct Finding<'a> {
    overrun: Overrun<'a>,
    modes: Vec<&'a str>,
    longest_call: Option<Duration>,
}

/// A line for each of the worst, and one that counts the rest.
pub(crate) fn loose_timeouts(lanes: &[Lane]) -> Vec<String> {
    let (mut found, mut places) = (Vec::new(), HashMap::new());
    for lane in lanes {
        for (overrun, longest_call) in overruns(lane.outline) {
            let place = *places.entry(overrun).or_insert(found.len());
            if place == found.len() {
                found.push(Finding {
                    overrun,
                    modes: Vec::new(),
                    longest_call,
                });
            }
            let finding = &mut found[place];
            finding.longest_call = finding.longest_call.max(longest_call);
            if finding.modes.last() != Some(&&*lane.mode.name) {
                finding.modes.push(&lane.mode.name);
            }
        }
    }
    found.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
    let line = |finding: &Finding| match finding.modes.len() == lanes.len() {
        true => finding.sentence(""),
        false => finding.sentence(&format!(" {}", under(&finding.modes, lanes))),
    };
    let mut lines: Vec<String> = found.iter().take(MOST_NAMED).map(line).collect();
    if found.len() > MOST_NAMED {
        let rest = counted((found.len() - MOST_NAMED) as u64, "more case");
        lines.push(format!("And {rest}, none worse than these."));
    }
    lines
}

/// Each inner hop's longest call is held against the least patient of the hops that wait for it.
fn overruns(outline: &Outline) -> impl Iterator<Item = (Overrun<'_>, Option<Duration>)> {
    let mut hastiest: Vec<Option<(Duration, &str)>> = vec![None; outline.services.len()];
    // A shield holds a request's calls to the time that it was told.
    let is_passed_on = |hop: &HopOutline| hop.cooperates && outline.services[hop.to].shield;
    for hop in outline.hops.iter().filter(|hop| !is_passed_on(hop)) {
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
            is_endless: hop.longest_call.is_none(),
        };
        let overruns = hop.longest_call.is_none_or(|longest| longest > wait);
        overruns.then_some((overrun, hop.longest_call))
    })
}

impl Finding<'_> {
    fn excess(&self) -> f64 {
        (self.longest_call).map_or(f64::INFINITY, |it| it.div_duration_f64(self.overrun.wait))
    }

    fn sentence(&self, modes: &str) -> String {
        let overrun = self.overrun;
        let lasts = match self.longest_call {
            Some(longest) => format!("can take up to {}", exactly(longest)),
            None => "has no deadline".to_owned(),
        };
        format!(
            "{} {lasts}{modes}, but {} waits only {wait} for an attempt. Give the inner hop a \
             deadline under {wait}.",
            arrow(overrun.service, overrun.callee),
            arrow(overrun.caller, overrun.service),
            wait = exactly(overrun.wait),
        )
    }
}
