//! Numbers as people read them, and users' text made harmless.

/// `text` without the characters that steer a terminal, reorder a line or are illegal in XML.
pub fn printable(text: &str) -> String {
    let shown = |letter: char| match letter {
        '\n' | '\r' | '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        _ if letter.is_control() => '\u{fffd}',
        _ => letter,
    };
    text.chars().map(shown).collect()
}

/// `text` as it must be written inside an HTML element or a quoted attribute.
pub fn html(text: &str) -> String {
    (printable(text).replace('&', "&amp;"))
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// A count, rounded, with its thousands set apart: `12,500`.
pub fn grouped(count: f64) -> String {
    let mut text = format!("{count:.0}");
    let sign = usize::from(text.starts_with('-'));
    for position in (sign + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

/// `1 line` or `1,200 lines`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(count as f64))
}

/// A share as a percentage. Only all is `100%`, and only none is `0%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        value if 0.0 < value && value < 0.1 => "<0.1%".to_owned(),
        value if 99.9 < value && value < 100.0 => ">99.9%".to_owned(),
        value if (0.0 < value && value < 1.0) || (99.0 < value && value < 100.0) => {
            format!("{value:.1}%")
        }
        value => format!("{value:.0}%"),
    }
}

/// A length of time in the unit that suits it: `5.2 ms`, `340 ms`, `1.5 s`.
pub fn milliseconds(ms: f64) -> String {
    let tenths = |value: f64| (value * 10.0).round() / 10.0;
    match ms {
        ..10.0 => format!("{} ms", tenths(ms)),
        ..999.5 => format!("{ms:.0} ms"),
        _ => format!("{} s", tenths(ms / 1e3)),
    }
}

/// `phrase` with a capital and a full stop.
pub fn sentence(phrase: &str) -> String {
    let mut letters = phrase.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain(['.']).collect()
}

/// `a`, `a and b`, or `a, b and c`.
pub fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        let counts = [0.0, 999.4, 1000.0, -123456.0, 1234567.0].map(grouped);
        assert_eq!(counts, ["0", "999", "1,000", "-123,456", "1,234,567"]);
        let times = [0.24, 52.4, 999.7, 15_040.0].map(milliseconds);
        assert_eq!(times, ["0.2 ms", "52 ms", "1 s", "15 s"]);
    }

    #[test]
    fn rounding_never_hides_a_failure_or_a_success() {
        let shares = [0.0, 0.0001, 0.004, 0.184, 0.996, 0.99999, 1.0].map(percent);
        assert_eq!(
            shares,
            ["0%", "<0.1%", "0.4%", "18%", "99.6%", ">99.9%", "100%"]
        );
    }

    #[test]
    fn users_text_stays_text() {
        assert_eq!(printable("a\x1b[2J\nb"), "a\u{fffd}[2J b");
        assert_eq!(html("<a b=\"&'\">"), "&lt;a b=&quot;&amp;&#39;&quot;&gt;");
    }
}
