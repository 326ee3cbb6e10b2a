//! The sides of a comparison.

use std::borrow::Cow;

use stormbreak::Settings;
use stormbreak::unstable::{HedgeAfter, resolve};

use crate::bounds;
use crate::error::{Flaw, InputError};
use crate::key_path::KeyPath;
use crate::model::{Abandoned, BackendSpec, Limits, ModeEntry, RetryOn, Scenario};
use crate::modes::{Driver, NamedMode, lane_name, mode_key, unknown_mode};
use crate::topology::{Hop, Topology};

/// The name of the lane that runs the settings of `--policy`.
pub const OWN_POLICY_LANE: &str = "mine";

/// One side of a comparison: a mode, and services of its own. It is all that an engine needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    /// The name of its row in a report.
    pub name: String,
    /// The mode's settings under the scenario's limits, checked and in full.
    pub settings: Settings,
    /// What makes the mode's retry decisions.
    pub driver: Driver,
    /// The scenario's services and hops, with the mode's overrides.
    pub topology: Topology,
    /// What each of those hops runs.
    pub hops: Vec<HopPolicy>,
}

/// What one hop runs in one lane.
#[derive(Clone, Debug, PartialEq)]
pub struct HopPolicy {
    /// The policy settings, checked and in full.
    pub settings: Settings,
    /// What makes the retry decisions.
    pub driver: Driver,
    /// Whether it runs a mode of its own, and not the lane's.
    pub pinned: bool,
    /// Whether its requests say how long they have, and that they are retries.
    pub cooperates: bool,
    /// The failures that are retried, where that is not left to the library.
    pub retry_on: Option<RetryOn>,
}

impl HopPolicy {
    /// Whether a call may have several attempts in flight.
    pub fn hedges(&self) -> bool {
        resolve(&self.settings)
            .is_ok_and(|it| it.hedge != HedgeAfter::Never && it.attempt_limit() > 1)
    }
}

impl Lane {
    /// The settings that `hop` runs on, and what makes its decisions.
    pub fn policy_of(&self, hop: usize) -> (&Settings, Driver) {
        (&self.hops[hop].settings, self.hops[hop].driver)
    }

    /// The first other crate that any hop runs on, by its mode's name.
    pub fn peer(&self) -> Option<NamedMode> {
        self.hops.iter().find_map(|hop| match hop.driver {
            Driver::Peer(peer) => Some(NamedMode::Peer(peer)),
            Driver::Library | Driver::Dirb => None,
        })
    }

    /// For each service, whether it drops the calls of requests that lose to a hedge, on the hop
    /// to it or further up.
    pub fn drops_losers(&self) -> Vec<bool> {
        let topology = &self.topology;
        let mut drops = vec![false; topology.services.len()];
        let inner = topology.callers_first().into_iter();
        let inner = inner.flat_map(|service| topology.services[service].hops.clone());
        for index in (0..topology.loads.len()).chain(inner) {
            let hop = &topology.hops[index];
            drops[hop.to] |= topology.services[hop.to].spec.abandoned == Abandoned::Drop
                && (self.hops[index].hedges() || hop.caller.is_some_and(|it| drops[it]));
        }
        drops
    }

    /// The capacity and queue rules of [`Topology::backend`].
    pub fn backend(&self) -> &BackendSpec {
        &self.topology.backend().spec
    }
}

impl ModeEntry {
    /// A name is only a label where the policy names its own mode.
    pub(crate) fn is_cooperative(&self) -> bool {
        matches!(self.name.parse(), Ok(NamedMode::Cooperative))
            && !stormbreak::unstable::names_a_mode(&self.policy)
    }

    /// Its preset under `limits`, with its own settings laid over that, checked and in full.
    pub(crate) fn settings_under(
        &self,
        limits: &Limits,
        at: &KeyPath,
    ) -> Result<(Settings, Driver), Flaw> {
        let (preset, driver) = match self.name.parse::<NamedMode>() {
            Ok(mode) => (mode.settings(limits), mode.driver()),
            Err(_) => (limits.settings(), Driver::Library),
        };
        match resolve(&preset.overlay(&self.policy)) {
            Ok(resolved) => Ok((resolved.settings(), driver)),
            Err(error) => Err(Flaw::in_settings(at.key("policy"), &error)),
        }
    }
}

impl Scenario {
    /// The lanes to run: `modes`, or the scenario's own if that is empty, and then `mine`.
    pub fn lanes(
        &self,
        modes: &[String],
        mine: Option<&ModeEntry>,
    ) -> Result<Vec<Lane>, InputError> {
        let mine = mine.map(|entry| self.lane_of(entry)).transpose()?;
        let names: Vec<&str> = match modes {
            [] => self.modes.iter().map(|entry| &*entry.name).collect(),
            chosen => chosen.iter().map(String::as_str).collect(),
        };
        let mut lanes: Vec<Lane> = Vec::new();
        for name in names
            .into_iter()
            .chain(mine.as_ref().map(|lane| &*lane.name))
        {
            let lane = match &mine {
                Some(mine) if mode_key(name) == mode_key(&mine.name) => mine.clone(),
                _ => self.lane(name)?,
            };
            if lanes.iter().all(|earlier| earlier.name != lane.name) {
                lanes.push(lane);
            }
        }
        if lanes.len() > bounds::MODES {
            let most = bounds::MODES;
            return Err(InputError::new(format!("the limit is {most} modes")));
        }
        Ok(lanes)
    }

    /// The lane for one name, from the scenario's `modes` or else from the registry.
    pub fn lane(&self, name: &str) -> Result<Lane, InputError> {
        self.lane_of(&*self.mode(name)?)
    }

    /// A lane that lays `policy` over the limits of every hop.
    pub fn custom_lane(&self, name: &str, policy: &Settings) -> Result<Lane, InputError> {
        self.lane_of(&ModeEntry {
            policy: policy.clone(),
            ..ModeEntry::named(name)
        })
    }

    /// The lane of a mode that need not be among the scenario's. Its `services` are not checked.
    pub fn lane_of(&self, entry: &ModeEntry) -> Result<Lane, InputError> {
        self.lower(entry, &KeyPath::default()).map_err(|flaw| {
            let place = format!("the mode `{}` on {}", entry.name, self.name);
            InputError::at(&place, &flaw.at, &flaw.message)
        })
    }

    /// The mode of that name, from the scenario's `modes` or else from the registry.
    pub(crate) fn mode(&self, name: &str) -> Result<Cow<'_, ModeEntry>, InputError> {
        let wanted = mode_key(name);
        match self.modes.iter().find(|it| mode_key(&it.name) == wanted) {
            Some(entry) => Ok(Cow::Borrowed(entry)),
            None if name.parse::<NamedMode>().is_ok() => Ok(Cow::Owned(ModeEntry::named(name))),
            None => {
                let names = self.modes.iter().map(|entry| &*entry.name);
                let own = names.filter(|name| name.parse::<NamedMode>().is_err());
                Err(unknown_mode(name, own))
            }
        }
    }

    pub(crate) fn lower(&self, entry: &ModeEntry, at: &KeyPath) -> Result<Lane, Flaw> {
        let (settings, driver) = entry.settings_under(&self.policy, at)?;
        if driver == Driver::Dirb && self.is_graph() {
            let message = format!(
                "`dirb` steers the callers of one service, and `{}` has {}; give one client or \
                 call `mode: dirb` instead",
                self.name,
                self.services.len()
            );
            let at = at.clone();
            return Err(Flaw { at, message });
        }
        let topology = self.lower_services(&self.services_under(entry));
        let policy = |hop: &Hop| self.hop_policy(entry, hop, &topology.services[hop.to].name, at);
        Ok(Lane {
            name: lane_name(&entry.name),
            settings,
            driver,
            hops: topology.hops.iter().map(policy).collect::<Result<_, _>>()?,
            topology,
        })
    }

    /// From the least specific to the most: the hop's limits, its mode, and `hops` in the lane's.
    fn hop_policy(
        &self,
        lane: &ModeEntry,
        hop: &Hop,
        to: &str,
        at: &KeyPath,
    ) -> Result<HopPolicy, Flaw> {
        let pin = hop.mode.as_deref().map(|name| self.mode(name)).transpose();
        let pin = pin.map_err(|error| Flaw {
            at: at.clone(),
            message: error.to_string(),
        })?;
        let (settings, driver) = pin
            .as_deref()
            .unwrap_or(lane)
            .settings_under(&hop.limits, at)?;
        let mut policy = HopPolicy {
            settings,
            driver,
            pinned: pin.is_some(),
            cooperates: pin.as_deref().unwrap_or(lane).is_cooperative(),
            retry_on: pin.as_deref().unwrap_or(lane).retry_on,
        };
        let own = lane.hops.iter().enumerate();
        for (index, own) in own.filter(|(_, own)| own.from == hop.from && own.to == to) {
            let flaw = |it| Flaw::in_settings(at.key("hops").index(index).key("policy"), &it);
            let before = resolve(&policy.settings).map_err(flaw)?;
            let after = resolve(&policy.settings.overlay(&own.policy)).map_err(flaw)?;
            policy.settings = after.settings();
            // A mode of its own is the library's, unless it says what it retries.
            let inherited = policy
                .retry_on
                .filter(|_| !stormbreak::unstable::names_a_mode(&own.policy));
            policy.retry_on = own.retry_on.or(inherited);
            if (before.mode, before.budget) != (after.mode, after.budget) {
                (policy.driver, policy.pinned) = (Driver::Library, true);
            }
        }
        if let (Driver::Peer(peer), true) = (policy.driver, policy.hedges()) {
            let message = format!("`{}` cannot hedge", NamedMode::Peer(peer));
            let at = at.clone();
            return Err(Flaw { at, message });
        }
        Ok(policy)
    }
}
