//! An outline as lines: one for each service and hop, since a large graph would not fit in one.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use stormbreak_scenario::BACKEND;

use super::timestamp::micros;
use crate::Outline;

/// One service of an outline.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Service {
    /// The lane. Absent: every lane that has no outline of its own.
    pub lane: Option<String>,
    /// Its place among the services, from 0.
    pub index: u32,
    /// How many services there are.
    pub count: u32,
    /// Its name.
    pub name: String,
    /// Requests that it serves at once, if there is a limit.
    pub workers: Option<u32>,
    /// Requests a second that it can answer while all is well, if there is a limit.
    pub capacity: Option<f64>,
    /// Whether a shield guards it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shield: bool,
    /// Whether its writer runs it, and so knows better than one that has only read the scenario.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
}

/// One hop of an outline.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    /// The lane. Absent: every lane that has no outline of its own.
    pub lane: Option<String>,
    /// Its place among the hops, from 0.
    pub index: u32,
    /// How many hops there are.
    pub count: u32,
    /// The caller's name.
    pub from: String,
    /// The called service's name.
    pub to: String,
    /// Whether the caller is a client, and not a service.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_client: bool,
    /// How many calls one request makes on it.
    pub times: u32,
    /// The share of the clients' calls that need it.
    pub share: f64,
    /// How long its caller waits for one answer.
    pub attempt_timeout_us: Option<u64>,
    /// How long a whole call may take.
    pub deadline_us: Option<u64>,
    /// How long one can take, given its attempts and waits too.
    pub longest_call_us: Option<u64>,
    /// Whether its requests tell a shield how long they have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cooperates: bool,
    /// Its policy settings in full, where they are not the lane's.
    pub policy: Option<serde_json::Value>,
    /// Whether its writer runs it, and so knows better than one that has only read the scenario.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
}

/// One line of an outline.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Part {
    /// A service.
    Service(Service),
    /// A hop.
    Hop(Hop),
}

/// The lines of the outline of `lane`, or of every lane that has none of its own. There are none
/// for clients that call one bare backend with the lane's policy, which a reader assumes.
pub fn outline<'a>(lane: Option<&'a str>, outline: &'a Outline) -> impl Iterator<Item = Part> {
    let Outline { services, hops } = outline;
    let is_assumed = matches!(&services[..], [only] if only.name == BACKEND && !only.shield)
        && hops.iter().all(|hop| hop.policy.is_none());
    let of_services = (0..).zip(services).map(move |(index, service)| {
        Part::Service(Service {
            lane: lane.map(str::to_owned),
            index,
            count: services.len() as u32,
            name: service.name.clone(),
            workers: service.workers,
            capacity: service.capacity,
            shield: service.shield,
            own: false,
        })
    });
    let of_hops = (0..).zip(hops).map(move |(index, hop)| {
        Part::Hop(Hop {
            lane: lane.map(str::to_owned),
            index,
            count: hops.len() as u32,
            from: hop.from.clone(),
            to: services[hop.to].name.clone(),
            from_client: hop.caller.is_none(),
            times: hop.times,
            share: hop.share,
            attempt_timeout_us: hop.attempt_timeout.map(micros),
            deadline_us: hop.deadline.map(micros),
            longest_call_us: hop.longest_call.map(micros),
            cooperates: hop.cooperates,
            policy: hop.policy.clone(),
            own: false,
        })
    });
    of_services.chain(of_hops).take_while(move |_| !is_assumed)
}
