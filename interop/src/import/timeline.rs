//! What the files show, second by second, or more coarsely where they span days.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use stormbreak::unstable::duration;
use stormbreak_measure::Repeats;
use stormbreak_scenario::bounds;

use super::bin::{Bin, Moments};
use super::hosts::Hosts;
use super::options::{Edge, Options};
use super::status;
use super::times::{self, Micros, SECOND};

/// Past this many, bins are made twice as wide.
const MOST_BINS: usize = 1 << 18;
/// Answers of over this many seconds are streams, if they are at most this share beside the others.
const LONG_S: f64 = 20.0;
const FEW: f64 = 0.1;
/// This many bins in a row in which most answers are that long show a slowdown.
const SLOW_RUN: usize = 3;

/// One line of a log, or one row of arrivals.
#[derive(Debug, Default)]
pub(super) struct Record<'a> {
    pub(super) at: Micros,
    /// Whether `at` is when it ended, and its start is not known.
    pub(super) is_stamped_at_end: bool,
    /// 0 if it got no answer.
    pub(super) status: Option<u16>,
    pub(super) timed_out: bool,
    pub(super) is_exhausted: bool,
    /// Seconds that it took in all, and of those at the service.
    pub(super) took: Option<f64>,
    pub(super) served_in: Option<f64>,
    /// Its id, and what it asked for.
    pub(super) id: Option<[&'a str; 3]>,
    pub(super) host: &'a str,
    /// Whether it is no request but a TCP connection, such as one to a database.
    pub(super) is_connection: bool,
    /// The attempts that a proxy made for it.
    pub(super) attempts: Option<u32>,
}

/// What the files show of the time that is wanted.
#[derive(Debug)]
pub struct Observed {
    /// One after another from the start.
    pub bins: Vec<Bin>,
    /// The length of each.
    pub width: Duration,
    pub(super) start: Micros,
    pub(super) is_stamped_at_end: bool,
    /// Whether the requests that were retries can be told from the others.
    pub(super) tells_retries: bool,
    /// Whether a proxy logged each call once, however many attempts it made.
    pub(super) logs_whole_calls: bool,
}

impl Observed {
    /// Whether the files say how requests ended.
    pub fn has_outcomes(&self) -> bool {
        self.bins.iter().any(|bin| bin.judged() > 0.0)
    }
}

#[derive(Debug)]
pub(super) struct Timeline {
    edges: [Option<Edge>; 2],
    /// Bins count from here. A series starts them at its first point.
    origin: Micros,
    width: Micros,
    bins: BTreeMap<i64, Bin>,
    /// The first and the last instant in the files, wanted or not.
    span: Option<(Micros, Micros)>,
    repeats: Repeats,
    hosts: Hosts,
    connections: u64,
    has_ids: bool,
    logs_whole_calls: bool,
    is_stamped_at_end: bool,
    pub(super) notes: Vec<String>,
}

impl Timeline {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            edges: [options.from, options.to],
            origin: 0,
            width: SECOND,
            bins: BTreeMap::new(),
            span: None,
            repeats: Repeats::default(),
            hosts: Hosts::default(),
            connections: 0,
            has_ids: false,
            logs_whole_calls: false,
            is_stamped_at_end: false,
            notes: Vec::new(),
        }
    }

    fn place(&self, at: Micros) -> i64 {
        at.saturating_sub(self.origin).div_euclid(self.width)
    }

    fn bin(&mut self, at: Micros) -> &mut Bin {
        while self.bins.len() > MOST_BINS {
            self.width *= 2;
            for (place, bin) in std::mem::take(&mut self.bins) {
                self.bins.entry(place.div_euclid(2)).or_default().add(&bin);
            }
        }
        self.bins.entry(self.place(at)).or_default()
    }

    /// Notes that the files reach `at`, and says whether it may be wanted. What is not takes no
    /// bin, so that a short part of a long log keeps its detail.
    fn reaches(&mut self, at: Micros) -> bool {
        let (first, last) = self.span.get_or_insert((at, at));
        (*first, *last) = (at.min(*first), at.max(*last));
        let [from, to] = self.edges;
        !matches!(from, Some(Edge::At(from)) if at < from)
            && !matches!(to, Some(Edge::At(to)) if at >= to)
    }

    pub(super) fn add(&mut self, record: &Record<'_>) {
        if record.is_connection {
            self.connections += 1;
            return;
        }
        let attempt = (record.id).map_or(1, |id| self.repeats.attempt((id, record.host)));
        if !self.reaches(record.at) {
            return;
        }
        self.hosts.add(record.host);
        self.has_ids |= record.id.is_some();
        self.logs_whole_calls |= record.is_exhausted || record.attempts > Some(1);
        self.is_stamped_at_end |= record.is_stamped_at_end;
        let sent = record.attempts.unwrap_or(1).max(1);
        let bin = self.bin(record.at);
        bin.calls += f64::from(attempt == 1);
        bin.requests += f64::from(sent);
        bin.most_attempts = bin.most_attempts.max(attempt).max(sent);
        bin.exhausted += f64::from(record.is_exhausted && record.attempts.is_none());
        match record.status {
            None => {}
            Some(status) if status::is_failure(status) => {
                // A proxy's earlier attempts failed too.
                bin.failed += f64::from(sent);
                bin.limited += f64::from(status == 429);
                if record.timed_out || matches!(status, 408 | 499 | 504) {
                    bin.timed_out += f64::from(sent);
                    bin.timeouts.add(
                        record
                            .took
                            .map(|it| Moments::of(it / f64::from(sent)))
                            .unwrap_or_default(),
                    );
                }
            }
            Some(_) => {
                (bin.succeeded, bin.failed) =
                    (bin.succeeded + 1.0, bin.failed + f64::from(sent - 1));
                let time = record.served_in.or(record.took).filter(|_| sent == 1);
                match time {
                    Some(secs @ LONG_S..) => bin.long_answers.add(Moments::of(secs)),
                    _ => (bin.answer_times).add(time.map(Moments::of).unwrap_or_default()),
                }
                let took = record.took.unwrap_or(0.0) * SECOND as f64;
                self.bin(record.at.saturating_add(took as Micros)).goodput += 1.0;
            }
        }
    }

    /// Gives the first series a bin for each of its steps.
    pub(super) fn align(&mut self, start: Micros, step: Micros) {
        if self.span.is_none() {
            (self.origin, self.width) = (start, step.max(SECOND));
        }
    }

    /// Tells the reader something, once.
    pub(super) fn note(&mut self, note: String) {
        self.notes
            .extend((!self.notes.contains(&note)).then_some(note));
    }

    /// A few answers that last for long are streams, which are no work for all that time. Says
    /// when the first other request began, since a stream may have begun long before the log.
    fn set_streams_aside(&mut self) -> Option<Micros> {
        let mut bins: Vec<_> = self
            .bins
            .iter_mut()
            .filter(|it| it.1.requests > 0.0)
            .collect();
        let count = |of: fn(&Bin) -> Moments| bins.iter().map(|it| of(it.1).count).sum::<f64>();
        let are_few = count(|it| it.long_answers) <= FEW * count(|it| it.answer_times);
        let is_slow = |bin: &Bin| bin.long_answers.count > bin.answer_times.count;
        let first = bins
            .iter()
            .find(|it| it.1.requests > it.1.long_answers.count)
            .map(|it| *it.0);
        let mut streams = 0.0;
        for run in bins.chunk_by_mut(|a, b| is_slow(a.1) == is_slow(b.1)) {
            let is_a_slowdown =
                is_slow(run[0].1) && run.len() >= SLOW_RUN && Some(*run[0].0) >= first;
            for (_, bin) in run {
                match are_few && !is_a_slowdown {
                    true => streams += bin.long_answers.count,
                    false => bin.answer_times.add(bin.long_answers),
                }
            }
        }
        (streams > 0.0).then_some(())?;
        self.note(format!(
            "Answers that took over {LONG_S} s are taken for streams, and their times are left out: {streams} in all."
        ));
        // What came before `--from` has no bin.
        let first = first.filter(|_| !matches!(self.edges[0], Some(Edge::At(_))))?;
        Some(self.origin + first * self.width)
    }

    /// Shares `count` requests among the bins of `time`.
    pub(super) fn spread(
        &mut self,
        time: std::ops::Range<Micros>,
        count: f64,
        failing: Option<f64>,
    ) {
        let mut at = time.start;
        // Bins widen as they are made, which bounds the steps.
        while at < time.end {
            let until = time
                .end
                .min(self.origin + (self.place(at) + 1) * self.width);
            let part = count * (until - at) as f64 / (time.end - time.start) as f64;
            self.reaches(at);
            self.reaches(until - 1);
            let failed = part * failing.unwrap_or(0.0);
            let succeeded = failing.map_or(0.0, |_| part - failed);
            self.bin(at).add(&Bin {
                calls: part,
                requests: part,
                goodput: succeeded,
                succeeded,
                failed,
                ..Bin::default()
            });
            at = until;
        }
    }

    pub(super) fn finish(mut self) -> Result<(Observed, Vec<String>)> {
        let Some((first, last)) = self.span else {
            bail!("the files hold no requests");
        };
        let first = self.set_streams_aside().unwrap_or(first);
        self.notes.extend(std::mem::take(&mut self.hosts).note());
        if self.connections > 0 {
            self.note(format!(
                "Lines of TCP connections are left out: {} in all.",
                self.connections
            ));
        }
        let start = self.origin + self.place(first) * self.width;
        let instant = |edge| match edge {
            Edge::At(at) => at,
            Edge::After(time) => {
                start.saturating_add(time.min(Duration::from_secs(1 << 40)).as_micros() as Micros)
            }
        };
        let from = self.edges[0].map_or(first, instant).max(first);
        let to = self.edges[1]
            .map_or(last, |edge| instant(edge) - 1)
            .min(last);
        let places = self.place(from)..=self.place(to);
        let whole = match [first, last].map(times::show) {
            [Some(first), Some(last)] => format!("the files span {first} to {last}"),
            _ => format!("the files span {}s", (last - first) / SECOND),
        };
        let has_calls = from <= to
            && self
                .bins
                .range(places.clone())
                .any(|(_, bin)| bin.calls > 0.0);
        ensure!(
            has_calls,
            "there are no calls in the time that is wanted; {whole}"
        );
        ensure!(
            Duration::from_micros((to - from).unsigned_abs()) < bounds::DURATION,
            "{whole}, and the limit is {}; narrow it with --from and --to",
            duration::format(bounds::DURATION)
        );
        let together = places.clone().count().div_ceil(MOST_BINS);
        let mut bins = vec![Bin::default(); places.clone().count().div_ceil(together)];
        for (place, bin) in self.bins.range(places.clone()) {
            bins[(place - places.start()) as usize / together].add(bin);
        }
        let tells_retries = bins.iter().any(|bin| bin.most_attempts > 1);
        if !tells_retries && !self.logs_whole_calls {
            let why = if self.has_ids {
                "No request id comes twice"
            } else {
                "There is no request id"
            };
            self.notes.push(format!(
                "{why}, so a caller's retries cannot be told from its calls."
            ));
        }
        let observed = Observed {
            bins,
            width: Duration::from_micros(self.width.unsigned_abs() * together as u64),
            start: self.origin + places.start() * self.width,
            is_stamped_at_end: self.is_stamped_at_end,
            tells_retries,
            logs_whole_calls: self.logs_whole_calls,
        };
        Ok((observed, self.notes))
    }
}

/// The lines or rows of one file that could not be read.
#[derive(Debug, Default)]
pub(super) struct Skipped {
    count: u64,
    first: u64,
}

impl Skipped {
    pub(super) fn add(&mut self, line: u64) {
        self.first = if self.count == 0 { line } else { self.first };
        self.count += 1;
    }

    /// `why` ends the sentence.
    pub(super) fn note(&self, file: &str, why: &str) -> Option<String> {
        let Self { count, first } = *self;
        match count {
            0 => None,
            1 => Some(format!("{file}: line {first} was skipped, as it {why}.")),
            _ => Some(format!(
                "{file}: {count} lines were skipped. The first is line {first}, which {why}."
            )),
        }
    }
}
