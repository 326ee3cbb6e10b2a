//! Which layers should retry, how, and what that gains, in words and a table.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use stormbreak::BackoffKind;
use stormbreak::unstable::{BudgetRule, GateRule, Resolved, duration, resolve};
use stormbreak_measure::summary::ModeSummary;
use stormbreak_report::table::{Table, or_dash};
use stormbreak_report::text::{arrow, counted, list_of_at_most, percent, times};
use stormbreak_scenario::{Lane, ModeEntry, OWN_POLICY_LANE, Policies, Scenario};
use stormbreak_sim::{ByHop, Standing, Tuned};

/// The most hops that a sentence names.
const MOST_NAMED: usize = 5;
const MOST_ROWS: usize = 20;

pub(super) fn text(scenarios: &[Scenario], tuned: &Tuned, runs: u32) -> anyhow::Result<String> {
    let (mut text, winner) = (String::new(), tuned.best());
    if let Some(ByHop { hops, groups, .. }) = tuned.by_hop.as_ref().filter(|it| it.groups < it.hops)
    {
        let hops = counted(*hops as u64, "hop");
        writeln!(
            text,
            "The {hops} were tuned in {groups} groups, by layer and by whether they call a service \
             in trouble.\n"
        )?;
    }
    for (scenario, summary) in scenarios.iter().zip(&winner.summaries) {
        let lane = scenario.lane_of(&winner.mode)?;
        writeln!(text, "{}: {}\n", scenario.name, who_retries(&lane)?)?;
        writeln!(text, "{}", by_hop(&lane, &summary.modes[0])?)?;
        if let Some([one, other]) = parted(scenario, &lane)? {
            writeln!(
                text,
                "{one} and {other} no longer share a budget and a gate: give each a policy of its \
                 own.\n"
            )?;
        }
    }
    let seeds = counted(runs.into(), "fresh seed");
    writeln!(text, "On {seeds}:\n\n{}", contest(tuned))?;
    writeln!(text, "{}\n", conclusion(tuned))?;
    match scenarios {
        [_] => write!(text, "To use it, add this to the scenario's `modes`:")?,
        _ => write!(text, "To use it, add each scenario's line to its `modes`:")?,
    }
    Ok(text)
}

fn ends(lane: &Lane, hop: usize) -> String {
    let hop = &lane.topology.hops[hop];
    arrow(&hop.from, &lane.topology.services[hop.to].name)
}

fn named(mut hops: Vec<String>) -> String {
    hops.dedup();
    list_of_at_most(MOST_NAMED, &hops)
}

fn who_retries(lane: &Lane) -> anyhow::Result<String> {
    let (mut retrying, mut tuned) = (Vec::new(), 0);
    let mut only_gated: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (index, (hop, runs)) in lane.topology.hops.iter().zip(&lane.hops).enumerate() {
        let settings = resolve(&runs.settings)?;
        if hop.mode.is_some() {
            continue;
        }
        tuned += 1;
        if settings.attempt_limit() > 1 {
            retrying.push(ends(lane, index));
        } else if let Some(gate) = gate(settings.gate) {
            only_gated.entry(gate).or_default().push(ends(lane, index));
        }
    }
    let mut advice = match retrying.len() {
        0 => "do not retry on any hop".to_owned(),
        all if all == tuned => "retry on every hop".to_owned(),
        _ => format!("retry only on {}", named(retrying)),
    };
    if tuned < lane.hops.len() {
        advice.insert_str(0, "pinned hops aside, ");
    }
    for (gate, hops) in only_gated {
        write!(advice, ". Use {gate} with no retries on {}", named(hops))?;
    }
    Ok(advice + ".")
}

fn gate(rule: GateRule) -> Option<String> {
    Some(match rule {
        GateRule::None {} => return None,
        GateRule::Adaptive(_) => "the adaptive gate".to_owned(),
        GateRule::Breaker(_) => "a circuit breaker".to_owned(),
        GateRule::Limit(limit) => {
            let attempts = counted(limit.max_in_flight.into(), "attempt");
            format!("a bulkhead of {attempts} in flight")
        }
    })
}

/// Of a large graph, it shows the hops that retried the most.
fn by_hop(lane: &Lane, figures: &ModeSummary) -> anyhow::Result<String> {
    let by_ends: HashMap<_, _> = (figures.hops.iter().map(|it| ((&it.from, &it.to), it))).collect();
    let mut rows = Vec::new();
    for (index, (hop, runs)) in lane.topology.hops.iter().zip(&lane.hops).enumerate() {
        let own = by_ends.get(&(&hop.from, &lane.topology.services[hop.to].name));
        let load = own.and_then(|it| it.amplification);
        let settings = resolve(&runs.settings)?;
        let retries = settings.attempt_limit() > 1;
        let cells = [
            ends(lane, index),
            (hop.mode.as_ref()).map_or(settings.mode.to_string(), |it| format!("{it} (pinned)")),
            or_dash(waits(&settings).filter(|_| retries)),
            or_dash(budget(settings.budget).filter(|_| retries)),
            settings.attempt_limit().to_string(),
            or_dash(own.and_then(|it| it.success_rate).map(percent)),
            or_dash(load.map(times)),
        ];
        rows.push((load.unwrap_or(0.0), cells));
    }
    rows.dedup();
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    if left_out > 0 {
        rows.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    }
    let header = [
        "hop", "mode", "waits", "budget", "attempts", "success", "load",
    ];
    let mut table = Table::new(header).name_columns(4);
    (rows.iter().take(MOST_ROWS)).for_each(|(_, cells)| table.row(cells));
    Ok(match left_out {
        0 => table.to_string(),
        _ => format!(
            "{table}and {} with no more load\n",
            counted(left_out as u64, "hop")
        ),
    })
}

fn waits(settings: &Resolved) -> Option<String> {
    let [base, cap] = [settings.base, settings.cap].map(duration::format);
    (settings.backoff != BackoffKind::Immediate).then(|| format!("{base} to {cap}"))
}

/// The two keys that the search varies.
fn budget(rule: BudgetRule) -> Option<String> {
    Some(match rule {
        BudgetRule::None {} => return None,
        BudgetRule::TokenBucket {
            capacity: most,
            success_reward: earned,
            ..
        }
        | BudgetRule::GrpcThrottle {
            max_tokens: most,
            token_ratio: earned,
        } => {
            format!("{most} tokens, {earned} a success")
        }
        BudgetRule::Ratio {
            percent,
            reserve_per_second,
            ..
        } => {
            format!("{percent}% + {reserve_per_second}/s")
        }
        BudgetRule::Concurrency {
            percent,
            min_concurrency,
        } => {
            format!("{percent}%, at least {min_concurrency}")
        }
    })
}

/// Two hops that would share a budget and a gate under one policy, and do not in `lane`.
fn parted(scenario: &Scenario, lane: &Lane) -> anyhow::Result<Option<[String; 2]>> {
    let as_written = scenario.lane_of(&ModeEntry::named(OWN_POLICY_LANE))?;
    let (before, after) = (Policies::new(&as_written)?, Policies::new(lane)?);
    let mut firsts = HashMap::new();
    Ok((0..lane.hops.len()).find_map(|hop| {
        let first = *firsts.entry(before.places_of(hop)).or_insert(hop);
        (after.places_of(first) != after.places_of(hop))
            .then(|| [first, hop].map(|it| ends(lane, it)))
    }))
}

fn contest(tuned: &Tuned) -> Table {
    let mut table = Table::new(["settings", "success", "worst load"]);
    let mode = resolve(&tuned.one_policy.mode.policy).map(|it| it.mode);
    let one_policy = format!("{} everywhere", mode.unwrap_or_default());
    let by_hop = tuned.by_hop.as_ref().map(|it| ("for each hop", &it.trial));
    for (name, trial) in [(&*one_policy, &tuned.one_policy)]
        .into_iter()
        .chain(by_hop)
    {
        let Standing {
            success_rate, load, ..
        } = trial.standing;
        if trial.keeps_limits() {
            table.row([name, &format!("{:.2}%", success_rate * 100.0), &times(load)]);
        }
    }
    table
}

fn conclusion(tuned: &Tuned) -> String {
    let Some(by_hop) = &tuned.by_hop else {
        return "There are no hops to set apart, so use the one policy.".to_owned();
    };
    let Some(gain) = by_hop.gain else {
        return match tuned.recommends_by_hop() {
            true => "Use settings for each hop: no one policy kept the limits.",
            false => "Use the one policy: no settings that differ by hop kept the limits.",
        }
        .to_owned();
    };
    let Some(noise) = gain.noise else {
        return "One run cannot tell a gain from noise, so use the one policy, or raise --runs."
            .to_owned();
    };
    let points = format!(
        "{:+.2} ± {:.2} points of success, net of the price of load",
        gain.score * 100.0,
        noise * 100.0
    );
    match gain.is_real() {
        true => format!("Settings for each hop gain {points}. Use them."),
        false => format!(
            "Settings for each hop gain nothing beyond noise that is worth having ({points}). Use \
             the one policy."
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hop_that_does_not_retry_is_told_which_gate_to_use() {
        let scenario = stormbreak_scenario::builtin("cascade").unwrap();
        for (mode, gate) in [
            ("adaptive", "the adaptive gate"),
            ("circuit-breaker", "a circuit breaker"),
            ("bulkhead", "a bulkhead of 20 attempts in flight"),
        ] {
            let policy = serde_json::from_value(json!({"mode": mode, "max_attempts": 1})).unwrap();
            let entry = ModeEntry {
                policy,
                ..ModeEntry::named(OWN_POLICY_LANE)
            };
            let advice = who_retries(&scenario.lane_of(&entry).unwrap()).unwrap();
            let start = format!("do not retry on any hop. Use {gate} with no retries on ");
            assert!(advice.starts_with(&start), "{advice}");
        }
    }
}
