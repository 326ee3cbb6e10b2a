//! A traffic line, boiled down to what the measures need.

use bytemuck::{Pod, Zeroable};
use stormbreak::StopReason;
use stormbreak_scenario::CallKey;

use crate::event::{Event, Outcome, Sink, UNNUMBERED};
use crate::line::{Attempt, Call, CallOutcome, Request, RequestOutcome, Timestamp, Wait};

const REQUEST: u8 = 0;
/// A request that was neither refused nor dropped.
const SERVED_REQUEST: u8 = 1;
const ATTEMPT: u8 = 2;
const WAIT: u8 = 3;
const CALL: u8 = 4;
const CALL_WITH_KEY: u8 = 5;
/// A request that was still held at the end, for a caller that had gone.
const BACKLOG_REQUEST: u8 = 6;
const OUTCOMES: [Outcome; 5] = [
    Outcome::Success,
    Outcome::Failure,
    Outcome::Timeout,
    Outcome::Unsent,
    Outcome::Cancelled,
];
const NO_STOP: u8 = u8::MAX;

/// Records sort by lane, and then by time. A large log's go to a file as they are, so none has padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Record {
    pub(super) lane: u8,
    /// When the request, attempt, wait or call began, in microseconds since the Unix epoch.
    pub(super) start: i64,
    length_us: u64,
    kind: u8,
    /// An index into `OUTCOMES`.
    outcome: u8,
    /// An index into `StopReason::ALL`.
    stop: u8,
    /// The attempt's number, or how many a call made.
    attempt: u32,
    /// A request's queue depth, or a call's key.
    detail: u32,
    /// The hop's number within the lane.
    pub(super) hop: u16,
}

/// What turns the records of one hop into events.
#[derive(Clone, Copy)]
pub(super) struct Lead {
    /// The hop's place in the outline.
    pub(super) hop: u32,
    /// Where one end's lines are missing, the other's stand in for them.
    pub(super) has_requests: bool,
    pub(super) has_attempts: bool,
    /// Whether it is a client's, in the very outline that calls drew their hops from.
    pub(super) draws_hops: bool,
}

impl Record {
    pub(super) fn request(at: Timestamp, request: &Request<'_>) -> Self {
        let outcome = match request.outcome {
            _ if request.abandoned => Outcome::Timeout,
            RequestOutcome::Success => Outcome::Success,
            _ => Outcome::Failure,
        };
        Self {
            start: at.as_micros(),
            length_us: request.latency_us,
            kind: match request.outcome {
                RequestOutcome::Success | RequestOutcome::Failure => SERVED_REQUEST,
                RequestOutcome::Dropped if request.backlog => BACKLOG_REQUEST,
                RequestOutcome::QueueFull
                | RequestOutcome::RateLimited
                | RequestOutcome::Dropped => REQUEST,
            },
            outcome: code(outcome),
            attempt: request.attempt.unwrap_or(UNNUMBERED),
            detail: request.queue_depth,
            ..Self::default()
        }
    }

    pub(super) fn attempt(at: Timestamp, attempt: &Attempt<'_>) -> Self {
        let outcome = attempt.outcome.into();
        Self {
            start: at.as_micros().saturating_sub_unsigned(attempt.latency_us),
            length_us: attempt.latency_us,
            kind: ATTEMPT,
            outcome: code(outcome),
            attempt: attempt.attempt,
            ..Self::default()
        }
    }

    pub(super) fn wait(at: Timestamp, wait: &Wait<'_>) -> Self {
        Self {
            start: at.as_micros(),
            length_us: wait.wait_us,
            kind: WAIT,
            attempt: wait.attempt,
            ..Self::default()
        }
    }

    pub(super) fn call(at: Timestamp, call: &Call<'_>) -> Self {
        let outcome = match call.outcome {
            CallOutcome::Success => Outcome::Success,
            CallOutcome::Cancelled => Outcome::Cancelled,
            _ => Outcome::Failure,
        };
        let is_stop = |reason: &StopReason| call.stop.as_deref() == Some(reason.as_str());
        let start = call.start.as_micros();
        Self {
            start,
            length_us: micros_since(start, at.as_micros()),
            kind: call.key.map_or(CALL, |_| CALL_WITH_KEY),
            outcome: code(outcome),
            stop: (StopReason::ALL.iter().position(is_stop)).map_or(NO_STOP, |index| index as u8),
            attempt: call.attempts,
            detail: call.key.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// What records sort by.
    pub(super) fn key(&self) -> (u8, i64) {
        (self.lane, self.start)
    }

    /// `origin` is the start of the load, in microseconds since the Unix epoch.
    pub(super) fn play(self, origin: i64, lead: Lead, sink: &mut impl Sink) {
        let start = micros_since(origin, self.start).saturating_mul(1_000);
        let length = self.length_us.saturating_mul(1_000);
        let end = start.saturating_add(length);
        let outcome = OUTCOMES[usize::from(self.outcome)];
        let (hop, attempt) = (lead.hop, self.attempt);
        let arrived = |queue_depth| Event::Arrived {
            at: start,
            hop,
            attempt,
            queue_depth,
        };
        let ended = Event::AttemptEnded {
            at: end,
            hop,
            attempt,
            latency: length,
            outcome,
        };
        if matches!(self.kind, SERVED_REQUEST | BACKLOG_REQUEST) {
            let abandoned = outcome == Outcome::Timeout || self.kind == BACKLOG_REQUEST;
            sink.record(Event::Served { hop, abandoned });
        } else if self.kind == CALL_WITH_KEY && lead.draws_hops {
            let key = CallKey(self.detail);
            sink.record(Event::Drew { hop, key });
        }
        match self.kind {
            REQUEST | SERVED_REQUEST | BACKLOG_REQUEST => {
                sink.record(arrived(self.detail));
                if !lead.has_attempts {
                    sink.record(ended);
                }
            }
            ATTEMPT => {
                sink.record(ended);
                if !lead.has_requests && outcome != Outcome::Unsent {
                    sink.record(arrived(0));
                }
            }
            WAIT => sink.record(Event::Waited {
                hop,
                duration: length,
                attempt,
            }),
            _ if outcome == Outcome::Cancelled => sink.record(Event::CallCancelled {
                start,
                end,
                hop,
                attempts: attempt,
            }),
            _ => sink.record(Event::CallEnded {
                start,
                end,
                hop,
                attempts: attempt,
                succeeded: outcome == Outcome::Success,
                stop: StopReason::ALL.get(usize::from(self.stop)).copied(),
            }),
        }
    }
}

/// Microseconds from `from` to `to`, or 0 if a clock stepped back between them.
pub(super) fn micros_since(from: i64, to: i64) -> u64 {
    to.max(from).abs_diff(from)
}

fn code(outcome: Outcome) -> u8 {
    OUTCOMES
        .iter()
        .position(|known| *known == outcome)
        .unwrap_or(0) as u8
}
