//! The files of `--policy`, and the mode `mine` that they make together.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use stormbreak::Settings;
use stormbreak::unstable::{Resolved, resolve};
use stormbreak_interop::config::load_policy;
use stormbreak_scenario::suggest::did_you_mean;
use stormbreak_scenario::{
    Deployed, HopEntry, Limits, ModeEntry, OWN_POLICY_LANE, Scenario, Topology,
};

use crate::console;
use crate::exit::bad_input;

// The user's own policies.
#[derive(Debug, clap::Args)]
pub(crate) struct PolicyArgs {
    /// Add the policy in this file as the mode `mine`: the library's settings, or a config of Istio,
    /// Envoy, gRPC or resilience4j. CALLER=FILE is for the hops of one client or service, and
    /// FROM.TO=FILE for one hop (repeatable)
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,

    /// Which policy is meant, where a file holds several. CALLER=NAME and FROM.TO=NAME are for the
    /// file that is given likewise (repeatable)
    #[arg(long, value_name = "NAME", requires = "policy")]
    pick: Vec<String>,

    /// Judge each --policy file as a service would load it: a key that it leaves out has the
    /// library's default, and not the scenario's value
    #[arg(long, requires = "policy")]
    exact_policy: bool,
}

impl PolicyArgs {
    fn pick_for(&self, place: Option<&str>) -> Option<&str> {
        let own = self
            .pick
            .iter()
            .find_map(|it| it.strip_prefix(place?)?.strip_prefix('='));
        own.or(self
            .pick
            .iter()
            .map(String::as_str)
            .find(|it| !it.contains('=')))
    }
}

/// Each file's settings, with the caller or hop that they are for unless they are for all.
#[derive(Debug)]
pub(crate) struct OwnPolicies(Vec<(Option<String>, Deployed)>);

/// A file whose own name holds `=` is still that file.
fn split(argument: &Path) -> (Option<&str>, &Path) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((place, file)) if !argument.exists() => (Some(place), Path::new(file)),
        _ => (None, argument),
    }
}

/// One file for every hop flattens timeouts that were written to nest, which is easy to overlook.
fn warn_of_replaced_timeouts(scenario: &Scenario, topology: &Topology, policy: &Settings) {
    let timeouts = |limits: &Limits| (limits.attempt_timeout, limits.deadline);
    let replaced = topology.hops.iter().position(|hop| {
        let runs = resolve(&hop.limits.settings().overlay(policy));
        hop.mode.is_none()
            && timeouts(&hop.limits) != timeouts(&scenario.policy)
            && runs.is_ok_and(|it| (it.attempt_timeout, it.deadline) != timeouts(&hop.limits))
    });
    if let Some(hop) = replaced.map(|hop| topology.hop_name(hop)) {
        console::note(format_args!(
            "warning: {}: --policy FILE is for every hop, so its timeouts replace those of {hop} \
             too; to keep those, write --policy FROM.TO=FILE",
            scenario.name
        ));
    }
}

impl OwnPolicies {
    pub(crate) fn load(args: &PolicyArgs) -> anyhow::Result<Self> {
        let files: Vec<_> = args.policy.iter().map(|argument| split(argument)).collect();
        let mut policies: Vec<(Option<String>, Deployed)> = Vec::new();
        for &(place, _) in &files {
            if policies.iter().any(|(other, _)| other.as_deref() == place) {
                continue;
            }
            let own: Vec<&Path> = files
                .iter()
                .filter(|it| it.0 == place)
                .map(|it| it.1)
                .collect();
            let mut deployed =
                load_policy(&own, args.pick_for(place)).map_err(|error| match own.len() {
                    1 => bad_input(error),
                    _ => {
                        let what = place.map_or("every hop".to_owned(), |it| format!("`{it}`"));
                        bad_input(
                            error.context(format!("--policy: at least two files are for {what}")),
                        )
                    }
                })?;
            (deployed.notes.iter()).for_each(|note| console::note(format_args!("warning: {note}")));
            if args.exact_policy {
                deployed.settings = resolve(&deployed.settings)?.settings();
            }
            policies.push((place.map(str::to_owned), deployed));
        }
        if !args.pick.is_empty() && policies.iter().all(|(_, it)| it.retry_on.is_none()) {
            return Err(bad_input(anyhow!(
                "--pick is for another system's file, and none is given"
            )));
        }
        Ok(Self(policies))
    }

    /// What the file for every hop comes to, as a service would load it.
    pub(crate) fn for_every_hop(&self) -> anyhow::Result<Option<Resolved>> {
        Ok(self.get(None).map(|it| resolve(&it.settings)).transpose()?)
    }

    fn get(&self, place: Option<&str>) -> Option<&Deployed> {
        let found = self.0.iter().find(|(own, _)| own.as_deref() == place);
        found.map(|(_, deployed)| deployed)
    }

    /// A guard would otherwise pass a policy that is not the one deployed. Each key is named once.
    fn warn_of_borrowed_keys(&self, scenario: &Scenario, mine: &ModeEntry) -> anyhow::Result<()> {
        let (lane, mut named) = (scenario.lane_of(mine)?, Vec::new());
        for (index, (hop, runs)) in lane.topology.hops.iter().zip(&lane.hops).enumerate() {
            let name = lane.topology.hop_name(index);
            let places = [Some(&*name), Some(&*hop.from), None].into_iter();
            let mut places = places.take(if hop.mode.is_some() { 1 } else { 3 });
            let Some(file) = places.find_map(|place| self.get(place)) else {
                continue;
            };
            let keys = Limits::written(&resolve(&runs.settings)?)
                .into_iter()
                .zip(Limits::written(&resolve(&file.settings)?));
            for ((key, here), (_, deployed)) in keys {
                if here != deployed && !named.contains(&key) {
                    named.push(key);
                    console::note(format_args!(
                        "warning: {}: the --policy file for {name} leaves out `{key}`, which is \
                         {here} here and would be {deployed} in a service; write it in the file, \
                         or pass --exact-policy",
                        scenario.name
                    ));
                }
            }
        }
        Ok(())
    }

    /// A hop's file is laid over its caller's, and that over the one for every hop.
    pub(crate) fn mode(&self, scenario: &Scenario) -> anyhow::Result<Option<ModeEntry>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let mut mine = ModeEntry {
            policy: self
                .get(None)
                .map(|it| it.settings.clone())
                .unwrap_or_default(),
            retry_on: self.get(None).and_then(|it| it.retry_on),
            ..ModeEntry::named(OWN_POLICY_LANE)
        };
        let (topology, mut known) = (scenario.topology(), Vec::new());
        warn_of_replaced_timeouts(scenario, &topology, &mine.policy);
        for (index, hop) in topology.hops.iter().enumerate() {
            let places = [hop.from.clone(), topology.hop_name(index)];
            // Only a file for that very hop overrides a pin.
            let own = places.iter().skip(hop.mode.is_some().into());
            let own = own.filter_map(|place| self.get(Some(place)));
            let retry_on = own.clone().next_back().and_then(|it| it.retry_on);
            let policy = own
                .map(|it| it.settings.clone())
                .reduce(|caller, hop| caller.overlay(&hop));
            mine.hops.extend(policy.map(|policy| HopEntry {
                from: hop.from.clone(),
                to: topology.services[hop.to].name.clone(),
                policy,
                retry_on,
            }));
            for place in places {
                known.extend((!known.contains(&place)).then_some(place));
            }
        }
        let mut named = self.0.iter().filter_map(|(place, _)| place.as_ref());
        let Some(unknown) = named.find(|place| !known.contains(place)) else {
            self.warn_of_borrowed_keys(scenario, &mine)?;
            return Ok(Some(mine));
        };
        let problem = match topology.services.iter().any(|it| it.name == *unknown) {
            true => "makes no calls, and a policy is its caller's",
            false => "is no caller or hop",
        };
        let hint = did_you_mean(unknown, known.iter().map(String::as_str));
        let name = &scenario.name;
        Err(bad_input(anyhow!(
            "--policy: in {name}, `{unknown}` {problem}; {hint}"
        )))
    }
}
