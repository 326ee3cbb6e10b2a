//! Results as a terminal shows them.

use stormbreak_measure::results::Results;

use crate::text::printable;
use crate::{figures, words};

const WIDTH: usize = 88;

/// A heading, the table of figures, and what they say about jitter.
pub fn terminal(results: &Results) -> String {
    let summary = &results.summary;
    let mut text = wrap(&format!(
        "{} ({})",
        summary.scenario,
        words::source(summary)
    ));
    text.extend(results.about.as_deref().map(wrap));
    text += &format!("\n{}", figures::main(summary));
    text.extend(figures::clients(summary).map(|table| format!("\n{table}")));
    for lesson in words::lessons(results) {
        text += &format!("\n{}", wrap(&lesson));
    }
    text
}

fn wrap(paragraph: &str) -> String {
    let (mut text, mut column) = (String::new(), 0);
    for word in printable(paragraph).split_whitespace() {
        let length = word.chars().count();
        if column > 0 {
            let fits = column + 1 + length <= WIDTH;
            text.push(if fits { ' ' } else { '\n' });
            column = if fits { column + 1 } else { 0 };
        }
        text += word;
        column += length;
    }
    text + "\n"
}
