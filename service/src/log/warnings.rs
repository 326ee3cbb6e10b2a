//! The warnings that the libraries in use give through tracing.

use std::fmt;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Gives each warning in this process to `note`, unless tracing has a subscriber already.
pub(super) fn forward(note: impl Fn(String) + Send + Sync + 'static) {
    let filter = Targets::new()
        .with_default(LevelFilter::WARN)
        // What the retry libraries would say, the `attempt` and `call` lines already do.
        .with_target("stormbreak", LevelFilter::OFF)
        .with_target("reqwest_retry", LevelFilter::OFF);
    let subscriber = tracing_subscriber::registry().with(filter);
    let _ = tracing::subscriber::set_global_default(subscriber.with(Forward(note)));
}

struct Forward<F>(F);

impl<S: Subscriber, F: Fn(String) + 'static> Layer<S> for Forward<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = format!("{}:", event.metadata().target());
        event.record(
            &mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
                "message" => message += &format!(" {value:?}"),
                name => message += &format!(" {name}={value:?}"),
            },
        );
        self.0(message);
    }
}
