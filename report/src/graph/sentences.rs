//! Where load multiplied and which service fell first, said once for all the modes.

use stormbreak_measure::summary::HopSummary;

use super::fall::{Fall, Trouble};
use super::health::Overload;
use super::lane::{Lane, MULTIPLIED, worst_service};
use crate::text::{arrow, counted, grouped, list, list_of_at_most, multiple, percent, seconds};

const MOST_HOPS: usize = 4;
const MOST_MODES: usize = 4;
/// Modes that differ in more ways than this are left to the picture.
const MOST_STORIES: usize = 3;
const MOST_FOLLOWERS: usize = 2;
const FEWEST_FAILURES: f64 = 30.0;

/// The mode and service with the most load, and the hops that made it so.
pub(crate) fn multiplied(lanes: &[Lane]) -> Option<String> {
    let worst = (lanes.iter().rev()).filter_map(|lane| Some((lane, worst_service(lane.mode)?)));
    let (lane, (service, amplification)) = worst.max_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
    let (mode, load) = (&lane.mode.name, multiple(amplification));
    if amplification < MULTIPLIED {
        return Some(format!(
            "Load did not multiply: no service got more than {load} its normal load over the run."
        ));
    }
    let lead = match lanes {
        [_] => "Load multiplied:".to_owned(),
        _ => format!("Load multiplied most under {mode}:"),
    };
    let mut sentence = format!("{lead} {service} got {load} its normal load over the run");
    let mut hops = hops_above(lane, service);
    // Small rises add up in a deep graph, and are then all that there is to name.
    let most = hops.iter().map(Above::most).fold(0.0, f64::max);
    hops.retain(|hop| hop.most() >= MULTIPLIED.min((1.0 + most) / 2.0) && hop.most() > 1.0);
    let mut largest: Vec<usize> = (0..hops.len()).collect();
    largest.sort_by(|&a, &b| hops[b].most().total_cmp(&hops[a].most()));
    largest.truncate(MOST_HOPS);
    largest.sort_unstable();
    let mut named: Vec<String> = largest.iter().map(|&it| hops[it].name(service)).collect();
    if hops.len() > named.len() {
        named.push(counted((hops.len() - named.len()) as u64, "more hop"));
    }
    if !named.is_empty() {
        sentence += &format!(", from retries on {}", list(&named));
    }
    Some(sentence + ".")
}

/// A hop that leads to some service.
struct Above<'a> {
    hop: &'a HopSummary,
    amplification: f64,
    /// The share of its calls that need that service.
    reach: f64,
}

impl Above<'_> {
    /// Its amplification for those calls, if all its retries were theirs.
    fn most(&self) -> f64 {
        1.0 + (self.amplification - 1.0) / self.reach.max(f64::MIN_POSITIVE)
    }

    fn name(&self, service: &str) -> String {
        let (hop, by) = (
            arrow(&self.hop.from, &self.hop.to),
            multiple(self.amplification),
        );
        match self.reach < 1.0 {
            true => format!(
                "{hop} ({by} over all its calls, of which {} need {service})",
                percent(self.reach)
            ),
            false => format!("{hop} ({by})"),
        }
    }
}

/// The hops that lead to `service`, the furthest first.
fn hops_above<'a>(lane: &Lane<'a>, service: &str) -> Vec<Above<'a>> {
    let mut into = vec![Vec::new(); lane.outline.services.len()];
    (lane.outline.hops.iter()).for_each(|hop| into[hop.to].push(hop));
    let mut pending: Vec<(usize, f64)> = Vec::from_iter(lane.place(service).zip(Some(1.0)));
    let (mut hops, mut next) = (Vec::new(), 0);
    while let Some(&(service, _)) = pending.get(next) {
        let paths = pending.iter().filter(|it| it.0 == service);
        let reach = paths.map(|it| it.1).fold(0.0, f64::max);
        // Taking them means that no hop is followed twice.
        let mut callers = std::mem::take(&mut into[service]);
        callers.dedup_by_key(|hop| &hop.from);
        for hop in callers.into_iter().rev() {
            pending.extend(hop.caller.zip(Some(reach * hop.share)));
            hops.extend(lane.hop(&hop.from, lane.name(service)).and_then(|hop| {
                let amplification = hop.amplification?;
                Some(Above {
                    hop,
                    amplification,
                    reach,
                })
            }));
        }
        next += 1;
    }
    hops.reverse();
    hops
}

/// The falls of one service, in one way, in several modes.
struct Story<'a> {
    service: &'a str,
    trouble: Trouble,
    falls: Vec<(&'a Lane<'a>, Fall)>,
}

/// Gathers falls that are alike, the most common first.
fn stories<'a>(falls: impl Iterator<Item = (&'a Lane<'a>, Fall)>) -> Vec<Story<'a>> {
    let mut falls: Vec<_> = falls.collect();
    let key = |(lane, fall): &(&'a Lane, Fall)| (lane.name(fall.service), fall.trouble.word());
    falls.sort_by_key(key);
    let mut stories: Vec<Story> = (falls.chunk_by(|a, b| key(a) == key(b)))
        .map(|alike| Story {
            service: key(&alike[0]).0,
            trouble: alike[0].1.trouble,
            falls: alike.to_vec(),
        })
        .collect();
    stories.sort_by(|a, b| {
        (b.falls.len().cmp(&a.falls.len())).then(a.falls[0].1.at.total_cmp(&b.falls[0].1.at))
    });
    stories
}

/// Which service fell first, when and how, and which were overloaded after it. `None` if the
/// results cannot tell.
pub(crate) fn first_falls(lanes: &[Lane], runs: u32) -> Option<String> {
    let firsts = stories((lanes.iter()).filter_map(|lane| Some((lane, lane.falls.first?))));
    let mut sentences = Vec::new();
    for story in firsts.iter().take(MOST_STORIES) {
        let (modes, when) = (story.modes(lanes), story.when());
        sentences.push(format!(
            "{} fell first{modes}, {when}: {}.",
            story.service,
            story.how()
        ));
        sentences.extend(followers(story, lanes));
    }
    let untold: usize = (firsts
        .iter()
        .skip(MOST_STORIES)
        .map(|story| story.falls.len()))
    .sum();
    if untold > 0 {
        sentences.push(format!(
            "It went otherwise in {}.",
            counted(untold as u64, "more mode")
        ));
    }
    let unfallen = |is_unclear| -> Vec<&str> {
        (lanes.iter())
            .filter(|lane| lane.falls.are_known && lane.falls.first.is_none())
            .filter(|lane| has_too_few_to_tell(lane) == is_unclear)
            .map(|lane| &*lane.mode.name)
            .collect()
    };
    let (standing, unclear) = (unfallen(false), unfallen(true));
    if !unclear.is_empty() {
        let modes = match lanes {
            [_] => String::new(),
            _ => format!(" {}", under(&unclear, lanes)),
        };
        sentences.push(format!(
            "There were too few calls to tell which service fell{modes}."
        ));
    }
    if standing.len() == lanes.len() && !lanes.is_empty() {
        sentences.push(
            "No service fell: none was overloaded, or failed clearly more than usual.".to_owned(),
        );
    } else if !standing.is_empty() {
        sentences.push(format!("No service fell {}.", under(&standing, lanes)));
    }
    let run = if runs > 1 { "In the first run: " } else { "" };
    (!sentences.is_empty()).then(|| format!("{run}{}", sentences.join(" ")))
}

/// Many of its calls failed, and yet too few to rule out chance at any one service.
fn has_too_few_to_tell(lane: &Lane) -> bool {
    let counts = lane.mode.calls.zip(lane.mode.succeeded);
    counts.is_some_and(|(calls, good)| good < 0.95 * calls && calls - good < FEWEST_FAILURES)
}

/// The overloads that came after a first fall, that of the same service included.
fn followers(first: &Story, lanes: &[Lane]) -> Vec<String> {
    let is_overload = |trouble| matches!(trouble, Trouble::Overloaded(_));
    let later = first.falls.iter().flat_map(|&(lane, first)| {
        (lane.falls.own.iter().flatten())
            .filter(move |own| is_overload(own.trouble))
            .filter(move |own| own.service != first.service || !is_overload(first.trouble))
            .map(move |own| (lane, *own))
    });
    let mut later = stories(later);
    later.sort_by(|a, b| a.falls[0].1.at.total_cmp(&b.falls[0].1.at));
    let clause = |story: &Story| {
        let queued = |(_, fall): &(_, Fall)| fall.trouble == Trouble::Overloaded(Overload::Queue);
        let what = match story.falls.iter().all(queued) {
            true => "ran out of workers",
            false => "was overloaded",
        };
        let modes = match story.falls.len() == first.falls.len() {
            true => String::new(),
            false => story.modes(lanes),
        };
        format!("Then {} {what}{modes}, {}.", story.service, story.when())
    };
    let mut sentences: Vec<String> = later.iter().take(MOST_FOLLOWERS).map(clause).collect();
    if later.len() > MOST_FOLLOWERS {
        let rest = counted((later.len() - MOST_FOLLOWERS) as u64, "more service");
        sentences.push(format!("Overload reached {rest}."));
    }
    sentences
}

impl Story<'_> {
    /// Nothing if there is one mode, and otherwise with a space before it.
    fn modes(&self, lanes: &[Lane]) -> String {
        let modes: Vec<&str> = self
            .falls
            .iter()
            .map(|(lane, _)| &*lane.mode.name)
            .collect();
        match lanes.len() {
            1 => String::new(),
            _ => format!(" {}", under(&modes, lanes)),
        }
    }

    fn when(&self) -> String {
        match self.range(|_, fall| Some(fall.at)) {
            Some((first, last)) if last - first > 1.0 => {
                format!("between {} and {}", seconds(first), seconds(last))
            }
            Some((first @ 0.5.., _)) => format!("at about {}", seconds(first)),
            _ => "at the start".to_owned(),
        }
    }

    fn how(&self) -> String {
        let shares = self.range(|_, fall| Some(fall.bad_share));
        let (least, most) = shares.unwrap_or_default();
        let share = match (percent(least), percent(most)) {
            (least, most) if least == most => most,
            (least, most) => format!("{least} to {most}"),
        };
        let queues = self.range(|lane, fall| {
            let slices = lane.series.services[fall.service].as_slice().iter();
            slices.map(|slice| slice.queue_depth).max().map(f64::from)
        });
        match (self.trouble, queues) {
            (Trouble::Overloaded(_), Some((_, longest @ 2.0..))) => {
                format!(
                    "it was overloaded, with up to {} requests queued",
                    grouped(longest)
                )
            }
            (Trouble::Overloaded(_), _) => {
                "it was overloaded, with more requests than its capacity".to_owned()
            }
            (Trouble::Failing, _) => {
                format!("{share} of attempts on it failed, with no sign of overload before")
            }
            (Trouble::Slow, _) => {
                "it answered too slowly, with no sign of overload before".to_owned()
            }
        }
    }

    fn range(&self, figure: impl Fn(&Lane, &Fall) -> Option<f64>) -> Option<(f64, f64)> {
        let known = || (self.falls.iter()).filter_map(|(lane, fall)| figure(lane, fall));
        known().reduce(f64::min).zip(known().reduce(f64::max))
    }
}

/// Some of the modes, in few words: `in every mode`, `in every mode but none`, `under a and b`.
pub(super) fn under(modes: &[&str], lanes: &[Lane]) -> String {
    let others: Vec<&str> = (lanes.iter().map(|lane| &*lane.mode.name))
        .filter(|name| !modes.contains(name))
        .collect();
    match others.len() {
        0 => "in every mode".to_owned(),
        count if count < modes.len() && count <= MOST_MODES && modes.len() > 2 => {
            format!("in every mode but {}", list(&others))
        }
        _ => format!("under {}", list_of_at_most(MOST_MODES, modes)),
    }
}
