//! Success before, inside and after the disturbances, by each call's start.
//!
//! Each of several clients is judged too, and each of several services by the calls to it, so that a
//! busy path which is well cannot hide a quiet one that stays down.

use std::ops::Range;

use stormbreak_scenario::{SECOND, nanos};

use crate::statistics::ratio;
use crate::summary::ModeSummary;
use crate::{Frame, Outline};

const WINDOW_S: usize = 5;
const WINDOW_CALLS: u64 = 30;
/// Standard errors by which a window must be under the baseline, since a long run has many.
const CHANCE: f64 = 5.0;
/// Below this success before the first disturbance, there is no healthy state to return to.
const HEALTHY: f64 = 0.9;
/// The share of the earlier success rate that counts as being back.
const BACK_TO: f64 = 0.9;
/// Being back must last this many seconds, so that one lucky window is not enough...
const LASTING_S: usize = 7;
/// ...and a quarter of the time for which it was down.
const LASTING_SHARE: f64 = 0.25;
/// Being back for less than this share of that time is a lull, and no recovery.
const LULL_SHARE: f64 = 0.1;
/// Bounds the per-second tallies, at 48 days after the last disturbance.
const MOST_SECONDS: u64 = 1 << 22;
/// Among many services some get few calls, and one unlucky window must not spoil the verdict.
const SERVICE_LEEWAY: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    calls: u64,
    succeeded: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, succeeded: bool) {
        self.calls += 1;
        self.succeeded += u64::from(succeeded);
    }

    fn rate(self) -> Option<f64> {
        ratio(self.succeeded, self.calls)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Recovery {
    /// The disturbed stretches, sorted and disjoint.
    disturbed: Vec<Range<u64>>,
    inside: Tally,
    clients: Course,
    /// Empty unless there are several.
    services: Vec<Course>,
    /// Likewise.
    each_client: Vec<Course>,
}

/// How some calls fared before the first disturbance, and after the last.
#[derive(Clone, Debug)]
struct Course {
    before: Tally,
    /// Seconds after the last disturbance that have no tally, to bound memory.
    skipped: usize,
    /// One tally for each whole second of load after those.
    after: Vec<Tally>,
}

/// How some calls stood when the load ended, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Standing {
    /// Back for good, this many seconds after the last disturbance.
    Back(f64),
    /// Back, but for too short a time to tell.
    Unsettled,
    Down,
}

impl Course {
    fn new(seconds: u64, most: u64) -> Self {
        Self {
            before: Tally::default(),
            skipped: seconds.saturating_sub(most) as usize,
            after: vec![Tally::default(); seconds.min(most) as usize],
        }
    }

    /// Says whether `start` lies between the first disturbance's start and the last one's end.
    #[inline]
    fn add(&mut self, disturbed: &[Range<u64>], start: u64, succeeded: bool) -> bool {
        let (Some(first), Some(last)) = (disturbed.first(), disturbed.last()) else {
            return false;
        };
        if start < first.start {
            self.before.add(succeeded);
        } else if start >= last.end {
            let second = usize::try_from((start - last.end) / SECOND).unwrap_or(usize::MAX);
            let place = second.checked_sub(self.skipped);
            if let Some(tally) = place.and_then(|place| self.after.get_mut(place)) {
                tally.add(succeeded);
            }
        }
        (first.start..last.end).contains(&start)
    }

    /// Each second's window: the next five, or as many as it takes to hold enough calls to judge.
    fn windows(&self) -> impl Iterator<Item = (usize, Tally)> {
        let all: u64 = self.after.iter().map(|tally| tally.calls).sum();
        let (enough, mut end, mut window) = (all.clamp(1, WINDOW_CALLS), 0, Tally::default());
        (0..self.after.len()).map_while(move |start| {
            while end < start + WINDOW_S || window.calls < enough {
                let next = self.after.get(end)?;
                window.calls += next.calls;
                window.succeeded += next.succeeded;
                end += 1;
            }
            let whole = window;
            window.calls -= self.after[start].calls;
            window.succeeded -= self.after[start].succeeded;
            Some((start, whole))
        })
    }

    /// `None` if it cannot be judged. A window may fall short by `leeway` standard errors.
    fn standing(&self, leeway: f64) -> Option<Standing> {
        let usual = self.before.rate().filter(|&rate| rate >= HEALTHY)?;
        if self.after.len() < LASTING_S {
            return None;
        }
        // A calm that was short may have had no failure by luck.
        let failing = (1.0 - usual).max(1.0 / self.before.calls as f64);
        let is_bad = |window: Tally| {
            let (wanted, calls) = (BACK_TO * usual, window.calls as f64);
            let short = wanted - leeway * (wanted * (1.0 - wanted) / calls).sqrt();
            let by_chance = usual - CHANCE * (failing.min(1.0 - HEALTHY) / calls).sqrt();
            window.succeeded as f64 / calls < short.min(by_chance.max(usual / 2.0))
        };
        let (mut last, mut last_bad, mut down_s) = (None, None, 0.0);
        for (second, window) in self.windows() {
            last = Some(second);
            if is_bad(window) {
                (last_bad, down_s) = (last, down_s + 1.0);
            }
        }
        let Some(last_bad) = last_bad else {
            return last.map(|_| Standing::Back(0.0));
        };
        // Seconds without calls say nothing, at either end of the time that it was back.
        let (back, is_busy) = (&self.after[last_bad + 1..], |tally: &Tally| tally.calls > 0);
        let busy = back
            .iter()
            .position(is_busy)
            .zip(back.iter().rposition(is_busy));
        let up_s = busy.map_or(0.0, |(first, last)| (last - first + 1) as f64);
        Some(if last == Some(last_bad) || up_s < LULL_SHARE * down_s {
            Standing::Down
        } else if up_s < (LASTING_SHARE * down_s).max(LASTING_S as f64) {
            Standing::Unsettled
        } else {
            Standing::Back((self.skipped + last_bad + 1) as f64)
        })
    }
}

impl Recovery {
    pub(super) fn new(frame: &Frame) -> Self {
        let mut windows: Vec<_> = (frame.disturbances.iter())
            .map(|window| nanos(window.from)..nanos(window.to))
            .filter(|window| !window.is_empty())
            .collect();
        windows.sort_by_key(|window| window.start);
        let mut disturbed: Vec<Range<u64>> = Vec::new();
        for window in windows {
            match disturbed.last_mut() {
                Some(last) if window.start <= last.end => last.end = last.end.max(window.end),
                _ => disturbed.push(window),
            }
        }
        let seconds = (disturbed.last())
            .map(|last| nanos(frame.duration).saturating_sub(last.end) / SECOND)
            .filter(|&seconds| seconds <= MOST_SECONDS)
            .unwrap_or(0);
        let services = match frame.outline.is_graph() {
            true => frame.outline.services.len(),
            false => 0,
        };
        let clients = Some(frame.clients.len())
            .filter(|&count| count > 1)
            .unwrap_or(0);
        let each = |count| {
            let course = || Course::new(seconds, MOST_SECONDS / (services + clients) as u64);
            std::iter::repeat_with(course).take(count).collect()
        };
        Self {
            disturbed,
            inside: Tally::default(),
            services: each(services),
            each_client: each(clients),
            clients: Course::new(seconds, MOST_SECONDS),
        }
    }

    /// Takes a client's call.
    #[inline]
    pub(super) fn add(&mut self, client: u32, start: u64, succeeded: bool) {
        if let Some(own) = self.each_client.get_mut(client as usize) {
            own.add(&self.disturbed, start, succeeded);
        }
        if self.clients.add(&self.disturbed, start, succeeded) {
            let next = self.disturbed.partition_point(|window| window.end <= start);
            if self.disturbed[next].contains(&start) {
                self.inside.add(succeeded);
            }
        }
    }

    /// Takes a call on any hop.
    #[inline]
    pub(super) fn add_at_service(
        &mut self,
        outline: &Outline,
        hop: u32,
        start: u64,
        succeeded: bool,
    ) {
        if !self.services.is_empty()
            && let Some(hop) = outline.hops.get(hop as usize)
        {
            self.services[hop.to].add(&self.disturbed, start, succeeded);
        }
    }

    pub(super) fn fill(&self, summary: &mut ModeSummary) {
        summary.fault_success_rate = self.inside.rate();
        let Some(clients) = self.clients.standing(0.0) else {
            return;
        };
        let parts = (self.services.iter().chain(&self.each_client))
            .filter_map(|it| it.standing(SERVICE_LEEWAY));
        let worst = parts.fold(clients, |worst, it| if it > worst { it } else { worst });
        (summary.recovered, summary.recovery_s) = match worst {
            Standing::Back(after_s) => (Some(true), Some(after_s)),
            Standing::Unsettled => (None, None),
            Standing::Down => (Some(false), None),
        };
        summary.recovered_share = summary.recovered.map(f64::from);
    }
}
