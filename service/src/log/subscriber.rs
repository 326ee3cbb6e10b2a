//! The tracing subscriber behind a log.
//!
//! tracing's fields cannot nest, and its stock JSON layout has no place for a version or for a
//! timestamp that is not "now". So one of our events carries its whole line, encoded from the
//! types that the parser reads back, and any other library's warning becomes a `note`.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use stormbreak_measure::line::{self, Timestamp};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::clock::Clock;
use super::writer::Writer;

const TARGET: &str = "agent_log";

pub(super) fn dispatch(writer: Arc<Writer>) -> Dispatch {
    let filter = Targets::new()
        .with_default(LevelFilter::WARN)
        .with_target(TARGET, LevelFilter::INFO)
        // What the retry libraries would say, the `attempt` and `call` lines already do.
        .with_target("stormbreak", LevelFilter::OFF)
        .with_target("reqwest_retry", LevelFilter::OFF);
    Dispatch::new(
        tracing_subscriber::registry()
            .with(filter)
            .with(JsonLines(writer)),
    )
}

pub(super) fn emit<B: line::Body>(dispatch: &Dispatch, at: Timestamp, body: &B) {
    thread_local! {
        static LINE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    LINE.with_borrow_mut(|line| {
        line.clear();
        line::encode(line, at, body).expect("a line's types all have a JSON form");
        tracing::dispatcher::with_default(dispatch, || {
            tracing::info!(target: TARGET, line = line.as_slice());
        });
    });
}

struct JsonLines(Arc<Writer>);

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let target = event.metadata().target();
        if target == TARGET {
            event.record(&mut WholeLine(&self.0));
            return;
        }
        let mut message = format!("{target}:");
        event.record(
            &mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
                "message" => message += &format!(" {value:?}"),
                name => message += &format!(" {name}={value:?}"),
            },
        );
        let mut line = Vec::new();
        let now = Clock::get().timestamp(Instant::now());
        if line::encode(&mut line, now, &line::Note::new(message)).is_ok() {
            self.0.push(&line);
        }
    }
}

struct WholeLine<'a>(&'a Writer);

impl Visit for WholeLine<'_> {
    fn record_bytes(&mut self, _: &Field, line: &[u8]) {
        self.0.push(line);
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}
