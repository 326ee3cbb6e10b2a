//! When each call starts, and who makes it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rand::RngExt;
use rand_distr::Exp1;

use crate::load::{Load, SHORTEST_TURN, steps};
use crate::model::{CurvePoint, Spike};
use crate::random::{Generator, Stream};
use crate::time::{Nanos, nanos};
use crate::topology::Topology;

/// The scheduled start of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// When it starts.
    pub at: Nanos,
    /// The client's hop that it is made on.
    pub hop: u32,
    /// Which of that client's instances makes it.
    pub instance: u32,
}

/// A scenario's calls in order of start, made as they are asked for.
///
/// They depend on the seed and the clients alone, so every mode meets the same ones. Only a loop's
/// later calls depend on when its earlier ones [ended](Self::call_ended).
#[derive(Clone, Debug)]
pub struct Arrivals {
    sources: Vec<Source>,
    upcoming: BinaryHeap<Reverse<Upcoming>>,
    end: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Upcoming {
    at: Nanos,
    /// Calls that the client has made at this instant, so that bursts which coincide interleave.
    turn: u32,
    client: u32,
    /// Whether it is a looping worker's next call, and so no part of the client's schedule.
    again: bool,
}

impl Arrivals {
    /// The arrivals of `topology` for one seed.
    pub fn new(topology: &Topology, seed: u64) -> Self {
        let (mut sources, mut upcoming) = (Vec::new(), BinaryHeap::new());
        for (client, (hop, load)) in (0..).zip(topology.clients()) {
            let mut source = Source {
                schedule: Schedule::new(load, nanos(topology.duration), seed, client),
                pause: match load {
                    Load::Loop { pool, .. } => Some(nanos(pool.pause)),
                    _ => None,
                },
                instances: hop.instances,
                picker: Stream::Instances.generator(seed, client.into()),
            };
            if let Some(at) = source.schedule.next_start() {
                let (turn, again) = (0, false);
                upcoming.push(Reverse(Upcoming {
                    at,
                    turn,
                    client,
                    again,
                }));
            }
            sources.push(source);
        }
        let end = nanos(topology.duration);
        Self {
            sources,
            upcoming,
            end,
        }
    }

    /// Takes note that a call on a client's `hop` has ended, which frees a worker if it loops.
    #[inline]
    pub fn call_ended(&mut self, hop: u32, start: Nanos, end: Nanos) {
        let Some(pause) = self.sources[hop as usize].pause else {
            return;
        };
        let at = (end.saturating_add(pause)).max(start.saturating_add(nanos(SHORTEST_TURN)));
        if at < self.end {
            let (turn, client, again) = (0, hop, true);
            (self.upcoming).push(Reverse(Upcoming {
                at,
                turn,
                client,
                again,
            }));
        }
    }

    /// When the next call starts, without taking it.
    #[inline]
    pub fn next_at(&self) -> Option<Nanos> {
        self.upcoming.peek().map(|next| next.0.at)
    }
}

impl Iterator for Arrivals {
    type Item = Arrival;

    #[inline]
    fn next(&mut self) -> Option<Arrival> {
        let mut next = self.upcoming.peek_mut()?;
        let Upcoming {
            at,
            turn,
            client,
            again,
        } = next.0;
        let source = &mut self.sources[client as usize];
        match (!again).then(|| source.schedule.next_start()).flatten() {
            Some(later) if later == at => next.0.turn = turn + 1,
            Some(later) => (next.0.at, next.0.turn) = (later, 0),
            None => drop(PeekMut::pop(next)),
        }
        let instance = match source.instances {
            0 | 1 => 0,
            instances => source.picker.random_range(0..instances),
        };
        Some(Arrival {
            at,
            hop: client,
            instance,
        })
    }
}

#[derive(Clone, Debug)]
struct Source {
    schedule: Schedule,
    /// Only a loop has one.
    pause: Option<Nanos>,
    instances: u32,
    picker: Generator,
}

#[derive(Clone, Debug)]
enum Schedule {
    Bursts {
        calls: std::ops::Range<u64>,
        size: u64,
        every: Nanos,
    },
    Poisson {
        /// The latest first, so that the current one is popped when it ends.
        stretches: Vec<Stretch>,
        now: Nanos,
        generator: Generator,
    },
}

/// A time of constant rate.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    end: Nanos,
    mean_gap: f64,
}

fn stretches(rate: f64, spikes: &[Spike], end: Nanos) -> Vec<Stretch> {
    let stretch = |until: Nanos, times: f64| Stretch {
        end: until.min(end),
        mean_gap: 1e9 / (rate * times).abs(),
    };
    let mut spikes = spikes.to_vec();
    spikes.sort_by_key(|spike| Reverse(spike.from));
    let mut stretches = vec![stretch(end, 1.0)];
    for spike in spikes {
        stretches.push(stretch(nanos(spike.to), spike.times));
        stretches.push(stretch(nanos(spike.from), 1.0));
    }
    stretches
}

fn curve_stretches(steps: &[CurvePoint], end: Nanos) -> Vec<Stretch> {
    let rates = [0.0].into_iter().chain(steps.iter().map(|step| step.rate));
    let ends = steps.iter().map(|step| nanos(step.at)).chain([end]);
    let stretch = |(rate, until): (f64, Nanos)| Stretch {
        end: until.min(end),
        mean_gap: 1e9 / rate.abs(),
    };
    let mut stretches: Vec<Stretch> = rates.zip(ends).map(stretch).collect();
    stretches.reverse();
    stretches
}

impl Schedule {
    fn new(load: &Load, end: Nanos, seed: u64, client: u32) -> Self {
        let poisson = |stretches| Self::Poisson {
            stretches,
            now: 0,
            generator: Stream::Arrivals.generator(seed, client.into()),
        };
        match load {
            Load::Bursts(bursts) => Self::Bursts {
                calls: 0..u64::from(bursts.count) * u64::from(bursts.size),
                size: bursts.size.into(),
                every: nanos(bursts.every.unwrap_or_default()),
            },
            Load::Loop { pool, .. } => Self::Bursts {
                calls: 0..pool.workers.into(),
                size: pool.workers.into(),
                every: 0,
            },
            Load::Poisson { rate, spikes } => poisson(stretches(*rate, spikes, end)),
            Load::Curve { points, spikes } => poisson(curve_stretches(&steps(points, spikes), end)),
        }
    }

    #[inline]
    fn next_start(&mut self) -> Option<Nanos> {
        match self {
            Self::Bursts { calls, size, every } => {
                Some((calls.next()? / *size).saturating_mul(*every))
            }
            Self::Poisson {
                stretches,
                now,
                generator,
            } => loop {
                let stretch = *stretches.last()?;
                let gap = stretch.mean_gap * generator.sample::<f64, _>(Exp1);
                let start = now.saturating_add((gap + 0.5) as Nanos);
                if start < stretch.end {
                    *now = start;
                    return Some(start);
                }
                // Gaps have no memory, so drawing afresh at the boundary is exact.
                *now = stretch.end;
                stretches.pop();
            },
        }
    }
}
