//! One request, from its arrival at the shield to its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::{Advice, Guard, Incoming, Priority};
use crate::Verdict;
use crate::gate::{Admission, Flight, Request, Ticket};
use crate::serving::{GaveUp, Serving};
use crate::time::{Time, earlier, later};

/// The seconds that a caller is taken to wait, if neither it nor any before it has shown.
const USUAL_PATIENCE: f64 = 1.0;
/// The share of its caller's patience for which a request may wait in the line.
const WAIT: f64 = 0.25;
/// The longest wait in the line, in seconds, whatever a caller says.
const LONGEST_WAIT: f64 = 2.0;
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
        let has_waited = self.ticket.is_active();
        if !has_waited {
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
        let request = self.request();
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
        let advise = |gave_up| guard.adviser.advise(gave_up, self.incoming.is_retry, now);
        let advice = gave_up.filter(|_| failed).map(advise);
        advice.filter(|_| guard.enforce).unwrap_or_default()
    }

    /// Notes that the caller has gone.
    pub fn abandon(mut self, now: Time) {
        self.end(None, now);
    }

    /// What the gate is told, which is nothing that the caller could have made up.
    fn request(&self) -> Request {
        let rank = self.incoming.priority as u8;
        Request {
            endpoint: self.incoming.endpoint,
            deadline: Time::NEVER,
            attempts: 0,
            precedence: Some(2 * rank + u8::from(self.incoming.is_retry)),
            patience: f64::INFINITY,
            allowance: f64::INFINITY,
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

    /// When it is refused if it has not been served.
    fn last_chance(&self) -> Time {
        let outlook = self.guard.gate.outlook(&self.ticket);
        let stated = self.incoming.time_left.map(|left| left.as_secs_f64());
        let patience = stated.or(outlook.timeout).unwrap_or(USUAL_PATIENCE);
        let wait = (WAIT * patience).min(LONGEST_WAIT);
        later(self.arrived, wait).min(earlier(self.deadline, outlook.least))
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
        let guard = &*self.guard;
        guard.gate.abandon(&mut self.ticket);
        Entry::Refuse((guard.adviser).advise(GaveUp::Early, self.incoming.is_retry, now))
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
        // What a caller cuts short is no measure of the route.
        if failed.is_some() {
            guard.strain.served(self.incoming.endpoint, own_time, now);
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
        if verdict.is_success() && service.began > self.arrived {
            guard.strain.is_short_at(now);
            if let Some(until) = guard
                .contested_until
                .get(self.incoming.priority as usize - 1)
            {
                until.store((now + CONTEST).as_nanos(), Relaxed);
            }
        }
        flight.set_latency(own_time.saturating_sub(now.since(self.deadline)), now);
        (guard.gate).attempt_ended(flight, None, verdict, || (self.request(), now));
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
