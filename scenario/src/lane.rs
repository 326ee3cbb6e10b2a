//! The sides of a comparison.

use stormbreak::Settings;

use crate::bounds;
use crate::error::{Flaw, InputError};
use crate::key_path::KeyPath;
use crate::model::{BackendOverrides, BackendSpec, ModeEntry, Scenario};
use crate::modes::{Driver, NamedMode, lane_name, mode_key, unknown_mode};
use crate::topology::Topology;

/// The name of the lane that runs the settings of `--policy`.
pub const OWN_POLICY_LANE: &str = "mine";

/// One side of a comparison: a mode, and services of its own. It is all that an engine needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    /// The name of its row in a report.
    pub name: String,
    /// The policy settings, checked and in full.
    pub settings: Settings,
    /// What makes the retry decisions.
    pub driver: Driver,
    /// The scenario's services and hops, with the mode's overrides.
    pub topology: Topology,
    /// For each hop, the mode that it is pinned to.
    pinned: Vec<Option<ResolvedMode>>,
}

/// What a mode's name comes to in one scenario.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedMode {
    pub(crate) name: String,
    settings: Settings,
    driver: Driver,
    backend: BackendOverrides,
}

impl Lane {
    /// The settings that `hop` runs on, and what makes its decisions.
    pub fn policy_of(&self, hop: usize) -> (&Settings, Driver) {
        match &self.pinned[hop] {
            Some(mode) => (&mode.settings, mode.driver),
            None => (&self.settings, self.driver),
        }
    }

    /// The first other crate that any hop runs on, by its mode's name.
    pub fn peer(&self) -> Option<NamedMode> {
        (0..self.pinned.len()).find_map(|hop| match self.policy_of(hop).1 {
            Driver::Peer(peer) => Some(NamedMode::Peer(peer)),
            Driver::Library | Driver::Dirb => None,
        })
    }

    /// The capacity and queue rules of [`Topology::backend`].
    pub fn backend(&self) -> &BackendSpec {
        &self.topology.backend().spec
    }
}

impl Scenario {
    /// The lanes to run: `modes`, or the scenario's own if that is empty, and then `own_policy`
    /// as the lane `mine`.
    pub fn lanes(
        &self,
        modes: &[String],
        own_policy: Option<&Settings>,
    ) -> Result<Vec<Lane>, InputError> {
        let mine = own_policy.map(|policy| self.custom_lane(OWN_POLICY_LANE, policy));
        let mine = mine.transpose()?;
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
                Some(mine) if mode_key(name) == OWN_POLICY_LANE => mine.clone(),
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
        self.lower(self.resolve(name)?)
    }

    /// A lane that lays `policy` over the scenario's limits.
    pub fn custom_lane(&self, name: &str, policy: &Settings) -> Result<Lane, InputError> {
        let settings = in_full(&self.policy.settings().overlay(policy));
        self.lower(ResolvedMode {
            name: name.to_owned(),
            settings: settings.map_err(|error| {
                let scenario = &self.name;
                InputError::new(format!("`{name}`, under the limits of {scenario}: {error}"))
            })?,
            driver: Driver::Library,
            backend: BackendOverrides::default(),
        })
    }

    fn lower(&self, mode: ResolvedMode) -> Result<Lane, InputError> {
        let mut topology = self.topology();
        let spec = &mut topology.backend_mut().spec;
        *spec = spec.with(&mode.backend);
        let pins = topology.hops.iter().map(|hop| hop.mode.as_deref());
        let pinned = pins.map(|pin| pin.map(|name| self.resolve(name)).transpose());
        Ok(Lane {
            name: mode.name,
            settings: mode.settings,
            driver: mode.driver,
            pinned: pinned.collect::<Result<_, _>>()?,
            topology,
        })
    }

    pub(crate) fn resolve(&self, name: &str) -> Result<ResolvedMode, InputError> {
        let wanted = mode_key(name);
        let is_wanted = |entry: &&ModeEntry| mode_key(&entry.name) == wanted;
        let entry = match self.modes.iter().find(is_wanted) {
            Some(entry) => entry,
            None if name.parse::<NamedMode>().is_ok() => &ModeEntry::named(name),
            None => {
                let names = self.modes.iter().map(|entry| &*entry.name);
                let own = names.filter(|name| name.parse::<NamedMode>().is_err());
                return Err(unknown_mode(name, own));
            }
        };
        self.resolve_entry(entry, &KeyPath::default())
            .map_err(|flaw| InputError::at(&entry.name, &flaw.at, &flaw.message))
    }

    pub(crate) fn resolve_entry(
        &self,
        entry: &ModeEntry,
        at: &KeyPath,
    ) -> Result<ResolvedMode, Flaw> {
        let (preset, driver) = match entry.name.parse::<NamedMode>() {
            Ok(mode) => (mode.settings(&self.policy), mode.driver()),
            Err(error) if entry.is_only_a_name() => {
                let (at, message) = (at.clone(), error.to_string());
                return Err(Flaw { at, message });
            }
            Err(_) => (self.policy.settings(), Driver::Library),
        };
        Ok(ResolvedMode {
            name: lane_name(&entry.name),
            settings: in_full(&preset.overlay(&entry.policy))
                .map_err(|error| Flaw::in_settings(at.key("policy"), &error))?,
            driver,
            backend: entry.backend.clone(),
        })
    }
}

fn in_full(settings: &Settings) -> Result<Settings, stormbreak::SettingsError> {
    Ok(stormbreak::unstable::resolve(settings)?.settings())
}
