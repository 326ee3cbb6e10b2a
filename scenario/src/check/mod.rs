//! The rules that a scenario's values must keep, alone and together.

mod capacity;
mod graph;
mod idle;
mod load;
mod values;

use std::collections::{HashMap, HashSet};

use self::capacity::{check_backend, check_faults};
use self::graph::{Directory, check_paths, first_unreachable};
use self::load::check_load;
use self::values::{
    Checked, check_count, check_duration, check_limits, check_name, check_share, require,
};
use crate::bounds;
use crate::error::Flaw;
use crate::key_path::KeyPath;
use crate::lane::Lane;
use crate::model::{BackendOverrides, BackendSpec, HopLimits, ModeEntry, Scenario, ServiceSpec};
use crate::modes::{NamedMode, canonical, lane_name};
use crate::suggest::did_you_mean;
use crate::topology::{Topology, hop_name};

/// For each service, the places of those that it calls.
type Callees = Vec<Vec<usize>>;

impl Scenario {
    pub(crate) fn first_flaw(&self) -> Checked {
        let root = KeyPath::default();
        check_name(&self.name, &root.key("name"))?;
        let at = root.key("duration");
        require!(!self.duration.is_zero(), at, "must be above zero");
        check_duration(self.duration, &at)?;
        check_backend(&self.backend, &root.key("backend"))?;
        self.check_service_names(&root.key("services"))?;
        let services = self.services_under(&ModeEntry::default());
        let directory = Directory::new(&services);

        let at = root.key("faults");
        check_count(self.faults.len(), bounds::WINDOWS, &at)?;
        let struck = (self.faults.iter().enumerate()).map(|(index, fault)| {
            directory.find(fault.service.as_deref(), &at.index(index).key("service"))
        });
        check_faults(&self.faults, &struck.collect::<Result<Vec<_>, _>>()?, &at)?;
        check_limits(&self.policy, &root.key("policy"))?;
        self.check_mode_names(&root.key("modes"))?;
        let entries = self.check_clients(&directory, &root.key("clients"))?;
        let mut callees = self.check_services(&services, &|it| root.key("services").index(it))?;
        for (index, entry) in self.modes.iter().enumerate() {
            let in_mode = self.check_mode(entry, &directory, &root.key("modes").index(index))?;
            (callees.iter_mut().zip(in_mode)).for_each(|(all, more)| all.extend(more));
        }
        if let Some(index) = first_unreachable(&entries, &callees) {
            let name = &services[index].name;
            return Err(Flaw {
                at: root.key("services").index(index),
                message: format!(
                    "`{name}` is unreachable: no client's calls lead to it; call it, or remove it"
                ),
            });
        }
        let topology = self.topology();
        check_hop_names(&topology, &root.key("services"))?;
        let by_hop = topology.calls_by_hop(|load| load.expected_calls(self.duration));
        let calls: f64 = by_hop.iter().sum();
        require!(
            calls <= bounds::CALLS,
            root.key("clients"),
            "would start {calls:.0} calls, and the limit is {}; lower a rate or `duration`",
            bounds::CALLS
        );
        Ok(())
    }

    fn check_service_names(&self, at: &KeyPath) -> Checked {
        check_count(self.services.len(), bounds::SERVICES, at)?;
        let clients: HashSet<_> = self.clients.iter().map(|client| &client.name).collect();
        let mut names = HashSet::new();
        for (index, ServiceSpec { name, .. }) in self.services.iter().enumerate() {
            let at = at.index(index).key("name");
            check_name(name, &at)?;
            require!(
                names.insert(name),
                at,
                "two services are named `{name}`; rename one"
            );
            require!(
                !clients.contains(name),
                at,
                "a client is named `{name}` too, so their hops could not be told apart; rename one"
            );
        }
        Ok(())
    }

    /// `place` says where in the file each service stands.
    fn check_services(
        &self,
        services: &[ServiceSpec],
        place: &dyn Fn(usize) -> KeyPath,
    ) -> Result<Callees, Flaw> {
        let (directory, mut callees, mut hops) = (Directory::new(services), Vec::new(), 0);
        let mut instances: u64 = self.clients.iter().map(|it| u64::from(it.instances)).sum();
        for (index, service) in services.iter().enumerate() {
            let at = place(index);
            check_backend(&service.laid_over(&BackendSpec::default()), &at)?;
            for (key, text) in [("host", &service.host), ("route", &service.route)] {
                (text.iter()).try_for_each(|text| check_name(text, &at.key(key)))?;
            }
            hops += service.calls().len();
            require!(
                hops <= bounds::HOPS,
                at.key("calls"),
                "the limit for all services together is {} calls",
                bounds::HOPS
            );
            let own = service.instances.unwrap_or(1);
            instances += u64::from(own) * service.calls().len() as u64;
            require!(
                own >= 1 && instances <= bounds::INSTANCES,
                at.key("instances"),
                "must be at least 1, and the limit for all hops together is {}",
                bounds::INSTANCES
            );
            let mut called = Vec::new();
            for (index, call) in service.calls().iter().enumerate() {
                let at = at.key("calls").index(index);
                called.push(directory.find(Some(&call.to), &at.key("to"))?);
                require!(call.times >= 1, at.key("times"), "must be at least 1");
                check_share(call.share.unwrap_or(1.0), &at.key("share"))?;
                self.check_hop(&call.policy, call.mode.as_deref(), &at)?;
            }
            callees.push(called);
        }
        check_paths(services, &callees, &|service| place(service).key("calls"))?;
        Ok(callees)
    }

    fn check_hop(&self, limits: &HopLimits, mode: Option<&str>, at: &KeyPath) -> Checked {
        check_limits(&self.policy.with(limits), &at.key("policy"))?;
        if let Some(Err(error)) = mode.map(|mode| self.mode(mode)) {
            let (at, message) = (at.key("mode"), error.to_string());
            return Err(Flaw { at, message });
        }
        Ok(())
    }

    fn check_mode_names(&self, at: &KeyPath) -> Checked {
        require!(
            !self.modes.is_empty(),
            at,
            "is empty; name a mode, or leave the key out for the usual ones"
        );
        check_count(self.modes.len(), bounds::MODES, at)?;
        let mut names = HashSet::new();
        for (index, entry) in self.modes.iter().enumerate() {
            let (at, name) = (at.index(index), lane_name(&entry.name));
            check_name(&entry.name, &at)?;
            if let (Err(error), true) = (name.parse::<NamedMode>(), entry.is_only_a_name()) {
                let message = error.to_string();
                return Err(Flaw { at, message });
            }
            // A pinned hop runs these in other lanes, which should not get the blame.
            entry.settings_under(&self.policy, &at).map(drop)?;
            require!(
                names.insert(canonical(&name)),
                at,
                "`{name}` is listed twice; remove one or give it another name"
            );
        }
        Ok(())
    }

    /// Gives the calls of the mode's services, if it changes any.
    fn check_mode(
        &self,
        entry: &ModeEntry,
        directory: &Directory<'_>,
        at: &KeyPath,
    ) -> Result<Callees, Flaw> {
        require!(
            !self.is_graph() || entry.backend == BackendOverrides::default(),
            at.key("backend"),
            "there are several services; name one, as in `services: [{{name: {}, ...}}]`",
            self.services[0].name
        );
        let backend = entry.backend.laid_over(&self.backend);
        check_backend(&backend, &at.key("backend"))?;
        let mut changed = Vec::new();
        for (index, service) in entry.services.iter().enumerate() {
            let at = at.key("services").index(index).key("name");
            let place = directory.find(Some(&service.name), &at)?;
            require!(
                !changed.contains(&place),
                at,
                "`{}` is listed twice; join the two",
                service.name
            );
            changed.push(place);
        }
        let place = |service| match changed.iter().position(|&it| it == service) {
            Some(index) => at.key("services").index(index),
            None => at.key("services"),
        };
        let callees = match changed.is_empty() {
            true => Vec::new(),
            false => self.check_services(&self.services_under(entry), &place)?,
        };
        check_hop_entries(entry, &self.lower(entry, at)?, &at.key("hops"))?;
        Ok(callees)
    }

    /// Gives the place of the service that each calls.
    fn check_clients(&self, directory: &Directory<'_>, at: &KeyPath) -> Result<Vec<usize>, Flaw> {
        require!(
            !self.clients.is_empty(),
            at,
            "is empty; add a client such as {{name: web, rate: 200}}"
        );
        check_count(self.clients.len(), bounds::CLIENTS, at)?;
        let (mut names, mut entries, mut instances) = (HashSet::new(), Vec::new(), 0);
        for (index, client) in self.clients.iter().enumerate() {
            let at = at.index(index);
            check_name(&client.name, &at.key("name"))?;
            require!(
                names.insert(&client.name),
                at.key("name"),
                "two clients are named `{}`; rename one",
                client.name
            );
            instances += u64::from(client.instances);
            require!(
                client.instances >= 1 && instances <= bounds::INSTANCES,
                at.key("instances"),
                "must be at least 1, and the limit for all clients together is {}",
                bounds::INSTANCES
            );
            check_load(client, self.duration, &at)?;
            entries.push(directory.find(client.to.as_deref(), &at.key("to"))?);
            self.check_hop(&client.policy, client.mode.as_deref(), &at)?;
        }
        Ok(entries)
    }
}

/// Names may hold dots, and a flag that names one hop must not reach another.
fn check_hop_names(topology: &Topology, at: &KeyPath) -> Checked {
    let mut callers = HashMap::new();
    for (index, hop) in topology.hops.iter().enumerate() {
        let name = topology.hop_name(index);
        let other = *callers.entry(name.clone()).or_insert(&hop.from);
        require!(
            *other == hop.from,
            at.index(hop.to).key("name"),
            "a hop of `{other}` and one of `{}` would both be named `{name}`; rename one",
            hop.from
        );
    }
    Ok(())
}

fn check_hop_entries(entry: &ModeEntry, lane: &Lane, at: &KeyPath) -> Checked {
    let topology = &lane.topology;
    let ends = topology.hops.iter();
    let ends = ends.map(|hop| (&hop.from, &topology.services[hop.to].name));
    let (known, mut listed): (HashSet<_>, _) = (ends.collect(), HashSet::new());
    for (index, hop) in entry.hops.iter().enumerate() {
        let (at, ends) = (at.index(index), (&hop.from, &hop.to));
        let hint = || {
            let names: Vec<_> = (0..topology.hops.len())
                .map(|it| topology.hop_name(it))
                .collect();
            did_you_mean(
                &hop_name(&hop.from, &hop.to),
                names.iter().map(String::as_str),
            )
        };
        require!(
            known.contains(&ends),
            at,
            "`{}` does not call `{}`; {}",
            hop.from,
            hop.to,
            hint()
        );
        require!(
            listed.insert(ends),
            at,
            "this hop is listed twice; join the two"
        );
    }
    Ok(())
}
