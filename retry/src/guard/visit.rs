//! One request, from its arrival at the shield to its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::evidence::{Ending, Evidence, Patience, Served};
use super::{Advice, Guard, Incoming, Priority};
use crate::gate::{Admission, Flight, Request, RouteView, Ticket};
use crate::serving::{GaveUp, Serving, Terms};
use crate::time::{Time, earlier};

/// Calls end this share of the time left before the caller's, up to a bound, so that it still gets
/// the answer.
const MARGIN: (u32, Duration) = (20, Duration::from_millis(50));
/// How long lower priorities give way after a request has had to wait.
const CONTEST: Duration = Duration::from_millis(500);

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
    patience: Patience,
    has_waited: bool,
    /// The same request at a shield further out, until it is served here.
    outer: Option<Serving>,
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
            patience: Patience::new(incoming.time_left),
            has_waited: false,
            outer: None,
            service: None,
        }
    }

    /// For a request that some shield may have let in already.
    #[cfg(feature = "tower-05")]
    pub(crate) fn inside(mut self, outer: Option<Serving>) -> Self {
        self.outer = outer;
        self
    }

    /// Asks to be served. `waker` is called only if it has to wait.
    pub fn enter<'w>(&mut self, now: Time, waker: impl FnOnce() -> &'w Waker) -> Entry {
        let guard = &*self.guard;
        // It has its slot, and might wait for ever for a second.
        if let Some(outer) = self.outer.take_if(|it| it.has_passed(&guard.strain)) {
            return Entry::Serve(outer);
        }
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
        let is_contested = !self.has_waited && self.is_contested(now);
        if !self.has_waited
            && !is_contested
            && let Some(flight) = guard.gate.bypass(now)
        {
            return self.serve(Some(flight), now);
        }
        let request = self.request(false);
        let admission = guard.gate.admit(&mut self.ticket, &request, now, waker);
        let has_queue = || guard.gate.on_route(&self.ticket, |it| it.pace.has_queue());
        let gives_way = is_contested && has_queue() == Some(true);
        let refuse = |this: &mut Self| {
            this.guard.refused.fetch_add(1, Relaxed);
            this.refuse(now)
        };
        match admission {
            Admission::Go(flight) if gives_way && guard.enforce => {
                guard.gate.cancel(Flight::Watched(flight));
                refuse(self)
            }
            Admission::Go(flight) => {
                guard.refused.fetch_add(gives_way.into(), Relaxed);
                self.serve(Some(Flight::Watched(flight)), now)
            }
            Admission::Refuse(_) => self.refuse(now),
            Admission::Hold { until } => match self.last_chance() {
                last if now < last && !gives_way => Entry::Wait {
                    until: until.min(last),
                },
                _ => refuse(self),
            },
        }
    }

    /// Notes a success if it went round the gate, and says whether it did. That needs no clock.
    #[cfg(feature = "tower-05")]
    #[inline]
    pub(crate) fn succeeds_unwatched(&mut self) -> bool {
        let flight = self.service.as_mut().map(|service| &mut service.flight);
        let unwatched = flight.and_then(|it| it.take_if(|it| matches!(it, Flight::Unwatched(_))));
        if let Some(flight) = unwatched {
            self.guard.gate.cancel(flight);
            self.guard.adviser.succeeded();
        }
        unwatched.is_some()
    }

    /// Notes that the request has been answered, and gives what a failure is to say of retrying.
    pub fn finish(mut self, failed: bool, now: Time) -> Advice {
        let gave_up = self.end(
            if failed {
                Ending::Failed
            } else {
                Ending::Succeeded
            },
            now,
        );
        let guard = &*self.guard;
        if !failed {
            guard.adviser.succeeded();
        }
        let advice = gave_up
            .filter(|_| failed)
            .map(|gave_up| self.advise(gave_up, now));
        advice.filter(|_| guard.enforce).unwrap_or_default()
    }

    /// Notes an answer that finds fault with the request, such as a 404.
    pub fn reject(mut self, now: Time) {
        self.end(Ending::Rejected, now);
    }

    /// Notes that the caller has gone.
    pub fn abandon(mut self, now: Time) {
        self.end(Ending::Abandoned, now);
    }

    /// What the gate is told, which is nothing that the caller has only said.
    fn request(&self, is_queued: bool) -> Request {
        let rank = self.incoming.priority as u8;
        Request {
            endpoint: self.incoming.endpoint,
            deadline: Time::NEVER,
            attempts: 0,
            precedence: Some(2 * rank + u8::from(self.incoming.is_retry)),
            patience: f64::INFINITY,
            is_queued,
            allowance: self
                .patience
                .shown
                .map_or(f64::INFINITY, |it| it.as_secs_f64()),
            usual_allowance: f64::INFINITY,
        }
    }

    /// Whether a higher priority is short of room. This one gives way if it is in a queue too.
    fn is_contested(&self, now: Time) -> bool {
        let higher = &self.guard.contested_until[..self.incoming.priority as usize - 1];
        higher
            .iter()
            .any(|until| now.as_nanos() < until.load(Relaxed))
    }

    /// When it is refused if it has not been served. A retry waits twice as long, since it goes last,
    /// but leaves half of the line to first attempts.
    fn last_chance(&mut self) -> Time {
        let look = |route: &mut RouteView<'_>| (route.mean, route.waiting, route.pace.patience());
        let (gate, is_retry) = (&self.guard.gate, self.incoming.is_retry);
        let (mean, waiting, shown) = gate.on_route(&self.ticket, look).unwrap_or_default();
        self.patience.shown = shown;
        if is_retry && !self.has_waited && waiting > self.guard.max_waiting.div_ceil(2) {
            return self.arrived;
        }
        let wait = self.patience.in_line() * (1 + u32::from(is_retry));
        (self.arrived + wait).min(earlier(self.deadline, mean))
    }

    fn advise(&self, gave_up: GaveUp, now: Time) -> Advice {
        let patience = self.patience.or_usual();
        (self.guard.adviser).advise(gave_up, self.incoming.is_retry, patience, now)
    }

    fn serve(&mut self, flight: Option<Flight>, now: Time) -> Entry {
        let guard = &*self.guard;
        let margin = (self.deadline.since(self.arrived) / MARGIN.0).min(MARGIN.1);
        let terms = guard.enforce.then(|| Terms {
            deadline: match self.deadline {
                Time::NEVER => Time::NEVER,
                stated => earlier(stated, margin.as_secs_f64()),
            },
            is_retry: self.incoming.is_retry,
        });
        let serving = Serving::new(terms, Arc::clone(&guard.strain), self.outer.take());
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

    fn end(&mut self, ending: Ending, now: Time) -> Option<GaveUp> {
        let (guard, service) = (&*self.guard, self.service.take()?);
        let (in_calls, gave_up) = service.serving.account(now);
        let Some(mut flight) = service.flight else {
            return gave_up;
        };
        let served = Served {
            ending,
            flight,
            own_time: now.since(service.began).saturating_sub(in_calls),
            in_calls,
            waited: now.since(self.arrived),
            overdue: (now >= self.deadline).then(|| now.since(self.deadline)),
        };
        let weigh = |route: &mut RouteView<'_>| served.weigh(route, &mut self.patience);
        let evidence = (guard.gate.on_route(&self.ticket, weigh))
            .unwrap_or_else(|| Evidence::unwatched(ending));
        let had_no_room = self.has_waited && ending == Ending::Succeeded;
        if evidence.is_short_of_workers || had_no_room {
            guard.strain.is_short(served.waited, now);
        }
        let rank = self.incoming.priority as usize - 1;
        if let Some(until) = guard.contested_until.get(rank).filter(|_| had_no_room) {
            until.store((now + CONTEST).as_nanos(), Relaxed);
        }
        match evidence.lesson {
            None => guard.gate.cancel(flight),
            Some((verdict, latency)) => {
                flight.set_latency(latency, now);
                let ending = || (self.request(evidence.has_queue), now);
                guard.gate.attempt_ended(flight, None, verdict, ending);
            }
        }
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
