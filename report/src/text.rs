//! Numbers as people read them, and users' text made harmless.

use std::time::Duration;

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
pub(crate) fn html(text: &str) -> String {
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

/// `value` to at most four decimal places, with no trailing zeros.
pub fn number(value: f64) -> String {
    let text = format!("{value:.4}");
    match text.trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0".to_owned(),
        trimmed => trimmed.to_owned(),
    }
}

/// `value` as a small fraction if it is one, and as a decimal otherwise.
pub fn fraction(value: f64) -> String {
    (1..=144)
        .map(|below| (value * f64::from(below), below))
        .find(|(above, _)| (above - above.round()).abs() < 1e-9)
        .filter(|&(_, below)| below > 1)
        .map_or_else(
            || number(value),
            |(above, below)| format!("{above:.0}/{below}"),
        )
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

/// A factor, such as an amplification: `1.25×`.
pub fn times(factor: f64) -> String {
    format!("{factor:.2}×")
}

/// A factor with no more digits than it needs to be compared: `1.25×`, `22.6×`, `1,200×`.
pub(crate) fn multiple(factor: f64) -> String {
    match factor {
        ..9.995 => times(factor),
        ..99.95 => format!("{factor:.1}×"),
        _ => format!("{}×", grouped(factor)),
    }
}

/// A hop, as prose names it.
pub fn arrow(from: &str, to: &str) -> String {
    format!("{from} → {to}")
}

/// A name that leaves room for what is said of it. Its middle goes, since names differ at their ends.
pub(crate) fn shortened(name: &str) -> String {
    const END: usize = 16;
    let letters: Vec<char> = name.chars().collect();
    if letters.len() <= 2 * END + 1 {
        return name.to_owned();
    }
    let (start, end) = (&letters[..END], &letters[letters.len() - END..]);
    start.iter().chain(&['…']).chain(end).collect()
}

/// A length of time that was set, and so is not rounded: `250 ms`, `1.05 s`.
pub(crate) fn exactly(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..1.0 => format!("{} ms", number(seconds * 1e3)),
        seconds => format!("{} s", number(seconds)),
    }
}

/// A length of time in the unit that suits it: `5.2 ms`, `340 ms`, `1.5 s`.
pub(crate) fn milliseconds(ms: f64) -> String {
    match ms {
        ..10.0 => format!("{} ms", tenths(ms)),
        ..999.5 => format!("{ms:.0} ms"),
        _ => seconds(ms / 1e3),
    }
}

/// A length of time that is only known roughly: `0.3 s`, `12 s`.
pub(crate) fn seconds(seconds: f64) -> String {
    format!("{} s", tenths(seconds))
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Breaks `text` between words. Line number `most` takes all that is left, whether or not it `fits`.
pub(crate) fn wrap(text: &str, most: usize, fits: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        let is_last = lines.len() >= most;
        match lines.last_mut() {
            Some(line) if is_last || fits(&format!("{line} {word}")) => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// `phrase` with a capital and a full stop.
pub(crate) fn sentence(phrase: &str) -> String {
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

/// Likewise, but of many items only the first few: `a, b and 7 more`.
pub fn list_of_at_most(most: usize, items: &[impl AsRef<str>]) -> String {
    if items.len() <= most {
        return list(items);
    }
    let (named, others) = items.split_at(most.saturating_sub(1));
    let rest = format!("{} more", grouped(others.len() as f64));
    let named = named.iter().map(AsRef::as_ref);
    list(&named.chain([&*rest]).collect::<Vec<_>>())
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
    fn figures_are_as_short_as_they_can_be() {
        assert_eq!(
            [100.0, 0.5, 1.189_63, -1e-12].map(number),
            ["100", "0.5", "1.1896", "0"]
        );
        assert_eq!(
            [7.0 / 72.0, -0.5, 2.0, 0.123_456].map(fraction),
            ["7/72", "-1/2", "2", "0.1235"]
        );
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
