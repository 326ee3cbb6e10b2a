//! The hops that a lane's traffic lines name, and how many lines of each kind are on each.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use stormbreak_scenario::bounds::CLIENTS;

use super::error::{HOPS, PARTIES, PARTY, one_too_many};
use super::names::Names;
use crate::line::Ends;

#[derive(Debug, Default)]
pub(super) struct HopLog {
    /// The clients that `run` lines list, or that lines without a `hop` name.
    pub(super) clients: Names,
    /// The names in `hop` fields.
    parties: Names,
    numbers: BTreeMap<Label, u16>,
    /// In the order met. A record's `hop` indexes this.
    tallies: Vec<(Label, Tally)>,
}

/// As much as a line says of its hop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Nothing,
    Client(u32),
    Ends(Option<u32>, u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) requests: u64,
    pub(super) attempts: u64,
    pub(super) calls: u64,
    /// The attempts that those calls say that they made.
    pub(super) attempts_of_calls: u64,
    /// When the last of them started, in microseconds since the Unix epoch.
    pub(super) last_call: Option<i64>,
}

/// One hop as lines name it. It has no `to` if they are of a run with one backend.
pub(super) struct Traffic<'a> {
    pub(super) from: Option<&'a str>,
    pub(super) to: Option<&'a str>,
    pub(super) tally: Tally,
}

impl Tally {
    pub(super) fn absorb(&mut self, other: &Self) {
        self.requests += other.requests;
        self.attempts += other.attempts;
        self.calls += other.calls;
        self.attempts_of_calls += other.attempts_of_calls;
        self.last_call = self.last_call.max(other.last_call);
    }

    /// Whether the caller wrote any of the lines.
    pub(super) fn has_callers_lines(&self) -> bool {
        self.attempts + self.calls > 0
    }

    /// Whether any line shows that a request was sent.
    pub(super) fn has_sent(&self) -> bool {
        self.requests + self.attempts + self.attempts_of_calls > 0
    }
}

impl HopLog {
    pub(super) fn client(&mut self, name: &str) -> Result<u32, String> {
        self.clients.number(name, "client", CLIENTS)
    }

    /// The number and tally of the hop of a line with these fields. The error names a limit.
    pub(super) fn of_line(
        &mut self,
        hop: Option<&Ends<'_>>,
        client: Option<&str>,
    ) -> Result<(u16, &mut Tally), String> {
        let label = match (hop, client) {
            (None, None) => Label::Nothing,
            (None, Some(client)) => Label::Client(self.client(client)?),
            (Some(Ends(from, to)), _) => {
                let mut party = |name| self.parties.number(name, PARTY, PARTIES);
                let from = from.as_ref().map(|name| &*name.0).or(client);
                Label::Ends(from.map(&mut party).transpose()?, party(&to.0)?)
            }
        };
        let number = match self.numbers.entry(label) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(_) if self.tallies.len() >= HOPS => {
                return Err(one_too_many("hop", HOPS));
            }
            Entry::Vacant(new) => {
                self.tallies.push((label, Tally::default()));
                *new.insert(self.tallies.len() as u16 - 1)
            }
        };
        Ok((number, &mut self.tallies[usize::from(number)].1))
    }

    /// Every hop, by its number.
    pub(super) fn traffic(&self) -> Vec<Traffic<'_>> {
        let (clients, parties) = (self.clients.by_number(), self.parties.by_number());
        let party = |number: u32| parties[number as usize];
        let named = |&(label, tally): &(Label, Tally)| {
            let (from, to) = match label {
                Label::Nothing => (None, None),
                Label::Client(number) => (Some(clients[number as usize]), None),
                Label::Ends(from, to) => (from.map(party), Some(party(to))),
            };
            Traffic { from, to, tally }
        };
        self.tallies.iter().map(named).collect()
    }
}
