//! One request, from its arrival at the shield to its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::{Advice, Guard, Incoming, Priority};
use crate::Verdict;
use crate::gate::{Admission, Flight, Request, Ticket};
use crate::serving::{GaveUp, Serving};
use crate::time::{Time, earlier};

/// How long a caller is taken to wait, if neither it nor any before it has shown, and at most.
const USUAL_PATIENCE: Duration = Duration::from_secs(1);
const MOST_PATIENCE: Duration = Duration::from_secs(120);
/// The share of its caller's patience that a request can spare, to wait in the line or for a worker.
const SPARE: u32 = 4;
/// Calls end this share of the time left before the caller's, up to a bound, so that it still gets
/// the answer.
const MARGIN: (u32, Duration) = (20, Duration::from_millis(50));
/// How long lower priorities give way after a request has had to wait.
const CONTEST: Duration = Duration::from_millis(500);
/// An error that took longer than this, and than twice what successes do, is taken for a timeout
/// within the service, such as a pool's.
const SLOW_ERROR: f64 = 0.1;

/// What to do with a request that has yet to be served.
#[derive(Debug)]
#[must_use]
pub enum Entry {
    /// Serve it, and make its calls on behalf of this.
    Serve(Serving),
    /// Ask again when the waker fires. Asking early does no harm.
    Wait {
        /// When to ask again if the waker has not fired.
        until: Time,
    },
    /// Answer 503 with this advice.
    Refuse(Advice),
}

/// A request's place in the line or in service, which it gives back when it is dropped.
#[derive(Debug)]
pub struct Visit {
    guard: Arc<Guard>,
    incoming: Incoming,
    arrived: Time,
    deadline: Time,
    ticket: Ticket,
    has_waited: bool,
    service: Option<Service>,
}

#[derive(Debug)]
struct Service {
    began: Time,
    serving: Serving,
    /// `None` if it is exempt.
    flight: Option<Flight>,
}

impl Visit {
    /// A request that has just arrived.
    pub fn new(guard: Arc<Guard>, incoming: Incoming, now: Time) -> Self {
        Self {
            guard,
            incoming,
            arrived: now,
            deadline: incoming.time_left.map_or(Time::NEVER, |left| now + left),
            ticket: Ticket::default(),
            has_waited: false,
            service: None,
        }
    }

    /// Asks to be served. `waker` is called only if it has to wait.
    pub fn enter<'w>(&mut self, now: Time, waker: impl FnOnce() -> &'w Waker) -> Entry {
        let guard = &*self.guard;
        if self.incoming.priority == Priority::Exempt {
            return self.serve(None, now);
        }
        if now >= self.deadline {
            guard.expired.fetch_add(1, Relaxed);
            if guard.enforce {
                guard.gate.abandon(&mut self.ticket);
                return Entry::Refuse(Advice::None);
            }
        }
        self.has_waited = self.ticket.is_active();
        if !self.has_waited {
            if self.is_outranked(now) {
                guard.refused.fetch_add(1, Relaxed);
                if guard.enforce {
                    return self.refuse(now);
                }
            }
            if let Some(flight) = guard.gate.bypass(now) {
                return self.serve(Some(flight), now);
            }
        }
        let request = self.request(false);
        match guard.gate.admit(&mut self.ticket, &request, now, waker) {
            Admission::Go(flight) => self.serve(Some(Flight::Watched(flight)), now),
            Admission::Refuse(_) => self.refuse(now),
            Admission::Hold { until } => match self.last_chance() {
                last if now < last => Entry::Wait {
                    until: until.min(last),
                },
                _ => {
                    guard.refused.fetch_add(1, Relaxed);
                    self.refuse(now)
                }
            },
        }
    }

    /// Notes that the request has been answered, and gives what a failure is to say of retrying.
    pub fn finish(mut self, failed: bool, now: Time) -> Advice {
        let gave_up = self.end(Some(failed), now);
        let guard = &*self.guard;
        if !failed {
            guard.adviser.succeeded();
        }
        let advice = gave_up
            .filter(|_| failed)
            .map(|gave_up| self.advise(gave_up, now));
        advice.filter(|_| guard.enforce).unwrap_or_default()
    }

    /// Notes that the caller has gone.
    pub fn abandon(mut self, now: Time) {
        self.end(None, now);
    }

    /// What the gate is told, which is nothing that the caller has only said.
    fn request(&self, is_queued: bool) -> Request {
        let shown = self.guard.strain.patience(self.incoming.endpoint);
        let rank = self.incoming.priority as u8;
        Request {
            endpoint: self.incoming.endpoint,
            deadline: Time::NEVER,
            attempts: 0,
            precedence: Some(2 * rank + u8::from(self.incoming.is_retry)),
            patience: f64::INFINITY,
            is_queued,
            allowance: shown.map_or(f64::INFINITY, |it| it.as_secs_f64()),
            usual_allowance: f64::INFINITY,
        }
    }

    /// Whether a higher priority is short of room, in a queue that this route is in too.
    fn is_outranked(&self, now: Time) -> bool {
        let higher = &self.guard.contested_until[..self.incoming.priority as usize - 1];
        higher
            .iter()
            .any(|until| now.as_nanos() < until.load(Relaxed))
            && self.guard.strain.has_queue(self.incoming.endpoint)
    }

    /// How long its caller waits, as it says or as callers before it have shown.
    fn patience(&self) -> Option<Duration> {
        let shown = || self.guard.strain.patience(self.incoming.endpoint);
        (self.incoming.time_left.or_else(shown)).map(|it| it.min(MOST_PATIENCE))
    }

    /// When it is refused if it has not been served. A retry waits twice as long, since it goes last.
    fn last_chance(&self) -> Time {
        let spare = self.patience().unwrap_or(USUAL_PATIENCE) / SPARE;
        let wait = spare * (1 + u32::from(self.incoming.is_retry));
        let least = self.guard.gate.outlook(&self.ticket).least;
        (self.arrived + wait).min(earlier(self.deadline, least))
    }

    fn advise(&self, gave_up: GaveUp, now: Time) -> Advice {
        let patience = self.patience().unwrap_or(USUAL_PATIENCE);
        (self.guard.adviser).advise(gave_up, self.incoming.is_retry, patience, now)
    }

    fn serve(&mut self, flight: Option<Flight>, now: Time) -> Entry {
        let guard = &*self.guard;
        let margin = (self.deadline.since(self.arrived) / MARGIN.0).min(MARGIN.1);
        let deadline = match guard.enforce && self.deadline != Time::NEVER {
            true => earlier(self.deadline, margin.as_secs_f64()),
            false => Time::NEVER,
        };
        let strain = guard.enforce.then(|| Arc::clone(&guard.strain));
        let serving = Serving::new(deadline, self.incoming.is_retry, strain);
        self.service = Some(Service {
            began: now,
            serving: serving.clone(),
            flight,
        });
        Entry::Serve(serving)
    }

    fn refuse(&mut self, now: Time) -> Entry {
        self.guard.gate.turn_away(&mut self.ticket);
        Entry::Refuse(self.advise(GaveUp::Early, now))
    }

    /// `failed` is `None` if there was no answer.
    fn end(&mut self, failed: Option<bool>, now: Time) -> Option<GaveUp> {
        let (guard, service) = (&*self.guard, self.service.take()?);
        let (in_calls, gave_up) = service.serving.account(now);
        let Some(mut flight) = service.flight else {
            return gave_up;
        };
        let own_time = now.since(service.began).saturating_sub(in_calls);
        let is_late = failed.is_none() || now >= self.deadline;
        let (strain, endpoint) = (&guard.strain, self.incoming.endpoint);
        let patience = self.patience().unwrap_or(USUAL_PATIENCE);
        let has_queue = strain.served(endpoint, own_time, failed.is_some(), patience);
        if has_queue && is_late {
            strain.caller_left(endpoint, now.min(self.deadline).since(self.arrived));
        }
        let is_at_risk = is_late || self.patience().is_some_and(|it| own_time > it / SPARE);
        let has_waited = !is_late && failed == Some(false) && self.has_waited;
        if (has_queue && is_at_risk) || has_waited {
            strain.is_short_for(patience, now);
        }
        let rank = self.incoming.priority as usize - 1;
        if let Some(until) = guard.contested_until.get(rank).filter(|_| has_waited) {
            until.store((now + CONTEST).as_nanos(), Relaxed);
        }
        let is_slow = || {
            let ample = guard.gate.outlook(&self.ticket).ample;
            ample > 0.0 && own_time.as_secs_f64() > SLOW_ERROR.max(2.0 * ample)
        };
        let verdict = match failed {
            // Fewer requests would not have made its calls any quicker.
            _ if is_late && own_time < in_calls => {
                guard.gate.cancel(flight);
                return gave_up;
            }
            _ if is_late => Verdict::timed_out(),
            Some(true) if is_slow() => Verdict::timed_out(),
            Some(true) => Verdict::permanent(),
            _ => Verdict::success(),
        };
        flight.set_latency(own_time.saturating_sub(now.since(self.deadline)), now);
        (guard.gate).attempt_ended(flight, None, verdict, || (self.request(has_queue), now));
        gave_up
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.guard.gate.abandon(&mut self.ticket);
        if let Some(flight) = self.service.take().and_then(|service| service.flight) {
            self.guard.gate.cancel(flight);
        }
    }
}
