//! What the user probably meant.

use stormbreak::unstable::foreign::ForeignKey;

/// The known word nearest to `typed`, if it is near enough to be a slip.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_SLIP: usize = 100;
    if typed.len() > LONGEST_SLIP {
        return None;
    }
    let typed = typed.to_lowercase();
    let likeness = |word: &str| {
        let spelling = strsim::normalized_damerau_levenshtein(&typed, word);
        // `timeout` for `attempt_timeout` is no misspelling, but the intent is as plain.
        let is_part = typed.len().min(word.len()) >= 3
            && (word.contains(typed.as_str()) || typed.contains(word));
        if is_part { spelling.max(0.6) } else { spelling }
    };
    known
        .into_iter()
        .map(|word| (likeness(word), word))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}

/// The end of an error message: the nearest known word, if any is near, and all of them.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let choices = known.join(", ");
    match nearest(typed, known) {
        Some(word) => format!("did you mean `{word}`? The choices are {choices}"),
        None => format!("the choices are {choices}"),
    }
}

/// The end of an error message about an unknown key, which may be another library's or a slip.
pub(crate) fn instead_of_key(key: &str, value: &str, known: &[&str]) -> String {
    // A slip in the commonest of their words would otherwise be taken for `max_retry_after`.
    let meant = || nearest(key, known.iter().copied().chain(["max_retries"]));
    let slip = || ForeignKey::find(meant().filter(|word| !known.contains(word))?, known);
    if let Some(foreign) = ForeignKey::find(key, known).or_else(slip) {
        return foreign.advice(value);
    }
    // Other libraries nest their keys otherwise. Beside `policy`, a `delay` is no backoff.
    let (place, keys_there): (_, &[_]) = match known {
        ["kind"] => (
            "beside `backoff`",
            &["max_attempts", "base", "factor", "cap"],
        ),
        _ if known.contains(&"policy") => (
            "under `policy`",
            &["max_attempts", "attempt_timeout", "deadline"],
        ),
        _ => ("", &[]),
    };
    match ForeignKey::find(key, keys_there) {
        Some(foreign) => format!("it belongs {place}; {}", foreign.advice(value)),
        None => did_you_mean(key, known.iter().copied()),
    }
}
