//! One service over time, judged against its own calmest stretch of the run.
//!
//! Failing is found by a CUSUM test on the attempts that its callers saw end, so a steady low
//! failure rate is no news, and a rise is dated from where it began, not from where it was noticed.

use std::ops::Range;

use stormbreak_measure::{Bins, ServiceOutline, ServiceSlice};
use stormbreak_scenario::SECOND;

/// The load is cut into this many stretches, of which the calmest is taken as usual.
const STRETCHES: u32 = 10;
/// The log-likelihood ratio at which chance is ruled out: about a million to one.
const ALARM: f64 = 14.0;
/// A usual share of bad attempts counts as at least this, so that a few never make a rise.
const LEAST_USUAL_SHARE: f64 = 0.01;
/// A service that fails more than this of its own accord is not well, however steadily it does so.
const MOST_USUAL_SHARE: f64 = 0.2;
/// The least rise in that share that matters.
const LEAST_RISE: f64 = 0.05;
/// The seconds after an alarm over which a spell's share is measured.
const SPELL: f64 = 5.0;
/// A queue, or the attempts in flight, must grow this many times to be out of the ordinary.
const GROWTH: f64 = 3.0;

/// Sums over a stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) failures: f64,
    pub(super) timeouts: f64,
    ended: f64,
    /// Requests a second.
    rate: f64,
    /// The mean of each slice's longest queue, over the slices in which a request came to find it.
    queue: f64,
    /// The mean of the attempts that had arrived and not ended.
    pub(super) in_flight: f64,
}

impl Tally {
    pub(super) fn bad(&self) -> f64 {
        self.failures + self.timeouts
    }

    pub(super) fn bad_share(&self) -> f64 {
        self.bad() / self.ended.max(1.0)
    }

    /// The most that the share is likely to be, so that few attempts do not look calm by luck.
    fn likely_share(&self) -> f64 {
        ((self.bad() + 2.0 * self.bad().sqrt() + 2.0) / (self.ended + 4.0)).min(1.0)
    }
}

/// The start of a time of trouble, in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spell {
    pub(super) from: f64,
    /// By when it was beyond doubt.
    pub(super) alarm: f64,
    /// When it ended, or a few seconds after the alarm.
    pub(super) to: f64,
}

/// How a service has more than it can do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Overload {
    /// Requests queue for its workers.
    Queue,
    /// More requests come than its capacity, and it turns them away.
    Rate,
}

pub(super) struct Health<'a> {
    outline: &'a ServiceOutline,
    slices: &'a [ServiceSlice],
    /// Of a slice, in seconds.
    width: f64,
    /// At the end of each slice.
    in_flight: Vec<f64>,
    /// Of the stretches in which least went bad, that with the fewest attempts in flight for its load.
    calmest: Tally,
    /// The most that the share of bad attempts is likely to be in its best stretch.
    usual_share: f64,
}

impl<'a> Health<'a> {
    /// `duration` is the seconds for which the load lasted, or 0 if that is not known.
    pub(super) fn new(
        outline: &'a ServiceOutline,
        bins: &'a Bins<ServiceSlice>,
        duration: f64,
    ) -> Self {
        let mut open = 0.0_f64;
        let in_flight = bins.as_slice().iter().map(|slice| {
            open = (open + arrivals(slice) - ended(slice)).max(0.0);
            open
        });
        let mut health = Self {
            outline,
            slices: bins.as_slice(),
            width: bins.width() as f64 / SECOND as f64,
            in_flight: in_flight.collect(),
            calmest: Tally::default(),
            usual_share: 0.0,
        };
        let span = health.whole_run().end;
        let stretches = health.stretches(if duration > 0.0 { duration } else { span });
        let best = stretches
            .iter()
            .map(Tally::likely_share)
            .fold(1.0, f64::min);
        // Those that may be as good are pooled, which narrows the margin where load is light.
        let mut pooled = Tally::default();
        for stretch in stretches.iter().filter(|it| it.bad_share() <= best) {
            pooled.failures += stretch.bad();
            pooled.ended += stretch.ended;
        }
        health.usual_share = best.min(pooled.likely_share());
        // A full queue turns requests away at once, so a quick stretch need not be a calm one.
        let well = stretches
            .iter()
            .filter(|it| it.likely_share() <= raised(best));
        let latency = |it: &&Tally| (it.in_flight + 1.0) / it.rate;
        let calmest = well.min_by(|a, b| latency(a).total_cmp(&latency(b)));
        health.calmest = calmest.copied().unwrap_or_default();
        health
    }

    /// The stretches among which to look for calm. A service that fell early in a long run and
    /// stayed down has none but the opening.
    fn stretches(&self, duration: f64) -> Vec<Tally> {
        let length = duration / f64::from(STRETCHES);
        let stretch = |nth| self.tally(f64::from(nth) * length..f64::from(nth + 1) * length);
        let stretches: Vec<Tally> = (0..STRETCHES).map(stretch).collect();
        let ends = std::iter::successors(Some(length / 2.0), |end| Some(end / 2.0));
        let is_calmer = |opening: &Tally| {
            (stretches.iter()).all(|it| it.bad_share() > raised(opening.likely_share()))
        };
        let openings = ends
            .take_while(|&end| end >= 1.0)
            .map(|end| self.tally(0.0..end));
        let openings: Vec<Tally> = openings.filter(is_calmer).collect();
        if openings.is_empty() {
            stretches
        } else {
            openings
        }
    }

    pub(super) fn whole_run(&self) -> Range<f64> {
        0.0..self.slices.len() as f64 * self.width
    }

    /// Whether any attempt on it is known to have ended.
    pub(super) fn is_known(&self) -> bool {
        self.slices.iter().any(|slice| ended(slice) > 0.0)
    }

    /// The slices that `time` touches, summed.
    pub(super) fn tally(&self, time: Range<f64>) -> Tally {
        let places = self.places(time);
        let count = places.len().max(1) as f64;
        let (mut tally, mut probes) = (Tally::default(), 0.0_f64);
        for (slice, in_flight) in (self.slices[places.clone()].iter()).zip(&self.in_flight[places])
        {
            tally.failures += slice.failures as f64;
            tally.timeouts += slice.timeouts as f64;
            tally.ended += ended(slice);
            tally.rate += arrivals(slice) / (count * self.width);
            tally.queue += f64::from(slice.queue_depth);
            tally.in_flight += in_flight / count;
            probes += arrivals(slice).min(1.0);
        }
        tally.queue /= probes.max(1.0);
        tally
    }

    /// When attempts on it first went bad clearly more often than usual. Where its callees explain
    /// its failures, any steady share is usual: many small rates add up to a large one.
    pub(super) fn first_failing(&self, callees_explain: bool) -> Option<Spell> {
        let most = if callees_explain {
            0.9
        } else {
            MOST_USUAL_SHARE
        };
        let usual = self.usual_share.clamp(LEAST_USUAL_SHARE, most);
        let rough = self.cusum(self.whole_run(), usual, raised(usual))?;
        // Knowing how bad it became keeps a stray failure just before from passing for its start.
        let reached = 0.7 * self.tally(rough.from..rough.to).bad_share();
        let sharp = self.cusum(rough.from..rough.to, usual, reached.max(raised(usual)));
        Some(sharp.unwrap_or(rough))
    }

    /// When its queue first held a second's work, which is trouble even if nobody times out.
    pub(super) fn first_backlog(&self) -> Option<Spell> {
        let workers = f64::from(self.outline.workers?);
        let long = self.outline.capacity?.max(4.0 * workers).max(30.0);
        let place = (self.slices.iter()).position(|slice| f64::from(slice.queue_depth) >= long)?;
        let from = place as f64 * self.width;
        Some(Spell {
            from,
            alarm: from + self.width,
            to: from + SPELL,
        })
    }

    /// Whether clearly more attempts went bad in `tally` than usually do.
    pub(super) fn is_failing(&self, tally: &Tally) -> bool {
        tally.bad_share() > 2.0 * self.usual_share.min(MOST_USUAL_SHARE)
    }

    /// Whether it took far longer than usual to answer. By Little's law that shows in the attempts
    /// in flight, and it shows there before any of them times out.
    pub(super) fn is_slow(&self, tally: &Tally) -> bool {
        let busier = (tally.rate / self.calmest.rate.max(f64::MIN_POSITIVE)).max(1.0);
        tally.in_flight > GROWTH * self.calmest.in_flight * busier + 4.0
    }

    pub(super) fn overload(&self, tally: &Tally) -> Option<Overload> {
        let is_over = self.outline.capacity.is_some_and(|most| tally.rate > most);
        if tally.queue >= GROWTH * self.calmest.queue + 2.0 || (is_over && tally.queue >= 2.0) {
            Some(Overload::Queue)
        } else {
            is_over.then_some(Overload::Rate)
        }
    }

    /// The overload that `spell` began with. Retries follow any failure within moments, so the
    /// rate that counts is that of the second before.
    pub(super) fn overload_at_start(&self, spell: Spell) -> Option<Overload> {
        if self.first_backlog().is_some_and(|it| it.from <= spell.from) {
            return Some(Overload::Queue);
        }
        let before = self.tally(spell.from - 1.0..spell.from.max(1.0));
        let queue = before.queue.max(self.tally(spell.from..spell.alarm).queue);
        self.overload(&Tally { queue, ..before })
    }

    /// The first second, from `from` on, in which it was overloaded and attempts on it went bad.
    pub(super) fn first_overload(&self, from: f64) -> Option<(f64, Overload)> {
        let step = self.width.max(1.0);
        let starts = (0..self.slices.len()).map(|nth| from + nth as f64 * step);
        (starts.take_while(|&at| at < self.whole_run().end)).find_map(|at| {
            let tally = self.tally(at..at + step);
            let overload = self.overload(&tally).filter(|_| self.is_failing(&tally));
            Some((at, overload?))
        })
    }

    /// The first spell within `time` in which the share of bad attempts is `high` and not `usual`.
    fn cusum(&self, time: Range<f64>, usual: f64, high: f64) -> Option<Spell> {
        let (for_bad, for_good) = ((high / usual).ln(), ((1.0 - high) / (1.0 - usual)).ln());
        let (mut sum, mut peak, mut from) = (0.0, ALARM, time.start);
        let mut spell: Option<Spell> = None;
        for place in self.places(time) {
            let (slice, end) = (&self.slices[place], (place + 1) as f64 * self.width);
            let bad = (slice.failures + slice.timeouts) as f64;
            sum += bad * for_bad + slice.successes as f64 * for_good;
            match spell {
                Some(spell) if end > spell.alarm + SPELL => break,
                None if sum <= 0.0 => (sum, from) = (0.0, end),
                _ if sum > peak => {
                    let (alarm, to) = (spell.map_or(end, |spell| spell.alarm), end);
                    (peak, spell) = (sum, Some(Spell { from, alarm, to }));
                }
                _ => {}
            }
        }
        spell
    }

    fn places(&self, time: Range<f64>) -> Range<usize> {
        // A time on the edge of a slice must not be rounded into its neighbour.
        let end = ((time.end / self.width - 1e-6).ceil() as usize).min(self.slices.len());
        ((time.start / self.width + 1e-6) as usize).min(end)..end
    }
}

/// The share of bad attempts that is clearly above `usual`.
fn raised(usual: f64) -> f64 {
    usual + usual.max(LEAST_RISE).min((1.0 - usual) / 2.0)
}

fn arrivals(slice: &ServiceSlice) -> f64 {
    (slice.first_attempts + slice.retries) as f64
}

fn ended(slice: &ServiceSlice) -> f64 {
    (slice.successes + slice.failures + slice.timeouts) as f64
}
