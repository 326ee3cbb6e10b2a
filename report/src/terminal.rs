//! Results as a terminal shows them.

use stormbreak_measure::results::Results;

use crate::text::{printable, wrap};
use crate::{figures, words};

const WIDTH: usize = 88;

/// A heading, the table of figures, and what they say about jitter.
pub fn terminal(results: &Results) -> String {
    let summary = &results.summary;
    let source = words::source(summary);
    let mut text = paragraph(&format!("{} ({source})", summary.scenario));
    text.extend(results.about.as_deref().map(paragraph));
    text += &format!("\n{}", figures::main(summary));
    text.extend(figures::clients(summary).map(|table| format!("\n{table}")));
    for lesson in words::lessons(results) {
        text += &format!("\n{}", paragraph(&lesson));
    }
    text
}

fn paragraph(text: &str) -> String {
    let fits = |line: &str| line.chars().count() <= WIDTH;
    wrap(&printable(text), usize::MAX, fits).join("\n") + "\n"
}
