//! One route's attempts in flight, and the calls that wait for them.
//!
//! No task runs a lane. Whichever call touches it releases those that may go, and while the line
//! waits for an instant, one call in it keeps the alarm.

use std::time::Duration;

use super::adaptive::{Adaptive, LONGEST_PAUSE, PlannedRetry, TIMER_LAG};
use super::average::Latency;
use super::line::Line;
use super::routes::LaneId;
use super::ticket::{Place, Request, Watched};
use super::wakes::WakerHandle;
use crate::time::{Time, earlier, later, secs};

/// A retry is left this many times the mean latency at most. Only a long tail needs more, and
/// saving time for that would leave none for waits.
const SLOW: f64 = 4.0;
/// An attempt is left this many times the mean at least, or answers that never vary would come just too late.
const SPARE: f64 = 1.125;

#[derive(Debug, Default)]
pub(super) struct Lane {
    pub(super) adaptive: Adaptive,
    /// A fixed limit on attempts in flight.
    pub(super) max_in_flight: Option<u32>,
    pub(super) latency: Latency,
    #[cfg(any(feature = "tower-05", feature = "unstable"))]
    pub(super) pace: super::pace::Pace,
    pub(super) line: Line,
    pub(super) in_flight: u32,
    /// Calls that were made to leave the line since an attempt last ended.
    pub(super) turned_away: u32,
    /// Attempts sent so far.
    pub(super) sent: u64,
    /// When an attempt was last sent, or ended.
    pub(super) last_used: Time,
    /// The waiting call that will ask again unprompted, and when.
    alarm: Option<(Place, Time)>,
}

/// What becomes of a call that is in the line.
pub(super) enum Turn {
    Now,
    /// It can wait no longer, and goes without a slot if that is allowed.
    LastTry,
    Later(Time),
    Never,
}

impl Lane {
    /// Whether it may forget all that it knows, and another route may have it.
    pub(super) fn is_unused(&self, now: Time) -> bool {
        self.in_flight == 0 && self.line.is_empty() && secs(self.last_used, now) > LONGEST_PAUSE
    }

    /// Whether it lets only some attempts through.
    pub(super) fn is_rationed(&self) -> bool {
        self.max_in_flight.is_some() || self.adaptive.is_engaged()
    }

    /// When the next attempt may be sent, unless one in flight ends first.
    fn next_send(&self) -> Time {
        match self.max_in_flight {
            Some(limit) if self.in_flight >= limit => Time::NEVER,
            Some(_) => Time::ZERO,
            None => self.adaptive.next_send(self.in_flight, self.line.len()),
        }
    }

    pub(super) fn expire(&mut self, now: Time) {
        if self.is_unused(now) {
            (self.adaptive, self.latency) = Default::default();
            #[cfg(any(feature = "tower-05", feature = "unstable"))]
            {
                self.pace = Default::default();
            }
        }
        self.adaptive.expire(now);
    }

    /// Notes a call that has just come.
    pub(super) fn called(&mut self, request: &Request, patience: f64, now: Time) {
        self.adaptive.called(request, self.sent);
        if self.in_flight == 0 && self.line.is_empty() {
            self.adaptive.found_idle(self.sent);
        } else {
            (self.adaptive).meet_burst(self.sent, self.in_flight, &self.latency, patience, now);
        }
    }

    /// Whether a call that has just come may go at once.
    pub(super) fn has_room(&self, now: Time) -> bool {
        self.line.is_empty() && self.next_send() <= now
    }

    /// Takes a slot that the pace has allowed.
    pub(super) fn take_slot(&mut self, now: Time) {
        self.adaptive.sent(now, self.in_flight, self.line.len());
        self.in_flight += 1;
    }

    /// The flight of an attempt that has its slot.
    pub(super) fn launch(&mut self, lane: LaneId, now: Time) -> Watched {
        self.sent += 1;
        self.last_used = now;
        Watched {
            sent: now,
            number: self.sent,
            load: self.adaptive.load(self.in_flight) as f32,
            lane,
            rationed: self.is_rationed(),
            judged: lane == LaneId::COMMON,
            excused: false,
            waited: false,
            on_credit: false,
        }
    }

    pub(super) fn turn_of(
        &mut self,
        place: Place,
        request: &Request,
        patience: f64,
        now: Time,
        to_wake: &mut Vec<WakerHandle>,
    ) -> Turn {
        self.alarm = self.alarm.filter(|(keeper, _)| *keeper != place);
        self.expire(now);
        self.release(now, Some(place), to_wake);
        let turn = match self.line.contains(place) {
            true => self.keep_waiting(place, request, patience, now),
            false => Turn::Now,
        };
        self.keep_alarm(to_wake);
        turn
    }

    fn keep_waiting(&mut self, place: Place, request: &Request, patience: f64, now: Time) -> Turn {
        // To shed a call sooner than its attempt could time out would be to invent a timeout.
        let outlasts = request.allowance > patience && !self.adaptive.is_probing();
        let last_try = self.adaptive.is_in_doubt() || (outlasts && self.adaptive.is_engaged());
        let needed = match request.deadline {
            Time::NEVER => 0.0,
            _ if last_try => self.ample_time().max(TIMER_LAG),
            _ => self.least_time(request.allowance),
        };
        let mut until = earlier(place.due, needed);
        if now < until {
            let next_send = self.next_send();
            if self.alarm.is_none_or(|(_, at)| at > next_send) {
                until = until.min(next_send);
                self.alarm = Some((place, until));
            }
            return Turn::Later(until);
        }
        self.line.leave(place);
        match last_try && now < request.deadline {
            true => Turn::LastTry,
            false => Turn::Never,
        }
    }

    /// The wait to take in place of the planned one. It is all the time left if an attempt would
    /// only spend the server's work on an answer that comes too late.
    pub(super) fn retry_wait(&self, retry: &PlannedRetry) -> Duration {
        match retry.time_left.as_secs_f64() < self.least_time(retry.allowance) {
            true => retry.time_left,
            false => retry.spaced(
                self.adaptive.failing(),
                self.ample_time().min(SLOW * self.latency.mean),
            ),
        }
    }

    /// The seconds that an attempt needs to have a chance. A call whose `allowance` is less is not
    /// of the kind that was measured.
    fn least_time(&self, allowance: f64) -> f64 {
        match self.latency.least {
            least if least < allowance => least,
            _ => 0.0,
        }
    }

    /// The seconds in which nearly every attempt now ends.
    fn ample_time(&self) -> f64 {
        let ample = self.latency.ample().max(SPARE * self.latency.mean);
        ample.min(self.adaptive.timeout())
    }

    /// Gives out every slot that is free, and wakes each call that gets one, unless it is `asking`.
    pub(super) fn release(
        &mut self,
        now: Time,
        asking: Option<Place>,
        to_wake: &mut Vec<WakerHandle>,
    ) {
        while !self.line.is_empty() && self.next_send() <= now {
            let chosen = match self.adaptive.is_risky() {
                true => self.line.best_probe(),
                false if self.adaptive.is_late() => {
                    self.line.next(later(now, self.adaptive.timeout()))
                }
                false => self.line.next(later(now, self.ample_time())),
            };
            let Some(place) = chosen else { return };
            to_wake.extend(self.line.leave(place).filter(|_| asking != Some(place)));
            self.take_slot(now);
        }
    }

    /// Gives a slot to every waiting call.
    pub(super) fn release_all(&mut self, to_wake: &mut Vec<WakerHandle>) {
        while let Some(place) = self.line.newest() {
            to_wake.extend(self.line.leave(place));
            self.in_flight += 1;
        }
    }

    /// Makes sure that some waiting call asks again by the time the next may be sent.
    pub(super) fn keep_alarm(&mut self, to_wake: &mut Vec<WakerHandle>) {
        let next_send = self.next_send();
        let is_set = |(place, at)| at <= next_send && self.line.contains(place);
        if next_send == Time::NEVER || self.alarm.is_some_and(is_set) {
            return;
        }
        self.alarm = self.line.newest().map(|place| (place, Time::ZERO));
        if let Some((place, _)) = self.alarm {
            to_wake.extend(self.line.waker(place).cloned());
        }
    }
}
