//! A call that tells its policy's observers and the log what it does.

use std::borrow::Borrow;
use std::ops::{Deref, DerefMut};

use crate::attempt::Attempt;
use crate::call::Call;
use crate::observe::Status;
use crate::policy::Shared;
#[cfg(feature = "tracing")]
use crate::seldom::Seldom;
use crate::time::Time;
use crate::{Event, EventKind, Policy, StopReason, Verdict};

pub(crate) struct Observed<P: Borrow<Policy>> {
    call: Call<P>,
    /// Zero, which no real clock shows, unless an observer wants latencies.
    pub(super) began: Time,
    /// From its first event until its last.
    pub(super) is_open: bool,
}

/// An attempt that has been reported as sent.
pub(crate) struct Running<P: Borrow<Policy>> {
    pub(crate) attempt: Attempt<P>,
    pub(super) sent: Time,
    #[cfg(feature = "tracing")]
    span: Seldom<tracing::Span>,
}

impl<P: Borrow<Policy>> Running<P> {
    #[inline]
    pub(crate) fn blank() -> Self {
        Self::new(Attempt::blank())
    }

    #[inline]
    pub(crate) fn new(attempt: Attempt<P>) -> Self {
        Self {
            attempt,
            sent: Time::ZERO,
            #[cfg(feature = "tracing")]
            span: Seldom::NONE,
        }
    }
}

impl<P: Borrow<Policy> + Clone> Observed<P> {
    /// Runs the code of `running`: in its span, and so that a call made there cannot wait for it.
    #[inline]
    pub(crate) fn within<R>(&self, running: &Running<P>, run: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tracing")]
        let _entered = running.span.as_ref().map(|span| span.enter());
        let _inside = self.call.inside(&running.attempt);
        run()
    }
}

impl<P: Borrow<Policy>> Observed<P> {
    #[inline]
    pub(crate) fn new(call: Call<P>) -> Self {
        Self {
            call,
            began: Time::ZERO,
            is_open: false,
        }
    }

    #[inline]
    pub(crate) fn started(&mut self, clock: &mut impl FnMut() -> Time) {
        self.is_open = true;
        if self.is_observed() {
            self.report_start(clock);
        }
    }

    #[inline(never)]
    fn report_start(&mut self, clock: &mut impl FnMut() -> Time) {
        self.began = self.time(clock);
        self.notify(self.event(EventKind::Started));
    }

    /// Reports an attempt, and gives it its span.
    #[inline]
    pub(crate) fn sending(&self, running: &mut Running<P>, clock: &mut impl FnMut() -> Time) {
        let is_wanted = self.is_observed();
        #[cfg(feature = "tracing")]
        let is_wanted = is_wanted || crate::observe::log::wants_spans();
        if is_wanted {
            self.report_sending(running, clock);
        }
    }

    #[inline(never)]
    fn report_sending(&self, running: &mut Running<P>, clock: &mut impl FnMut() -> Time) {
        let event = self.event(EventKind::AttemptStarted);
        #[cfg(feature = "tracing")]
        {
            *running.span = crate::observe::log::span(&event);
        }
        running.sent = self.time(clock);
        self.notify(event);
    }

    #[inline]
    pub(crate) fn succeeded(
        &mut self,
        running: &Running<P>,
        status: Status,
        clock: &mut impl FnMut() -> Time,
    ) {
        self.is_open = false;
        if self.is_observed() {
            self.report_success(running, status, clock);
        }
    }

    #[inline(never)]
    fn report_success(
        &self,
        running: &Running<P>,
        status: Status,
        clock: &mut impl FnMut() -> Time,
    ) {
        let now = self.time(clock);
        self.notify(self.attempt_event(running, Verdict::success(), status, now));
        self.notify(self.last_event(None, now));
    }

    pub(crate) fn failed(&self, running: &Running<P>, verdict: Verdict, status: Status, now: Time) {
        self.trouble(self.attempt_event(running, verdict, status, now));
    }

    /// Reports an attempt that is dropped because another has given the answer.
    #[cfg(feature = "tokio")]
    pub(crate) fn cancelled(&self, running: &Running<P>) {
        self.trouble(Event {
            attempt: running.attempt.number,
            ..self.event(EventKind::AttemptCancelled)
        });
    }

    #[cold]
    pub(crate) fn stopped(&mut self, reason: StopReason, now: Time) {
        self.is_open = false;
        self.call.release();
        self.call.report_end(Some(reason), Some(now));
        self.trouble(self.last_event(Some(reason), now));
    }

    /// Reports a step that a call takes only if something is amiss.
    #[cold]
    pub(crate) fn report(&self, kind: EventKind) {
        self.trouble(self.event(kind));
    }

    #[cold]
    fn dropped(&mut self) {
        self.call.release();
        #[cfg(feature = "tokio")]
        self.call.report_end(None, Some(super::clock::tokio_now()));
        // The panic may be an observer's own, and a second would abort the process.
        if !std::thread::panicking() {
            self.report(EventKind::Dropped);
        }
    }

    fn trouble(&self, event: Event<'_>) {
        #[cfg(feature = "tracing")]
        crate::observe::log::emit(&event);
        self.notify(event);
    }

    #[inline]
    fn shared(&self) -> &Shared {
        &self.call.handle().borrow().shared
    }

    #[inline]
    fn is_observed(&self) -> bool {
        !self.shared().observers.is_empty()
    }

    fn time(&self, clock: &mut impl FnMut() -> Time) -> Time {
        match self.shared().observers.want_latencies() {
            true => clock(),
            false => Time::ZERO,
        }
    }

    fn notify(&self, event: Event<'_>) {
        self.shared().observers.notify(&event);
    }

    fn event(&self, kind: EventKind) -> Event<'_> {
        Event {
            kind,
            attempt: self.call.attempts(),
            policy: self.shared().identity.name(),
            destination: self.shared().destination.as_deref(),
            period: None,
        }
    }

    fn attempt_event(
        &self,
        running: &Running<P>,
        verdict: Verdict,
        Status { http, grpc }: Status,
        now: Time,
    ) -> Event<'_> {
        Event {
            attempt: running.attempt.number,
            period: period(running.sent, now),
            ..self.event(EventKind::AttemptEnded {
                verdict,
                status: http,
                grpc_status: grpc,
            })
        }
    }

    fn last_event(&self, stop: Option<StopReason>, now: Time) -> Event<'_> {
        Event {
            period: period(self.began, now),
            ..self.event(EventKind::Finished { stop })
        }
    }
}

fn period(from: Time, to: Time) -> Option<(Time, Time)> {
    (from != Time::ZERO && to != Time::ZERO).then_some((from, to))
}

impl<P: Borrow<Policy>> Deref for Observed<P> {
    type Target = Call<P>;

    #[inline]
    fn deref(&self) -> &Call<P> {
        &self.call
    }
}

impl<P: Borrow<Policy>> DerefMut for Observed<P> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Call<P> {
        &mut self.call
    }
}

impl<P: Borrow<Policy>> Drop for Observed<P> {
    #[inline]
    fn drop(&mut self) {
        if self.is_open {
            self.dropped();
        }
    }
}
