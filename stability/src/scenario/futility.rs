//! Clients whose calls fail even while nothing queues.

use std::time::Duration;

use stormbreak_measure::event::{Event, Sink};
use stormbreak_sim::{SimError, Simulation};

use super::idle::{MEASURED_S, without_limits};
use super::subject::Subject;

/// A client is in trouble if under this share of its calls succeed.
const POOR: f64 = 0.5;

/// Under this share there is no healthy state to return to.
const FUTILE: f64 = 0.1;

/// Retries multiply where nothing succeeds, so the run is small, and ends at this many requests.
const REQUESTS: (f64, u64) = (20_000.0, 2_000_000);

/// A client that fails most calls with every service idle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Failing {
    pub(super) client: usize,
    /// The share of its calls that succeed, retries included.
    pub(super) success: f64,
}

impl Failing {
    /// The worst such client.
    pub(super) fn worst(subject: &Subject) -> Result<Option<Self>, SimError> {
        let clients = 0..subject.demand.shares.len();
        let in_doubt = |&client: &usize| subject.uses(client) && subject.hop_success[client] < POOR;
        let in_doubt: Vec<usize> = clients.filter(in_doubt).collect();
        if in_doubt.is_empty() {
            return Ok(None);
        }
        // Single attempts fail, but retries may make up for that.
        let lane = without_limits(&subject.lane, &subject.demand.shares, REQUESTS.0);
        let calls = Calls {
            requests: 0,
            by_hop: vec![(0, 0); lane.hops.len()],
        };
        let mut simulation = Simulation::new(&lane, 0, calls)?;
        for tenths in 1..30 * MEASURED_S {
            let ran = simulation.run_until(Duration::from_millis(100 * tenths));
            if ran.is_err() || simulation.sink().requests > REQUESTS.1 {
                break;
            }
        }
        let failing = in_doubt.into_iter().map(|client| Self {
            client,
            success: match simulation.sink().by_hop[client] {
                (0, _) => subject.hop_success[client],
                (ended, succeeded) => f64::from(succeeded) / f64::from(ended),
            },
        });
        let failing = failing.filter(|it| it.success < POOR);
        Ok(failing.min_by(|a, b| a.success.total_cmp(&b.success)))
    }

    pub(super) fn is_futile(&self) -> bool {
        self.success < FUTILE
    }
}

struct Calls {
    requests: u64,
    /// Those that ended, and those that succeeded.
    by_hop: Vec<(u32, u32)>,
}

impl Sink for Calls {
    fn record(&mut self, event: Event) {
        let calls = &mut self.by_hop[event.hop() as usize];
        match event {
            Event::Arrived { .. } => self.requests += 1,
            Event::CallEnded { succeeded, .. } => {
                *calls = (calls.0 + 1, calls.1 + u32::from(succeeded));
            }
            _ => {}
        }
    }
}
