//! The sides of a comparison, and the policy state that each call goes through.

use stormbreak::Settings;

use crate::bounds;
use crate::load::{InputError, KeyPath};
use crate::model::{BackendSpec, Flaw, ModeEntry, Scenario};
use crate::modes::{Driver, NamedMode, canonical, unknown_mode};

/// The name of the lane that runs the settings of `--policy`.
pub const OWN_POLICY_LANE: &str = "mine";

/// One side of a comparison: a mode, and a backend of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    /// The name of its row in a report.
    pub name: String,
    /// The policy settings, checked and in full.
    pub settings: Settings,
    /// What makes the retry decisions.
    pub driver: Driver,
    /// The scenario's backend, with the mode's overrides.
    pub backend: BackendSpec,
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
                Some(mine) if canonical(name) == OWN_POLICY_LANE => mine.clone(),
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
        let wanted = canonical(&lane_name(name));
        let is_wanted = |entry: &&ModeEntry| canonical(&lane_name(&entry.name)) == wanted;
        match self.modes.iter().find(is_wanted) {
            Some(entry) => self.checked_lane(entry),
            None if name.parse::<NamedMode>().is_ok() => self.checked_lane(&ModeEntry::named(name)),
            None => {
                let names = self.modes.iter().map(|entry| &*entry.name);
                let own = names.filter(|name| name.parse::<NamedMode>().is_err());
                Err(unknown_mode(name, own))
            }
        }
    }

    /// A lane that lays `policy` over the scenario's limits.
    pub fn custom_lane(&self, name: &str, policy: &Settings) -> Result<Lane, InputError> {
        let settings = in_full(&self.policy.settings().overlay(policy));
        Ok(Lane {
            name: name.to_owned(),
            settings: settings.map_err(|error| {
                let scenario = &self.name;
                InputError::new(format!("`{name}`, under the limits of {scenario}: {error}"))
            })?,
            driver: Driver::Library,
            backend: self.backend.clone(),
        })
    }

    fn checked_lane(&self, entry: &ModeEntry) -> Result<Lane, InputError> {
        self.lane_of(entry, &KeyPath::default())
            .map_err(|flaw| InputError::at(&entry.name, &flaw.at, &flaw.message))
    }

    pub(crate) fn lane_of(&self, entry: &ModeEntry, at: &KeyPath) -> Result<Lane, Flaw> {
        let (preset, driver) = match entry.name.parse::<NamedMode>() {
            Ok(mode) => (mode.settings(&self.policy), mode.driver()),
            Err(error) if entry.is_only_a_name() => {
                let (at, message) = (at.clone(), error.to_string());
                return Err(Flaw { at, message });
            }
            Err(_) => (self.policy.settings(), Driver::Library),
        };
        Ok(Lane {
            name: lane_name(&entry.name),
            settings: in_full(&preset.overlay(&entry.policy))
                .map_err(|error| Flaw::in_settings(at.key("policy"), &error))?,
            driver,
            backend: self.backend.with(&entry.backend),
        })
    }

    /// The policy states that `lane` needs, and which of them each call uses.
    pub fn policy_map(&self, lane: &Lane) -> Result<PolicyMap, InputError> {
        let mut map = PolicyMap::default();
        let mut shared = None;
        for client in &self.clients {
            let instances = client.instances;
            let route = match &client.mode {
                Some(mode) => map.add(&self.lane(mode)?, true, instances),
                None if self.shared_policy => {
                    *shared.get_or_insert_with(|| map.add(lane, false, 1))
                }
                None => map.add(lane, false, instances),
            };
            map.routes.push(route);
        }
        Ok(map)
    }
}

/// A registry mode goes by its usual spelling, and any other name stays as it was typed.
fn lane_name(name: &str) -> String {
    name.parse::<NamedMode>()
        .map_or_else(|_| name.to_owned(), |mode| mode.to_string())
}

fn in_full(settings: &Settings) -> Result<Settings, stormbreak::SettingsError> {
    Ok(stormbreak::unstable::resolve(settings)?.settings())
}

/// One policy, with state of its own, that an engine must build.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyState {
    /// Its settings, checked and in full.
    pub settings: Settings,
    /// What makes its decisions.
    pub driver: Driver,
    /// Whether it belongs to a pinned client rather than to the mode being compared.
    pub pinned: bool,
}

/// The policy states of one lane.
#[derive(Clone, Debug, Default)]
pub struct PolicyMap {
    states: Vec<PolicyState>,
    routes: Vec<Route>,
}

/// The run of states that one client's instances use.
#[derive(Clone, Copy, Debug)]
struct Route {
    first: usize,
    last: usize,
}

impl PolicyMap {
    fn add(&mut self, lane: &Lane, pinned: bool, count: u32) -> Route {
        let state = PolicyState {
            settings: lane.settings.clone(),
            driver: lane.driver,
            pinned,
        };
        let first = self.states.len();
        let last = first + count.saturating_sub(1) as usize;
        self.states.resize(last + 1, state);
        Route { first, last }
    }

    /// Every state to build.
    pub fn states(&self) -> &[PolicyState] {
        &self.states
    }

    /// The index in [`states`](Self::states) of the one that an arrival's call uses.
    #[inline]
    pub fn state_of(&self, client: u32, instance: u32) -> usize {
        let route = self.routes[client as usize];
        (route.first + instance as usize).min(route.last)
    }
}
