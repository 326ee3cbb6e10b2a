//! Which services fell of their own accord, and which only with those that they call.
//!
//! Order in time cannot tell: failure climbs a chain within one slice, and a caller's timeouts can
//! fire before its callee's. So from the first service to show trouble we walk down, for as long
//! as a callee was just then failing or slow enough to explain it.

use std::ops::Range;

use stormbreak_measure::{DisturbanceKind, Frame, Series};

use super::health::{Health, Overload, Spell, Tally};

/// A fault that began on a service at most this many seconds before its trouble is the cause of it.
const RECENT: f64 = 10.0;

/// What went wrong with a service.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trouble {
    Overloaded(Overload),
    /// Attempts on it failed, with no sign of overload.
    Failing,
    /// Its answers came too late, with no sign of overload.
    Slow,
}

impl Trouble {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Overloaded(_) => "overloaded",
            Self::Failing => "failing",
            Self::Slow => "slow",
        }
    }
}

/// One service's trouble, and the second at which it began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fall {
    pub(crate) service: usize,
    pub(crate) at: f64,
    pub(crate) trouble: Trouble,
    /// The share of the attempts on it that went bad in the first seconds.
    pub(crate) bad_share: f64,
}

/// What befell one lane's services.
#[derive(Debug, Default)]
pub(crate) struct Falls {
    /// Whether the results say how any attempt ended.
    pub(crate) are_known: bool,
    /// The cause of the first trouble.
    pub(crate) first: Option<Fall>,
    /// For each service, what it suffered beyond passing on its callees' failures: overload, if it
    /// ever came to that.
    pub(crate) own: Vec<Option<Fall>>,
}

struct Search<'a> {
    health: Vec<Health<'a>>,
    callees: Vec<Vec<usize>>,
    callers: Vec<Vec<usize>>,
    /// For each service, when its faults begin and end.
    faults: Vec<Vec<Range<f64>>>,
}

impl Falls {
    pub(super) fn of(series: &Series, frame: &Frame) -> Self {
        let count = series.outline.services.len();
        let mut falls = Self {
            own: vec![None; count],
            ..Self::default()
        };
        if series.services.len() != count {
            return falls;
        }
        let search = Search::new(series, frame);
        falls.are_known = search.health.iter().any(Health::is_known);
        let spells: Vec<_> = (0..count).map(|service| search.spell(service)).collect();
        let fallen = || (0..count).filter_map(|service| Some((service, spells[service]?)));
        for (service, spell) in fallen() {
            let health = &search.health[service];
            let is_origin = search.blamed_callee(service, service, spell).is_none();
            let origin = is_origin.then(|| search.fall(service, spell));
            let backlog = (health.first_backlog()).map(|spell| (spell.from, Overload::Queue));
            let overloads = health.first_overload(spell.from).into_iter().chain(backlog);
            let overload = overloads.min_by(|a, b| a.0.total_cmp(&b.0));
            let overload = overload.map(|(at, overload)| Fall {
                at,
                trouble: Trouble::Overloaded(overload),
                ..search.fall(service, spell)
            });
            falls.own[service] = overload.or(origin);
        }
        let earliest = fallen().min_by(|a, b| a.1.from.total_cmp(&b.1.from));
        falls.first = earliest.map(|(victim, spell)| {
            let cause = search.cause(victim, spell);
            let own = spells[cause].filter(|own| own.from <= spell.to);
            let mut fall = search.fall(cause, own.unwrap_or(spell));
            // A fault makes a service slow at once, however long it takes for anyone to give up.
            let struck = (search.struck_at(cause, spell)).filter(|_| fall.trouble == Trouble::Slow);
            fall.at = struck.map_or(spell.from, |at| at.min(spell.from));
            falls.own[cause].get_or_insert(fall);
            fall
        });
        falls
    }
}

impl<'a> Search<'a> {
    fn new(series: &'a Series, frame: &Frame) -> Self {
        let services = &series.outline.services;
        let (mut callees, mut callers) =
            (vec![vec![]; services.len()], vec![vec![]; services.len()]);
        for hop in &series.outline.hops {
            if let Some(caller) = hop.caller {
                callees[caller].push(hop.to);
                callers[hop.to].push(caller);
            }
        }
        let faults = services.iter().map(|service| {
            (frame.disturbances.iter())
                .filter(|it| !matches!(it.kind, DisturbanceKind::Spike(_)))
                .filter(|it| it.service.as_ref() == Some(&service.name))
                .map(|it| it.from.as_secs_f64()..it.to.as_secs_f64())
                .collect()
        });
        let health = (services.iter().zip(&series.services))
            .map(|(service, bins)| Health::new(service, bins, frame.duration.as_secs_f64()));
        Self {
            health: health.collect(),
            callees,
            callers,
            faults: faults.collect(),
        }
    }

    /// The first trouble that `service` showed, its own or not.
    fn spell(&self, service: usize) -> Option<Spell> {
        let health = &self.health[service];
        let bad = |service: &usize| {
            let health = &self.health[*service];
            health.tally(health.whole_run()).bad()
        };
        let below: f64 = self.callees[service].iter().map(bad).sum();
        let failing = health.first_failing(below > bad(&service) / 2.0);
        let failing = failing.filter(|&spell| !self.was_cancelled(service, spell));
        (failing.into_iter().chain(health.first_backlog())).min_by(|a, b| a.from.total_cmp(&b.from))
    }

    /// An attempt that is cancelled with the request that made it counts as timed out, though its
    /// service may have been as quick as ever.
    fn was_cancelled(&self, service: usize, spell: Spell) -> bool {
        let health = &self.health[service];
        let times_out = |service: &usize| {
            let tally = self.health[*service].tally(spell.from..spell.alarm);
            tally.timeouts > tally.failures
        };
        let tally = health.tally(spell.from..spell.alarm);
        times_out(&service)
            && self.callers[service].iter().any(times_out)
            && !(health.is_slow(&tally) || health.overload(&tally).is_some())
            && !self.was_struck(service, spell)
    }

    fn was_struck(&self, service: usize, spell: Spell) -> bool {
        self.struck_at(service, spell).is_some()
    }

    /// When a fault began on `service` that is recent enough to be the cause of `spell`.
    fn struck_at(&self, service: usize, spell: Spell) -> Option<f64> {
        let recent = spell.from - RECENT..spell.alarm;
        (self.faults[service].iter())
            .find(|fault| recent.contains(&fault.start) && fault.end > spell.from)
            .map(|fault| fault.start)
    }

    /// The service at the end of the trail from `victim`.
    fn cause(&self, victim: usize, spell: Spell) -> usize {
        let mut cause = victim;
        // A log can describe a cycle.
        for _ in 0..self.health.len() {
            match self.blamed_callee(cause, victim, spell) {
                Some(callee) => cause = callee,
                None => break,
            }
        }
        cause
    }

    /// The callee of `service` that best explains the `spell` of `victim`, if any does.
    fn blamed_callee(&self, service: usize, victim: usize, spell: Spell) -> Option<usize> {
        let suffered = self.health[victim].tally(spell.from..spell.alarm);
        let suffered_in_all = self.health[victim].tally(spell.from..spell.to);
        let is_struck = self.was_struck(service, spell);
        let blame = |&callee: &usize| {
            let health = &self.health[callee];
            let now = health.tally(spell.from..spell.alarm);
            // A callee's failures reach its caller only after the waits between retries.
            let lately = health.tally(spell.from - 1.0..spell.alarm);
            // The first moments hold too few attempts to rule out chance.
            let in_all = health.tally(spell.from - 1.0..spell.to);
            let is_failing = (health.is_failing(&now) || health.is_failing(&lately))
                && explains(&in_all, &suffered_in_all);
            let is_suspect = health.is_slow(&now)
                || (is_failing && explains(&lately, &suffered))
                || health.overload(&now) == Some(Overload::Queue)
                    && now.in_flight > suffered.in_flight / 2.0;
            let is_struck_too = self.was_struck(callee, spell);
            let weight = (is_struck_too, (lately.bad() + now.in_flight) as u64);
            (is_suspect && (is_struck_too || !is_struck)).then_some((weight, callee))
        };
        let worst = self.callees[service].iter().filter_map(blame).max();
        worst.map(|(_, callee)| callee)
    }

    fn fall(&self, service: usize, spell: Spell) -> Fall {
        let health = &self.health[service];
        let (start, whole) = (
            health.tally(spell.from..spell.alarm),
            health.tally(spell.from..spell.to),
        );
        let trouble = match health.overload_at_start(spell) {
            Some(overload) => Trouble::Overloaded(overload),
            None if whole.failures > whole.timeouts && health.is_failing(&whole) => {
                Trouble::Failing
            }
            None if whole.timeouts > whole.failures || health.is_slow(&start) => Trouble::Slow,
            None => Trouble::Failing,
        };
        Fall {
            service,
            at: spell.from,
            trouble,
            bad_share: whole.bad_share(),
        }
    }
}

/// Whether a callee's bad attempts are enough to account for a caller's. Its timeouts account only
/// for failures, since the caller's own timeouts may be what cancelled them.
fn explains(callee: &Tally, caller: &Tally) -> bool {
    let enough = (caller.bad() / 2.0).max(1.0);
    callee.failures + callee.timeouts.min(caller.failures) >= enough
}
