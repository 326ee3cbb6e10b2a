//! Serde's messages, in the words of whoever writes the file.

use crate::suggest::did_you_mean;

/// Serde's words and Rust's types, and what the writer of a YAML file calls them.
const PLAIN_WORDS: [(&str, &str); 11] = [
    ("invalid type: ", "found "),
    ("invalid value: ", "found "),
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

/// Rewrites one of serde's messages for the user, and gives the unknown key if it is about one.
pub(super) fn reword(message: &str) -> (String, Option<&str>) {
    for (opening, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((typed, expected)) = message
            .strip_prefix(opening)
            .and_then(|rest| rest.rsplit_once("`, expected "))
        {
            let hint = did_you_mean(typed, expected.split('`').skip(1).step_by(2));
            let key = (noun == "key").then_some(typed);
            return (format!("unknown {noun} `{typed}`; {hint}"), key);
        }
    }
    let replace = |text: String, (from, to): &(&str, &str)| text.replacen(from, to, 1);
    let mut plain = PLAIN_WORDS.iter().fold(message.to_owned(), replace);
    let quoted = plain
        .strip_prefix("found string \"")
        .and_then(|rest| rest.split('"').next());
    if quoted.is_some_and(|text| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok()) {
        plain += "; remove the quotes";
    }
    (plain, None)
}
