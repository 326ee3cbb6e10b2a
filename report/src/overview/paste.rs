//! A mode as it ran, in lines to paste.

use std::time::Duration;

use serde::Deserialize;
use stormbreak::Settings;
use stormbreak::unstable::{Resolved, resolve};
use stormbreak_scenario::{ModeEntry, NamedMode, OWN_POLICY_LANE, Scenario, mode_key};

use super::Overview;

pub(super) struct Paste {
    /// What the lines are for.
    pub(super) lead: String,
    pub(super) lines: Vec<String>,
}

/// The limits are those of the last scenario, since they need not be the same in all.
pub(super) fn paste(overview: &Overview, name: &str) -> Option<Paste> {
    let (scenario, summary) = overview.0.last()?;
    // `mine` may be another system's file, which these lines would not stand for.
    let (mode, topology) = (
        summary.mode(name).filter(|_| name != OWN_POLICY_LANE)?,
        scenario.topology(),
    );
    // A client may have limits of its own, and the busiest made most of the figures.
    let is_free = |from: &String| {
        topology
            .clients()
            .any(|(hop, _)| hop.from == *from && hop.mode.is_none())
    };
    let free = mode.hops.iter().filter(|hop| is_free(&hop.from));
    let busiest = free.max_by_key(|hop| hop.calls.unwrap_or(0.0) as u64);
    let policy = busiest
        .and_then(|hop| hop.policy.as_ref())
        .or(mode.policy.as_ref());
    let settings = Settings::deserialize(policy?).ok()?;
    let ran = resolve(&settings).ok()?;
    let beyond = match overview.named(name) {
        Some(NamedMode::Peer(_)) => return None,
        Some(NamedMode::Cooperative) => " Each server needs a shield too: see docs/shield.md.",
        Some(NamedMode::Dirb) => " It needs its controller too: see docs/dirb.md.",
        _ if mode.hops.iter().any(|hop| hop.policy.is_some())
            || has_more_than_settings(scenario, name) =>
        {
            " Some hops or services had settings of their own, which the scenario gives."
        }
        _ => "",
    };
    let limits = format!(
        "with the limits of {}, which you should fit to your service.",
        scenario.name
    );
    let preset = resolve(&Settings::new().mode(ran.mode));
    let in_code = preset.ok().and_then(|preset| code(&ran, &preset));
    let (form, lines) = match in_code {
        Some(lines) => ("In Rust", lines),
        None => {
            let json = serde_json::to_string(&ran.settings());
            ("As a settings file", json.into_iter().collect())
        }
    };
    let lead = format!("{form}, {limits}{beyond}");
    Some(Paste { lead, lines })
}

fn has_more_than_settings(scenario: &Scenario, name: &str) -> bool {
    let is_more = |entry: &ModeEntry| {
        let policy = entry.policy.clone();
        *entry
            != ModeEntry {
                policy,
                ..ModeEntry::named(&entry.name)
            }
    };
    let mut own = scenario
        .modes
        .iter()
        .filter(|it| mode_key(&it.name) == mode_key(name));
    scenario.is_graph() || own.any(is_more)
}

/// `None` if more than its limits set it apart from its mode's `preset`.
fn code(ran: &Resolved, preset: &Resolved) -> Option<Vec<String>> {
    let parts = |it: &Resolved| (it.backoff, it.budget, it.gate, it.hedge, it.max_retry_after);
    if parts(ran) != parts(preset) {
        return None;
    }
    let mut calls = vec![
        format!("mode(stormbreak::Mode::{:?})", ran.mode),
        format!("max_attempts({})", ran.max_attempts),
    ];
    calls.extend((ran.factor != preset.factor).then(|| format!("factor({:?})", ran.factor)));
    let times = [
        ("base", Some(ran.base)),
        ("cap", Some(ran.cap)),
        ("attempt_timeout", ran.attempt_timeout),
        ("deadline", ran.deadline),
    ];
    calls.extend(
        times
            .iter()
            .filter_map(|(key, time)| Some(format!("{key}({})", duration((*time)?)))),
    );
    calls.push("build()?;".to_owned());
    let first = "let policy = stormbreak::Settings::new()".to_owned();
    Some(
        [first]
            .into_iter()
            .chain(calls.iter().map(|call| format!("    .{call}")))
            .collect(),
    )
}

fn duration(time: Duration) -> String {
    let (unit, count) = match time.subsec_nanos() {
        0 => ("secs", time.as_secs().into()),
        nanos if nanos.is_multiple_of(1_000_000) => ("millis", time.as_millis()),
        _ => ("nanos", time.as_nanos()),
    };
    format!("std::time::Duration::from_{unit}({count})")
}
