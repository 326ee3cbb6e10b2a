//! Advice for a settings file that uses another library's words.
//!
//! Such a key is refused and never translated: the same word counts differently from one library
//! to the next, and a wrong guess would go unnoticed until an outage.

mod advising;
mod words;

use std::fmt::Display;
use std::time::Duration;

pub(crate) use self::advising::Advising;
use self::words::{Meaning, WORDS};
use super::duration;

/// Endings of a key that give its number a unit.
const UNITS: [(&str, &str); 7] = [
    ("milliseconds", "ms"),
    ("millis", "ms"),
    ("ms", "ms"),
    ("seconds", "s"),
    ("secs", "s"),
    ("sec", "s"),
    ("", ""),
];

/// Another library's key for something that one of ours does.
#[derive(Clone, Copy)]
pub struct ForeignKey {
    meaning: Meaning,
    /// The unit that the key's name gives to a bare number, or nothing.
    unit: &'static str,
}

impl ForeignKey {
    /// Recognises `key`, if ours for it is among the `known` keys of its section.
    pub fn find(key: &str, known: &[&str]) -> Option<Self> {
        let key = letters(key);
        let stems = ["", "with", "retry"].map(|prefix| key.strip_prefix(prefix));
        stems.into_iter().flatten().find_map(|stem| {
            UNITS.into_iter().find_map(|(suffix, unit)| {
                let word = stem.strip_suffix(suffix)?;
                // As in `timeoutInMillis`.
                let meaning = meaning_of(word, known)
                    .or_else(|| meaning_of(word.strip_suffix("in")?, known))?;
                Some(Self { meaning, unit })
            })
        })
    }

    /// What to write in its place. A `value` that has no equal of ours is left out.
    pub fn advice(self, value: &str) -> String {
        let value = value.trim();
        let number = number(value);
        // By way of text, which takes `3.0` and refuses `1.5`.
        let count = number.and_then(|number| number.to_string().parse::<u32>().ok());
        let attempts = entry("max_attempts", count.filter(|count| *count > 0));
        let one_more = entry("max_attempts", count.and_then(|it| it.checked_add(1)));
        match self.meaning {
            Meaning::Attempts => format!("write {attempts}, which counts the first attempt"),
            // Nobody means no attempt at all.
            Meaning::AttemptsOrRetries if count.is_some_and(|count| count > 0) => format!(
                "libraries differ on whether it counts the first attempt: write {attempts} if \
                 yours does, or {one_more} if it counts only retries, as Istio and Polly do"
            ),
            Meaning::Retries | Meaning::AttemptsOrRetries => {
                format!("write {one_more}, which counts the first attempt as well as the retries")
            }
            Meaning::FactorOrBase => format!(
                "libraries differ on what it multiplies: write {} if each wait is that many times \
                 the last, or {} if it is the first wait in seconds, as in tenacity and urllib3",
                entry("factor", number.filter(|factor| *factor >= 1.0)),
                entry("base", number.map(|seconds| format!("{seconds}s"))),
            ),
            Meaning::TimeoutOrDeadline => format!(
                "libraries differ on what it limits: for one attempt write {}, and for the whole \
                 call {}",
                self.limit("attempt_timeout", value),
                self.limit("deadline", value),
            ),
            Meaning::Number(key) => format!("write {}", entry(key, number)),
            Meaning::Wait(key) => format!("write {}", self.wait(key, value)),
            Meaning::Limit(key) => format!("write {}", self.limit(key, value)),
            Meaning::Share(key) => {
                let percent = |number| if number > 1.0 { "%" } else { "" };
                let share = number.map(|number| format!("{number}{}", percent(number)));
                format!("write {}", entry(key, share))
            }
            Meaning::Jitter => {
                "jitter is a kind of backoff: write `backoff: {kind: full-jitter}`, \
                 or `backoff: {kind: exponential}` for none"
                    .to_owned()
            }
            Meaning::HedgeDelay => {
                let after = |wait| format!("{{after: {}}}", duration::format(wait));
                format!("write {}", entry("hedge", self.duration(value).map(after)))
            }
            Meaning::Section => {
                "keys such as `max_attempts` and `base` stand in no section of their own".to_owned()
            }
            Meaning::Conditions => {
                "what is retried is chosen in code, with `when` or `classify`".to_owned()
            }
        }
    }

    fn duration(self, value: &str) -> Option<Duration> {
        let with_unit = |_| duration::parse(&format!("{value}{}", self.unit));
        duration::parse(value).or_else(with_unit).ok()
    }

    fn wait(self, key: &str, value: &str) -> String {
        match (self.duration(value), number(value)) {
            (None, Some(bare)) => format!("`{key}: {bare}s` or `{key}: {bare}ms`"),
            (wait, _) => entry(key, wait.map(duration::format)),
        }
    }

    /// Elsewhere, zero switches a limit off.
    fn limit(self, key: &str, value: &str) -> String {
        let is_zero = number(value) == Some(0.0) || self.duration(value) == Some(Duration::ZERO);
        if is_zero || value.eq_ignore_ascii_case("none") {
            entry(key, Some("none"))
        } else {
            self.wait(key, value)
        }
    }
}

fn meaning_of(word: &str, known: &[&str]) -> Option<Meaning> {
    let (meaning, _) = WORDS.iter().find(|(meaning, words)| {
        known.contains(&meaning.key()) && words.split(' ').any(|it| letters(it) == word)
    })?;
    Some(*meaning)
}

/// The same for `max_retries`, `maxRetries` and `MAX-RETRIES`.
fn letters(key: &str) -> String {
    key.replace(['_', '-', '.', ' '], "").to_ascii_lowercase()
}

fn number(value: &str) -> Option<f64> {
    let number: f64 = value.parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some(number)
}

fn entry(key: &str, value: Option<impl Display>) -> String {
    match value {
        Some(value) => format!("`{key}: {value}`"),
        None => format!("`{key}`"),
    }
}
