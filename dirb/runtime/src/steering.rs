//! Which window watches which hop of a lane, and which controller retunes which policies. The
//! simulator and the live caller are both wired by this.

use std::sync::Arc;
use std::time::Duration;

use stormbreak::unstable::Time;
use stormbreak::{Policy, SettingsError};
use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::{Driver, Lane, Policies};

use crate::controller::{Controller, Decision};
use crate::telemetry::Telemetry;
use crate::window::Window;

/// A lane's windows and controllers. It takes the lane's events as a [`Sink`].
#[derive(Debug)]
pub struct Steering {
    /// The clients' hops in the mode being compared first, then each other hop by itself.
    groups: Vec<Group>,
    group_of_hop: Vec<usize>,
    /// Spares each event a look-up while no group has a window.
    is_watching: bool,
}

/// Policies under one mesh rule: one window sees them all, and one controller retunes them all.
#[derive(Debug)]
struct Group {
    policies: Arc<[Policy]>,
    window: Option<Window>,
    controller: Option<Controller>,
}

/// A decision that has yet to take effect. Setting a policy can wake its calls, so that is left
/// until the caller has let go of any lock.
#[derive(Debug)]
#[must_use]
pub struct Retuning {
    /// What the controller chose.
    pub decision: Decision,
    /// Whether it is for a pinned hop, and not for the mode being compared.
    pub pinned: bool,
    policies: Arc<[Policy]>,
}

impl Retuning {
    /// Sets the budget on every policy that it is for.
    pub fn apply(&self) -> Result<(), SettingsError> {
        (self.policies.iter()).try_for_each(|policy| self.decision.budget.apply(policy))
    }
}

impl Steering {
    /// Gives a controller to each group of `lane` whose mode is `dirb`.
    pub fn new(lane: &Lane, policies: &Policies) -> Self {
        let (mut members, mut group_of_hop) = (vec![(lane.driver, Vec::new())], Vec::new());
        for (index, hop) in lane.topology.hops.iter().enumerate() {
            let mut group = 0;
            if lane.hops[index].pinned || hop.caller.is_some() {
                group = members.len();
                members.push((lane.policy_of(index).1, Vec::new()));
            }
            members[group].1.extend(policies.places_of(index));
            group_of_hop.push(group);
        }
        let group = |(driver, mut places): (Driver, Vec<usize>)| {
            places.sort_unstable();
            places.dedup();
            let steered = driver == Driver::Dirb && !places.is_empty();
            Group {
                policies: (places.iter().map(|&place| policies.all()[place].clone())).collect(),
                window: steered.then(Window::default),
                controller: steered.then(Controller::shipped),
            }
        };
        let groups: Vec<Group> = members.into_iter().map(group).collect();
        Self {
            is_watching: groups.iter().any(|group| group.window.is_some()),
            groups,
            group_of_hop,
        }
    }

    /// Keeps a window for the mode being compared from now on, even if nothing steers it.
    pub fn watch(&mut self) {
        self.groups[0].window.get_or_insert_default();
        self.is_watching = true;
    }

    /// The policies of the mode being compared, which leaves out those of pinned hops.
    pub fn policies(&self) -> &Arc<[Policy]> {
        &self.groups[0].policies
    }

    /// What a controller would see of those, if they are watched or steered.
    pub fn telemetry(&self, now: Time) -> Option<Telemetry> {
        self.groups[0].telemetry(now)
    }

    /// The time between decisions, if there is a controller.
    pub fn period(&self) -> Option<Duration> {
        (self.groups.iter()).find_map(|group| group.controller.as_ref().map(Controller::period))
    }

    /// Lets every controller decide.
    pub fn decide(&mut self, now: Time) -> Vec<Retuning> {
        let decide = |(index, group): (usize, &mut Group)| {
            let telemetry = group.telemetry(now);
            Some(Retuning {
                decision: group.controller.as_mut()?.decide(telemetry.as_ref()),
                pinned: index > 0,
                policies: Arc::clone(&group.policies),
            })
        };
        self.groups
            .iter_mut()
            .enumerate()
            .filter_map(decide)
            .collect()
    }
}

impl Group {
    fn telemetry(&self, now: Time) -> Option<Telemetry> {
        Some(self.window.as_ref()?.telemetry(now, self.policies.iter()))
    }
}

impl Sink for Steering {
    #[inline(always)]
    fn record(&mut self, event: Event) {
        if self.is_watching
            && let Some(window) = &mut self.groups[self.group_of_hop[event.hop() as usize]].window
        {
            window.record(event);
        }
    }
}
