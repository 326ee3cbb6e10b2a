//! The rules for who calls whom: every name is known, no path loops, and none is too long or wide.

use std::collections::HashMap;

use super::values::{Checked, require};
use crate::bounds;
use crate::error::Flaw;
use crate::key_path::KeyPath;
use crate::model::ServiceSpec;
use crate::suggest::did_you_mean;

/// A scenario's services, by name.
pub(super) struct Directory<'a> {
    services: &'a [ServiceSpec],
    places: HashMap<&'a str, usize>,
}

impl<'a> Directory<'a> {
    pub(super) fn new(services: &'a [ServiceSpec]) -> Self {
        let places = services.iter().map(|it| &*it.name).zip(0..).collect();
        Self { services, places }
    }

    /// The place of the service that the key at `at` names. It may be left out if there is one.
    pub(super) fn find(&self, name: Option<&str>, at: &KeyPath) -> Result<usize, Flaw> {
        let names = || self.services.iter().map(|service| &*service.name);
        let message = match name {
            None if self.services.len() == 1 => return Ok(0),
            Some(name) if let Some(&place) = self.places.get(name) => return Ok(place),
            Some(name) => format!("unknown service `{name}`; {}", did_you_mean(name, names())),
            None => {
                let choices = names().collect::<Vec<_>>().join(", ");
                format!("is needed where there are several services; the choices are {choices}")
            }
        };
        let at = at.clone();
        Err(Flaw { at, message })
    }
}

/// What lies at and below a service.
#[derive(Clone, Copy)]
struct Extent {
    depth: usize,
    requests: u64,
}

/// Walks every path once. Its recursion is no deeper than there are services.
struct Walk<'a> {
    services: &'a [ServiceSpec],
    /// For each service, the places of those that it calls.
    callees: &'a [Vec<usize>],
    calls_at: &'a dyn Fn(usize) -> KeyPath,
    extents: Vec<Option<Extent>>,
    path: Vec<usize>,
}

/// `calls_at` says where in the file each service's `calls` stand.
pub(super) fn check_paths(
    services: &[ServiceSpec],
    callees: &[Vec<usize>],
    calls_at: &dyn Fn(usize) -> KeyPath,
) -> Checked {
    let mut walk = Walk {
        services,
        callees,
        calls_at,
        extents: vec![None; services.len()],
        path: Vec::new(),
    };
    (0..services.len()).try_for_each(|service| walk.extent(service).map(drop))
}

impl Walk<'_> {
    fn extent(&mut self, service: usize) -> Result<Extent, Flaw> {
        if let Some(known) = self.extents[service] {
            return Ok(known);
        }
        self.path.push(service);
        let mut extent = Extent {
            depth: 1,
            requests: 1,
        };
        for (index, &callee) in self.callees[service].iter().enumerate() {
            self.check_no_cycle(service, index, callee)?;
            let below = self.extent(callee)?;
            let times = self.services[service].calls()[index].times;
            extent.depth = extent.depth.max(below.depth + 1);
            extent.requests += below.requests * u64::from(times);
            self.check_extent(service, index, extent)?;
        }
        self.path.pop();
        self.extents[service] = Some(extent);
        Ok(extent)
    }

    fn check_no_cycle(&self, service: usize, index: usize, callee: usize) -> Checked {
        let Some(start) = self.path.iter().position(|&it| it == callee) else {
            return Ok(());
        };
        let cycle = self.path[start..].iter().chain([&callee]);
        let names: Vec<&str> = cycle.map(|&it| &*self.services[it].name).collect();
        Err(Flaw {
            at: (self.calls_at)(service).index(index).key("to"),
            message: format!(
                "closes a cycle, which no request could leave: {}",
                names.join(" → ")
            ),
        })
    }

    fn check_extent(&self, service: usize, index: usize, extent: Extent) -> Checked {
        let (name, at) = (&self.services[service].name, || (self.calls_at)(service));
        require!(
            extent.depth <= bounds::DEPTH,
            at().index(index),
            "makes a chain of {} services from `{name}`; the limit on depth is {}",
            extent.depth,
            bounds::DEPTH
        );
        require!(
            extent.requests <= bounds::REQUESTS_PER_CALL,
            at().index(index),
            "makes one call to `{name}` take {} requests or more before any retry; the limit is {}",
            extent.requests,
            bounds::REQUESTS_PER_CALL
        );
        Ok(())
    }
}

/// The first service that no path leads to from `entries`.
pub(super) fn first_unreachable(entries: &[usize], callees: &[Vec<usize>]) -> Option<usize> {
    let (mut reached, mut next) = (vec![false; callees.len()], entries.to_vec());
    while let Some(service) = next.pop() {
        if !std::mem::replace(&mut reached[service], true) {
            next.extend(&callees[service]);
        }
    }
    reached.iter().position(|reached| !reached)
}
