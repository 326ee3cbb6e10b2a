//! The lines of a log, as both the agents and the parser know them. docs/log.md describes them
//! for users.
//!
//! A line is one flat JSON object: the fields of [`Header`], in that order, then those of the
//! body that its `event` names. Bodies ignore fields that they do not know, so each can be read
//! straight from a whole line.

mod outline;
mod timestamp;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::outline::{Hop, Part, Service, outline};
pub use self::timestamp::{Timestamp, micros};
use crate::event::Outcome;

/// The lane of a request that names none.
pub const DEFAULT_LANE: &str = "default";
/// The most lanes of one agent, and of one set of logs.
pub const MOST_LANES: usize = 256;
/// The longest name or call id in a header, in bytes. Encoding makes up to 12 of a character.
pub const SENT_NAME_BYTES: usize = 12 * stormbreak_scenario::bounds::NAME_CHARS;
/// The `stop` of a call that ended because the request that made it was dropped.
pub const CANCELLED: &str = "cancelled";

/// What every line starts with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The format's version.
    pub version: u32,
    /// The moment that the line is about, which can be earlier than when it was written.
    pub timestamp: Timestamp,
    /// Which body follows.
    pub event: Kind,
}

/// The fields of one kind of line.
pub trait Body: Serialize {
    /// The `event` of such a line.
    fn kind(&self) -> Kind;

    /// Whether a reader of version 1 would misread the line, and so must be made to refuse it.
    fn needs_version_2(&self) -> bool;
}

macro_rules! kinds {
    ($($kind:ident => $body:ty $(where $needs_version_2:path)?,)*) => {
        /// The values of `event`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Kind {
            $(
                #[doc = concat!("The body is [`", stringify!($kind), "`].")]
                $kind,
            )*
            /// An event that a later release added. Readers pass over it.
            #[serde(other)]
            Unknown,
        }

        $(impl Body for $body {
            fn kind(&self) -> Kind {
                Kind::$kind
            }

            fn needs_version_2(&self) -> bool {
                false $(|| $needs_version_2(self))?
            }
        })*
    };
}

kinds! {
    Run => Run,
    Policy => Policy,
    Budget => Budget,
    Service => Service,
    Hop => Hop,
    Disturbance => Disturbance where Disturbance::has_later_fields,
    DisturbanceEnd => DisturbanceEnd where DisturbanceEnd::names_a_service,
    Request => Request<'_> where Request::is_rate_limited,
    Attempt => Attempt<'_> where Attempt::is_cancelled,
    Wait => Wait<'_>,
    Call => Call<'_> where Call::is_cancelled,
    Listening => Listening,
    Note => Note,
}

/// A reader of version 1 passes over these lines, and is none the worse for it.
impl Body for Part {
    fn kind(&self) -> Kind {
        match self {
            Self::Service(service) => service.kind(),
            Self::Hop(hop) => hop.kind(),
        }
    }

    fn needs_version_2(&self) -> bool {
        false
    }
}

/// Appends one line to `out`, without its line end.
///
/// # Errors
///
/// If a body cannot be written as JSON, which none of this module's does.
pub fn encode<B: Body>(out: &mut Vec<u8>, at: Timestamp, body: &B) -> serde_json::Result<()> {
    let header = Header {
        version: if body.needs_version_2() { 2 } else { 1 },
        timestamp: at,
        event: body.kind(),
    };
    // Joining two objects by hand is much quicker than `#[serde(flatten)]`.
    serde_json::to_writer(&mut *out, &header)?;
    out.pop();
    let joint = out.len();
    serde_json::to_writer(&mut *out, body)?;
    if out[joint..] == *b"{}" {
        out.remove(joint);
    } else {
        out[joint] = b',';
    }
    Ok(())
}

/// A scenario's load starts in one lane, at the timestamp. Lanes start at different moments, and
/// each lane's times count from its own. Both agents' logs hold this line.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The lane that starts.
    pub lane: String,
    /// The scenario's name.
    pub scenario: String,
    /// The scenario's description.
    pub about: Option<String>,
    /// The seed of the run.
    pub seed: u64,
    /// For how long calls keep starting.
    pub duration_us: u64,
    /// Every lane of the comparison, in the order of the report.
    pub lanes: Vec<String>,
    /// The scenario's clients, in its order.
    pub clients: Vec<String>,
}

/// The settings that a lane runs with: written before its first call, and after `PUT /policy`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The lane.
    pub lane: String,
    /// Its policy settings, in full.
    pub policy: serde_json::Value,
}

/// The controller of the mode `dirb` changed a lane's budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// The lane.
    pub lane: String,
    /// The budget chosen, and why the model was not asked if it was not.
    pub decision: serde_json::Value,
}

/// A fault window or a load spike, which begins at the timestamp. One that is scheduled is written
/// ahead of time. In a scenario's run, both agents' logs hold this line.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Disturbance {
    /// The lane that it applies to. Absent: every lane.
    pub lane: Option<String>,
    /// The service that it strikes, where there are several.
    pub service: Option<String>,
    /// When it ends. Absent: at the next [`DisturbanceEnd`], or else with the log.
    pub to: Option<Timestamp>,
    /// The share of requests that fail.
    pub failure_rate: Option<f64>,
    /// What service times are multiplied by.
    pub slowdown: Option<f64>,
    /// How many workers are left.
    pub workers: Option<u32>,
    /// What is added to each answer's time.
    pub delay_us: Option<u64>,
    /// What a client's rate is multiplied by.
    pub times: Option<f64>,
    /// The client whose rate is multiplied.
    pub client: Option<String>,
}

impl Disturbance {
    fn has_later_fields(&self) -> bool {
        self.service.is_some() || self.workers.is_some() || self.delay_us.is_some()
    }
}

/// Ends every earlier [`Disturbance`] of the same service that has no `to`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DisturbanceEnd {
    /// The service, where there are several.
    pub service: Option<String>,
}

impl DisturbanceEnd {
    fn names_a_service(&self) -> bool {
        self.service.is_some()
    }
}

/// Who calls, if that is known, and which service is called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ends<'a>(
    #[serde(borrow)] pub Option<Name<'a>>,
    #[serde(borrow)] pub Name<'a>,
);

/// A name that is read without a copy, unless it holds an escape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Ends<'a> {
    /// The hop from a client, a service or a stranger, to the service `to`.
    pub fn new(from: Option<&'a str>, to: &'a str) -> Self {
        Self(from.map(|from| Name(from.into())), Name(to.into()))
    }
}

/// A request, attempt, wait or call, with the hop that it is on.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnHop<'a, B> {
    /// Given on every such line where there are several services, and on none where there is one.
    #[serde(borrow)]
    pub hop: Option<Ends<'a>>,
    /// The rest of the line.
    #[serde(flatten)]
    pub body: B,
}

impl<B: Body> Body for OnHop<'_, B> {
    fn kind(&self) -> Kind {
        self.body.kind()
    }

    fn needs_version_2(&self) -> bool {
        self.hop.is_some() || self.body.needs_version_2()
    }
}

/// agent_b is done with a request. The timestamp is the request's arrival.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request<'a> {
    /// The lane that the request named, or [`DEFAULT_LANE`].
    #[serde(borrow)]
    pub lane: Cow<'a, str>,
    /// The call's id, if the request carried one.
    pub call: Option<Cow<'a, str>>,
    /// The attempt's number, from 1, if the request carried one.
    pub attempt: Option<u32>,
    /// How many requests were waiting in the lane when this one arrived.
    pub queue_depth: u32,
    /// From arrival until the backend was done with it.
    pub latency_us: u64,
    /// What the backend made of it.
    pub outcome: RequestOutcome,
    /// Whether the caller had hung up by then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
    /// Whether it was dropped only because the backend stopped, when its caller had already gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub backlog: bool,
}

impl Request<'_> {
    fn is_rate_limited(&self) -> bool {
        self.outcome == RequestOutcome::RateLimited
    }
}

/// What the backend made of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestOutcome {
    /// Served.
    Success,
    /// Failed by a fault, or by a hop that it needed.
    Failure,
    /// Refused at once, for lack of room in the queue.
    QueueFull,
    /// Refused at once, being past the rate limit.
    RateLimited,
    /// Left unfinished, because the caller had gone or the backend was stopping.
    Dropped,
}

/// An attempt ended at its caller, at the timestamp.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt<'a> {
    /// The lane.
    #[serde(borrow)]
    pub lane: Cow<'a, str>,
    /// The client or service that made the call.
    #[serde(borrow)]
    pub client: Cow<'a, str>,
    /// The call's id.
    #[serde(borrow)]
    pub call: Cow<'a, str>,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// How long the attempt took.
    pub latency_us: u64,
    /// How it ended.
    pub outcome: AttemptOutcome,
    /// The answer's HTTP status, if there was an answer.
    pub status: Option<u16>,
}

impl Attempt<'_> {
    fn is_cancelled(&self) -> bool {
        self.outcome == AttemptOutcome::Cancelled
    }
}

/// How an attempt ended at the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptOutcome {
    /// The backend answered with success.
    Success,
    /// The backend answered with an error, which may be that of its rate limit.
    Failure,
    /// The backend answered that its queue was full.
    QueueFull,
    /// The caller stopped waiting: its time was up, or its call was cancelled.
    TimedOut,
    /// The connection was refused, or broke before the answer was whole.
    Connection,
    /// The calling agent itself was short of sockets. This says nothing about the backend.
    Local,
    /// Another attempt of its call got a final answer first, or its call was
    /// [`CallOutcome::Cancelled`].
    Cancelled,
}

impl From<AttemptOutcome> for Outcome {
    fn from(outcome: AttemptOutcome) -> Self {
        match outcome {
            AttemptOutcome::Success => Self::Success,
            AttemptOutcome::Failure | AttemptOutcome::QueueFull | AttemptOutcome::Connection => {
                Self::Failure
            }
            AttemptOutcome::TimedOut => Self::Timeout,
            AttemptOutcome::Local => Self::Unsent,
            AttemptOutcome::Cancelled => Self::Cancelled,
        }
    }
}

/// A wait between two attempts of a call began at the timestamp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait<'a> {
    /// The lane.
    #[serde(borrow)]
    pub lane: Cow<'a, str>,
    /// The call's id.
    #[serde(borrow)]
    pub call: Cow<'a, str>,
    /// The number of the last attempt sent before the wait, from 1.
    pub attempt: u32,
    /// How long the wait was.
    pub wait_us: u64,
}

/// A call ended at its caller, at the timestamp.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call<'a> {
    /// The lane.
    #[serde(borrow)]
    pub lane: Cow<'a, str>,
    /// The client or service that made the call.
    #[serde(borrow)]
    pub client: Cow<'a, str>,
    /// The call's id, unique across replicas.
    #[serde(borrow)]
    pub call: Cow<'a, str>,
    /// When the call was scheduled to start.
    pub start: Timestamp,
    /// How many attempts it made. It is 0 if a gate never let the first one go.
    pub attempts: u32,
    /// How it ended.
    pub outcome: CallOutcome,
    /// Why a call that failed was not retried further: the library's reason, or [`CANCELLED`].
    pub stop: Option<Cow<'a, str>>,
    /// What a client's call drew, where some hop is needed by only a share of the calls.
    pub key: Option<u32>,
}

impl Call<'_> {
    fn is_cancelled(&self) -> bool {
        self.outcome == CallOutcome::Cancelled
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// An attempt succeeded.
    Success,
    /// None did.
    Failure,
    /// Its agent could not see it through, being short of sockets or about to stop. Figures leave
    /// such a call out.
    Local,
    /// It was dropped with the request that made it, which lost to a hedge.
    Cancelled,
}

/// A standalone agent is ready.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listening {
    /// `agent_a` or `agent_b`.
    pub agent: String,
    /// The service that it serves, where there are several.
    pub service: Option<String>,
    /// Its address, with the port that it really has.
    pub addr: String,
}

/// A warning for whoever reads the figures, such as that the load fell behind its schedule.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// One sentence.
    pub message: String,
    /// The lane whose figures it makes unsound, if any.
    pub spoils: Option<String>,
}

impl Note {
    /// One that spoils no lane.
    pub fn new(message: String) -> Self {
        let spoils = None;
        Self { message, spoils }
    }

    /// The lane that it spoils. Logs from before `spoils` say that only in words.
    pub(crate) fn spoiled_lane(&self) -> Option<&str> {
        let in_words = || {
            Some(
                self.message
                    .split_once(": the load fell behind its schedule")?
                    .0,
            )
        };
        self.spoils.as_deref().or_else(in_words)
    }
}
