//! One agent's Prometheus figures.

use std::sync::Arc;

use metrics::{Counter, Gauge, Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};

const METADATA: Metadata<'static> = Metadata::new(module_path!(), Level::INFO, None);

/// A registry of an agent's own, since one process may run many agents. Clones share it.
#[derive(Clone, Debug)]
pub struct Metrics(Arc<PrometheusRecorder>);

impl Default for Metrics {
    fn default() -> Self {
        Self(Arc::new(PrometheusBuilder::new().build_recorder()))
    }
}

impl Metrics {
    /// The counter with this name and these labels, made at 0 if it is new.
    pub fn counter(&self, name: &'static str, help: &'static str, labels: &Labels) -> Counter {
        self.0.describe_counter(name.into(), None, help.into());
        self.0.register_counter(&key(name, labels), &METADATA)
    }

    /// The gauge with this name and these labels, made at 0 if it is new.
    pub fn gauge(&self, name: &'static str, help: &'static str, labels: &Labels) -> Gauge {
        self.0.describe_gauge(name.into(), None, help.into());
        self.0.register_gauge(&key(name, labels), &METADATA)
    }

    /// Prometheus's text format.
    pub fn render(&self) -> String {
        self.0.handle().render()
    }
}

type Labels<'a> = [(&'static str, &'a str)];

fn key(name: &'static str, labels: &Labels) -> Key {
    // The exporter takes a backslash for the start of an escape that was already made.
    let label =
        |&(name, value): &(&'static str, &str)| Label::new(name, value.replace('\\', r"\\"));
    Key::from_parts(name, labels.iter().map(label).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_text() {
        let metrics = Metrics::default();
        metrics
            .counter("n_total", "N.", &[("lane", "a\\\"} 9\nb\\")])
            .increment(1);
        let text = metrics.render();
        assert!(
            text.contains(r#"n_total{lane="a\\\"} 9\nb\\"} 1"#),
            "{text}"
        );
    }
}
