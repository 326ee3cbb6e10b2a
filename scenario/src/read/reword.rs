//! Serde's messages, in the words of whoever writes the file.

use crate::suggest::did_you_mean;

/// Serde's words and Rust's types, and what the writer of a YAML file calls them.
const PLAIN_WORDS: [(&str, &str); 12] = [
    ("invalid type: ", "found "),
    ("invalid value: ", "found "),
    ("unknown field", "unknown key"),
    ("missing field", "missing key"),
    ("found unit value", "found nothing"),
    ("found null", "found nothing"),
    ("found sequence", "found a list"),
    ("found map", "found keys"),
    (
        "expected a sequence",
        "expected a list, each item after `- `",
    ),
    (
        "expected u32",
        "expected a whole number from 0 to 4294967295",
    ),
    ("expected f64", "expected a number with no unit"),
    ("expected a boolean", "expected true or false"),
];

/// The unknown key that one of serde's messages is about, and the keys that are known there.
pub(super) fn unknown_key(message: &str) -> Option<(&str, Vec<&str>)> {
    unknown("unknown field `", message)
}

fn unknown<'m>(opening: &str, message: &'m str) -> Option<(&'m str, Vec<&'m str>)> {
    let (typed, expected) = message.strip_prefix(opening)?.rsplit_once("`, expected ")?;
    Some((typed, expected.split('`').skip(1).step_by(2).collect()))
}

/// Rewrites any other of serde's messages for the user.
pub(super) fn reword(message: &str) -> String {
    if let Some((typed, known)) = unknown("unknown variant `", message) {
        return format!("unknown value `{typed}`; {}", did_you_mean(typed, known));
    }
    let replace = |text: String, (from, to): &(&str, &str)| text.replacen(from, to, 1);
    let mut plain = PLAIN_WORDS.iter().fold(message.to_owned(), replace);
    let quoted = plain
        .strip_prefix("found string \"")
        .and_then(|rest| rest.split('"').next());
    if quoted.is_some_and(|text| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok()) {
        plain += "; remove the quotes";
    }
    if plain.contains("not \"cooperative\"") {
        plain += "; `cooperative` is more than policy settings, so give it as a mode's `name`, or \
                  as the `mode` of a client or call";
    }
    plain
}
