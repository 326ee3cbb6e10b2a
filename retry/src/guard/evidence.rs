//! What the end of one request shows of its route, and so what the gate is told.

use std::time::Duration;

use crate::Verdict;
use crate::gate::{Flight, RouteView};

/// How long a caller is taken to wait if nobody has said or shown, and at most.
const USUAL_PATIENCE: Duration = Duration::from_secs(1);
const MOST_PATIENCE: Duration = Duration::from_secs(120);
/// The share of its caller's patience that a request can spare, to wait in the line or for a worker.
const SPARE: u32 = 4;
/// An error that took longer than these seconds may be a timeout within the service, such as a pool's.
/// It is taken for one if it took twice as long as successes can, or in an overload longer than most do.
const SLOW_ERROR: f64 = 0.1;

/// How long a request's caller waits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patience {
    stated: Option<Duration>,
    /// By the route's callers that have left.
    pub(super) shown: Option<Duration>,
}

impl Patience {
    pub(super) fn new(stated: Option<Duration>) -> Self {
        let shown = None;
        Self { stated, shown }
    }

    fn is_known(self) -> bool {
        self.stated.or(self.shown).is_some()
    }

    pub(super) fn or_usual(self) -> Duration {
        (self.stated.or(self.shown)).map_or(USUAL_PATIENCE, |it| it.min(MOST_PATIENCE))
    }

    fn spare(self) -> Duration {
        self.or_usual() / SPARE
    }

    /// How long it may keep a place in the line, which a caller's word can only shorten.
    pub(super) fn in_line(self) -> Duration {
        let stated = None;
        self.spare().min(Self { stated, ..self }.spare())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    /// The request was at fault.
    Rejected,
    Failed,
    /// Its caller went before there was an answer.
    Abandoned,
}

/// A request that was let in, and has ended.
pub(super) struct Served {
    pub(super) ending: Ending,
    pub(super) flight: Flight,
    /// Its time in service, apart from its calls and in them.
    pub(super) own_time: Duration,
    pub(super) in_calls: Duration,
    /// Since it arrived.
    pub(super) waited: Duration,
    /// By how long it has passed the deadline that its caller stated.
    pub(super) overdue: Option<Duration>,
}

pub(super) struct Evidence {
    /// A verdict and a latency, unless it shows nothing.
    pub(super) lesson: Option<(Verdict, Duration)>,
    pub(super) has_queue: bool,
    pub(super) is_short_of_workers: bool,
}

impl Evidence {
    /// Of a request that went round the gate, as one to a busy and healthy service does.
    pub(super) fn unwatched(ending: Ending) -> Self {
        let verdict = match ending {
            Ending::Abandoned => Verdict::timed_out(),
            _ => Verdict::success(),
        };
        Self {
            lesson: Some((verdict, Duration::ZERO)),
            has_queue: false,
            is_short_of_workers: false,
        }
    }
}

impl Served {
    pub(super) fn weigh(&self, route: &mut RouteView<'_>, patience: &mut Patience) -> Evidence {
        patience.shown = route.pace.patience();
        let is_slow = self.add_to_pace(route, patience.or_usual());
        let has_queue = is_slow && route.pace.has_queue();
        let (is_in_overload, timed_out) = self.weigh_error(route, has_queue);

        let (pace, own_time) = (&mut *route.pace, self.own_time.as_secs_f64());
        // A deadline is only its caller's word, unless a queue bears it out and the route could meet it.
        let is_fair = |overdue: Duration| pace.is_fair(own_time - overdue.as_secs_f64());
        let overdue = self
            .overdue
            .filter(|&overdue| has_queue && is_fair(overdue));
        let was_hurried = self.ending == Ending::Abandoned && !is_fair(Duration::ZERO);
        let is_late = self.ending == Ending::Abandoned || overdue.is_some();
        let in_time = |span: Duration| span.saturating_sub(overdue.unwrap_or_default());
        if (is_late || is_in_overload) && is_slow {
            pace.caller_left(in_time(self.waited).as_secs_f64());
        } else if self.ending == Ending::Succeeded {
            route.is_relieved = pace.caller_stayed(own_time);
        }
        // The gate discounts a timeout that callers chose, if answers have come close to it.
        patience.shown = pace
            .patience()
            .filter(|_| !timed_out && (has_queue || !pace.all_leave()));

        let verdict = self.verdict(is_late, timed_out).filter(|_| !was_hurried);
        let is_at_risk = is_late || (patience.is_known() && self.own_time > patience.spare());
        Evidence {
            lesson: verdict.map(|verdict| (verdict, in_time(self.own_time))),
            // An error may be chance, so it takes a run of them to tell.
            has_queue: has_queue && (is_late || self.ending != Ending::Failed),
            is_short_of_workers: has_queue && is_at_risk,
        }
    }

    /// Says whether it was slow for its route.
    fn add_to_pace(&self, route: &mut RouteView<'_>, patience: Duration) -> bool {
        let (own_time, patience) = (self.own_time.as_secs_f64(), patience.as_secs_f64());
        let outwaited = route.outwaited_by(&self.flight);
        let is_slow = route.pace.is_slow(own_time, patience);
        match self.ending {
            Ending::Abandoned => route.pace.cut_short(own_time, patience, outwaited),
            // These tend to be answered before any work, and so before any queue.
            Ending::Rejected | Ending::Failed if !is_slow => {}
            _ => route.pace.answered(own_time, patience, route.in_service),
        }
        is_slow
    }

    /// Whether it is a slow error in an overload, and whether it is taken for a timeout.
    fn weigh_error(&self, route: &mut RouteView<'_>, has_queue: bool) -> (bool, bool) {
        let own_time = self.own_time.as_secs_f64();
        let is_slow_error = self.ending == Ending::Failed
            && route.mean > 0.0
            && own_time > SLOW_ERROR.max(route.mean);
        let is_overloaded = route.pace.all_fail_slowly(is_slow_error) || has_queue;
        (
            is_slow_error && is_overloaded,
            is_slow_error && (is_overloaded || own_time > 2.0 * route.ample),
        )
    }

    fn verdict(&self, is_late: bool, timed_out: bool) -> Option<Verdict> {
        match self.ending {
            // Fewer requests would not have made its calls any quicker.
            _ if is_late && self.own_time < self.in_calls => None,
            _ if is_late || timed_out => Some(Verdict::timed_out()),
            Ending::Succeeded => Some(Verdict::success()),
            _ => Some(Verdict::permanent()),
        }
    }
}
