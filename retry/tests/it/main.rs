//! The crate as its users meet it.

#![allow(clippy::unwrap_used)]

mod allocations;
mod attempts;
mod backoff;
mod budgets;
mod closures;
mod connections;
mod contention;
mod gate;
mod grpc;
mod hedging;
mod held_calls;
mod http;
mod observability;
mod refunds;
mod settings;
mod shield;
mod throttling;
mod tower;
mod wakers;

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use stormbreak::unstable::{Attempt, Call, Step, Time};
use stormbreak::{EventKind, Mode, Policy, Settings};

/// How long to wait for something that must happen. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(60);

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Waits of 1, 2, 4 ms and so on, with no budget.
fn quick(attempts: u32) -> Settings {
    let settings = Settings::new().mode(Mode::Exponential);
    settings.base(ms(1)).max_attempts(attempts)
}

/// Asks the core for an attempt that nothing should hold up.
fn send<'a>(call: &mut Call<&'a Policy>, now: Time) -> Attempt<&'a Policy> {
    match call.next(&mut || now, Waker::noop) {
        Step::Send(attempt) => attempt,
        step => panic!("not sent: {step:?}"),
    }
}

/// Everything that a policy's calls report.
#[derive(Clone)]
struct Journal(Arc<Mutex<Vec<EventKind>>>);

impl Journal {
    fn of(policy: &Policy) -> Self {
        let journal = Self(Arc::default());
        let entries = Arc::clone(&journal.0);
        policy.observe(move |event| entries.lock().unwrap().push(event.kind()));
        journal
    }

    fn events(&self) -> Vec<EventKind> {
        self.0.lock().unwrap().clone()
    }

    fn waits(&self) -> Vec<Duration> {
        let wait = |event| match event {
            EventKind::Waiting { wait, .. } => Some(wait),
            _ => None,
        };
        self.events().into_iter().filter_map(wait).collect()
    }
}

/// Lets other tasks run until `condition` holds.
async fn until(condition: impl Fn() -> bool) {
    let holds = async {
        while !condition() {
            tokio::time::sleep(ms(1)).await;
        }
    };
    tokio::time::timeout(PATIENCE, holds).await.unwrap();
}
