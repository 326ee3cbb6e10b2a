//! Results as a terminal shows them.

use stormbreak_measure::results::Results;

use crate::findings::{Findings, LOOSE_TIMEOUTS};
use crate::text::{printable, wrap};
use crate::{figures, words};

const WIDTH: usize = 88;

/// A heading, the table of figures, and what they say about the graph and about jitter.
pub fn terminal(results: &Results) -> String {
    let summary = &results.summary;
    let source = words::source(summary);
    let mut text = paragraph(&format!("{} ({source})", summary.scenario));
    text.extend(results.about.as_deref().map(paragraph));
    text += &format!("\n{}", figures::main(summary));
    text.extend(figures::clients(summary).map(|table| format!("\n{table}")));
    text.extend(words::unsound(summary).map(|it| format!("\n{}", paragraph(&it))));
    let findings = Findings::of(results);
    for finding in findings.sentences().chain(&words::lessons(results)) {
        text += &format!("\n{}", paragraph(finding));
    }
    if !findings.loose_timeouts.is_empty() {
        text += &format!("\n{}", paragraph(LOOSE_TIMEOUTS));
        text.extend(findings.loose_timeouts.iter().map(|it| bullet(it)));
    }
    text
}

pub(crate) fn paragraph(text: &str) -> String {
    lines(text, WIDTH).join("\n") + "\n"
}

fn bullet(text: &str) -> String {
    format!("- {}\n", lines(text, WIDTH - 2).join("\n  "))
}

fn lines(text: &str, width: usize) -> Vec<String> {
    wrap(&printable(text), usize::MAX, |line| {
        line.chars().count() <= width
    })
}
