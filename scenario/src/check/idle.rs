//! Settings that are valid, but that another setting leaves with nothing to do.

use stormbreak::unstable::duration::format;

use crate::model::{Limits, ModeEntry, Scenario, ShieldSpec};
use crate::policies::sharers;
use crate::topology::Topology;

/// A slip that is repeated over a large graph is told this many times.
const MOST_TOLD: usize = 20;

impl Scenario {
    /// A sentence for each setting that has no effect, since its writer probably meant it to.
    pub fn idle_settings(&self) -> Vec<String> {
        let topology = self.topology();
        let mut found = Vec::new();
        if topology.hops.iter().any(|hop| hop.limits == self.policy) {
            found.extend(idle_limits(&self.policy));
        }
        for (index, hop) in topology.hops.iter().enumerate() {
            if hop.limits != self.policy {
                let on_hop = |idle| format!("on the hop {}, {idle}", topology.hop_name(index));
                found.extend(idle_limits(&hop.limits).into_iter().map(on_hop));
            }
        }
        found.extend(self.idle_service_keys(&topology));
        for client in &self.clients {
            let is_late = client
                .spikes
                .iter()
                .any(|spike| spike.from >= self.duration);
            found.extend(is_late.then(|| {
                let name = &client.name;
                format!("a spike of `{name}` starts after calls have stopped; raise `duration`")
            }));
        }
        found.extend(self.unheard_pins(&topology));
        found.extend(self.unshared_host());
        found.truncate(MOST_TOLD);
        found
    }

    fn idle_service_keys(&self, topology: &Topology) -> Vec<String> {
        let prefix = if self.services.is_empty() {
            ""
        } else {
            "services."
        };
        let mut found = Vec::new();
        for service in &topology.services {
            let (name, spec) = (&service.name, &service.spec);
            let loses_workers = service.faults.iter().any(|fault| fault.workers.is_some());
            if spec.queue.is_some() && spec.workers.is_none() && !loses_workers {
                found.push(format!(
                    "{prefix}{name}.queue stays empty, as workers are unlimited; set `workers`"
                ));
            }
            if service.instances > 1 && service.hops.is_empty() {
                found.push(format!(
                    "{prefix}{name}.instances adds no capacity, and only splits the policy state \
                     of `calls`; set `workers` to the total"
                ));
            }
        }
        found
    }

    /// A pin changes the caller alone, so `cooperative` brings no shield with it.
    fn unheard_pins(&self, topology: &Topology) -> Vec<String> {
        let cooperates = |pin: &String| ModeEntry::named(pin).is_cooperative();
        let is_shielded = |name: &str| {
            let mut services = self.modes.iter().flat_map(|mode| self.services_under(mode));
            services.any(|it| it.name == name && it.shield.is_some_and(ShieldSpec::is_on))
        };
        let hops = topology.hops.iter().enumerate();
        hops.filter(|(_, hop)| hop.mode.as_ref().is_some_and(cooperates))
            .map(|(index, hop)| (index, &topology.services[hop.to].name))
            .filter(|(_, to)| !is_shielded(to))
            .take(MOST_TOLD)
            .map(|(index, to)| {
                format!(
                    "the hop {} is pinned to `cooperative`, but no shield hears it; give `{to}` \
                     `shield: {{kind: adaptive}}`",
                    topology.hop_name(index)
                )
            })
            .collect()
    }

    /// One budget and gate have one set of waits, so hops whose waits differ cannot share them.
    fn unshared_host(&self) -> Option<String> {
        let lane = self.custom_lane("", &stormbreak::Settings::new()).ok()?;
        let mut groups = sharers(&lane).ok()?;
        groups.retain(|group| !lane.hops[group.hops[0]].pinned);
        groups.iter().enumerate().find_map(|(index, group)| {
            let other = groups[..index].iter().find(|other| other.meet(group))?;
            let [one, other] = [other, group].map(|it| lane.topology.hop_name(it.hops[0]));
            Some(format!(
                "the hops {one} and {other} go to one host but differ in `base`, `factor` or \
                 `cap`, so each has a budget and a gate of its own"
            ))
        })
    }
}

fn idle_limits(limits: &Limits) -> Vec<String> {
    let mut found = Vec::new();
    if limits.base > limits.cap {
        found.push(format!(
            "policy.base ({}) is above policy.cap ({}), so waits never grow; raise `cap`",
            format(limits.base),
            format(limits.cap)
        ));
    }
    if let (Some(timeout), Some(deadline)) = (limits.attempt_timeout, limits.deadline)
        && timeout > deadline
    {
        found.push(format!(
            "policy.attempt_timeout ({}) is above policy.deadline ({}), so a slow attempt is \
             never retried; lower it",
            format(timeout),
            format(deadline)
        ));
    }
    found
}
