//! A lane's policies, and the telemetry and controllers that watch them.

use stormbreak::Policy;
use stormbreak::unstable::Time;
use stormbreak_dirb::{Controller, Window};
use stormbreak_measure::Knobs;
use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::{Arrival, Driver, Lane, NamedMode, Nanos, PolicyMap, Scenario, nanos};

use super::NEVER;
use crate::SimError;

#[derive(Debug)]
pub(super) struct Policies {
    map: PolicyMap,
    all: Vec<Policy>,
    /// The unpinned clients first, then each pinned client by itself.
    groups: Vec<Group>,
    group_of_client: Vec<usize>,
    pub(super) next_decision: Nanos,
}

/// Policies under one mesh rule: one window sees them all, and one controller retunes them all.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub(super) policies: Vec<Policy>,
    pub(super) window: Option<Box<Window>>,
    controller: Option<Controller>,
}

impl Group {
    fn add(&mut self, policy: &Policy, driver: Driver) -> Result<(), SimError> {
        self.policies.push(policy.clone());
        match driver {
            Driver::Library => {}
            Driver::Dirb => {
                self.window.get_or_insert_default();
                self.controller.get_or_insert_with(Controller::shipped);
            }
            Driver::Peer(peer) => {
                return Err(SimError::LiveOnly(NamedMode::Peer(peer).to_string()));
            }
        }
        Ok(())
    }
}

impl Policies {
    pub(super) fn new(scenario: &Scenario, lane: &Lane) -> Result<Self, SimError> {
        let map = scenario.policy_map(lane)?;
        let (mut all, mut groups) = (Vec::new(), vec![Group::default()]);
        let mut group_of_client = Vec::new();
        for (index, client) in (0..).zip(&scenario.clients) {
            let mut group = 0;
            if client.mode.is_some() {
                group = groups.len();
                groups.push(Group::default());
            }
            group_of_client.push(group);
            // States are laid out in the clients' order, so this client's new ones come next.
            let through = map.state_of(index, client.instances.saturating_sub(1)) + 1;
            for state in map.states().iter().take(through).skip(all.len()) {
                let policy = state.settings.build()?;
                groups[group].add(&policy, state.driver)?;
                all.push(policy);
            }
        }
        let mut policies = Self {
            map,
            all,
            groups,
            group_of_client,
            next_decision: NEVER,
        };
        policies.plan_decision_after(0);
        Ok(policies)
    }

    #[inline]
    pub(super) fn for_call(&self, arrival: Arrival) -> &Policy {
        &self.all[self.map.state_of(arrival.client, arrival.instance)]
    }

    pub(super) fn all(&self) -> &[Policy] {
        &self.all
    }

    pub(super) fn unpinned(&self) -> &Group {
        &self.groups[0]
    }

    pub(super) fn unpinned_mut(&mut self) -> &mut Group {
        &mut self.groups[0]
    }

    /// Shows one of `client`'s events to the window that watches it, if any does.
    #[inline(always)]
    pub(super) fn watch(&mut self, client: u32, event: Event) {
        let group = self.group_of_client[client as usize];
        if let Some(window) = &mut self.groups[group].window {
            window.record(event);
        }
    }

    /// Lets every controller decide.
    pub(super) fn retune(&mut self, now: Nanos, sink: &mut impl Sink) -> Result<(), SimError> {
        let steered = self.unpinned().controller.as_ref().map(Controller::period);
        if steered.map(nanos) == Some(now) {
            self.report_budget(0, sink);
        }
        for group in &mut self.groups {
            if let (Some(controller), Some(window)) = (&mut group.controller, &group.window) {
                controller.retune(window, Time::from_nanos(now), &group.policies)?;
            }
        }
        if steered.is_some() {
            self.report_budget(now, sink);
        }
        self.plan_decision_after(now);
        Ok(())
    }

    fn report_budget(&self, since: Nanos, sink: &mut impl Sink) {
        if let Some(budget) = self.unpinned().policies.first().and_then(Knobs::of) {
            sink.budget_set(since, budget);
        }
    }

    fn plan_decision_after(&mut self, now: Nanos) {
        let controller = self
            .groups
            .iter()
            .find_map(|group| group.controller.as_ref());
        self.next_decision = controller.map_or(NEVER, |controller| {
            now.saturating_add(nanos(controller.period()))
        });
    }
}
