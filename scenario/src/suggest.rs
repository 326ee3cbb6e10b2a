//! What the user probably meant.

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
