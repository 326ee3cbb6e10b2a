//! The `service` and `hop` lines of one outline, of which each agent's log holds a copy.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use stormbreak_scenario::bounds::SERVICES;

use super::error::{HOP_POLICY_BYTES, HOPS, PARTIES, PARTY, one_too_many};
use super::names::Names;
use crate::line::{Hop, Service};

#[derive(Debug, Default)]
pub(super) struct OutlineLog {
    pub(super) services: Numbered<Service>,
    pub(super) hops: Numbered<Hop>,
    parties: Names,
    /// The earliest settings that the first hop's own caller gave, with their time.
    first_settings: Option<(i64, Option<Value>)>,
}

/// Lines that each give their index in a list, and its length. Where they disagree, one that
/// is its writer's own holds, and then the latest.
#[derive(Debug)]
pub(super) struct Numbered<T> {
    /// Each with whether it is its writer's own and its time, by index.
    lines: BTreeMap<u32, ((bool, i64), T)>,
    /// The latest line's time and count.
    count: Option<(i64, u32)>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            lines: BTreeMap::new(),
            count: None,
        }
    }
}

impl<T: Serialize + PartialEq> Numbered<T> {
    fn put(&mut self, at: i64, own: bool, index: u32, count: u32, line: T) {
        self.count = self.count.max(Some((at, count)));
        // The text settles a tie, which the order of the lines must not.
        let text = |line: &T| serde_json::to_string(line).ok();
        let rank = (own, at);
        let wins = |(other, old): &((bool, i64), T)| {
            rank > *other || (rank == *other && line != *old && text(&line) > text(old))
        };
        if self.lines.get(&index).is_none_or(wins) {
            self.lines.insert(index, (rank, line));
        }
    }

    /// How long the list is said to be.
    pub(super) fn count(&self) -> Option<usize> {
        self.count.map(|(_, count)| count as usize)
    }

    /// Those that were found, in order.
    pub(super) fn found(&self) -> impl Iterator<Item = &T> {
        let count = self.count.map_or(0, |(_, count)| count);
        self.lines.range(..count).map(|(_, (_, line))| line)
    }
}

impl OutlineLog {
    pub(super) fn is_empty(&self) -> bool {
        self.services.count.is_none() && self.hops.count.is_none()
    }

    /// When the first hop got its last settings, if it began with others.
    pub(super) fn settings_changed(&self) -> Option<i64> {
        let ((_, at), last) = self.hops.lines.get(&0)?;
        (self.first_settings.as_ref()?.1 != last.policy).then_some(*at)
    }

    /// The error names a limit.
    pub(super) fn service(&mut self, at: i64, line: Service) -> Result<(), String> {
        if line.index as usize >= SERVICES {
            return Err(one_too_many("service", SERVICES));
        }
        self.parties.number(&line.name, PARTY, PARTIES)?;
        self.services
            .put(at, line.own, line.index, line.count, line);
        Ok(())
    }

    /// The error names a limit.
    pub(super) fn hop(&mut self, at: i64, line: Hop) -> Result<(), String> {
        if line.index as usize >= HOPS {
            return Err(one_too_many("hop", HOPS));
        }
        if (line.policy.as_ref()).is_some_and(|it| it.to_string().len() > HOP_POLICY_BYTES) {
            return Err(format!(
                "a hop's policy is over the limit of {HOP_POLICY_BYTES} bytes"
            ));
        }
        for name in [&line.from, &line.to] {
            self.parties.number(name, PARTY, PARTIES)?;
        }
        let is_earliest = (self.first_settings.as_ref()).is_none_or(|(then, _)| at < *then);
        if line.own && line.index == 0 && is_earliest {
            self.first_settings = Some((at, line.policy.clone()));
        }
        self.hops.put(at, line.own, line.index, line.count, line);
        Ok(())
    }
}
