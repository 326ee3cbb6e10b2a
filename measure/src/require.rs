//! `--require MODE.FIELD OP VALUE`: a condition on a result, for a team's own CI.
//!
//! A requirement is judged on any JSON that has `modes[]`, each with a `name`. Where a mode has a
//! `spread` for the field, it is judged on the worst run and not on the mean.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::Value;
use stormbreak_scenario::suggest::did_you_mean;
use stormbreak_scenario::{hop_name, mode_key};

use crate::summary::Spread;

/// A parsed condition, such as `mine.amplification<=1.5`.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    text: String,
    /// The mode and the field. Names may hold dots, so only a result can say where they part.
    subject: String,
    comparison: Comparison,
    wanted: Wanted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Comparison {
    AtMost,
    AtLeast,
    Equal,
    Unequal,
    Below,
    Above,
}

/// Two-character signs come first, so that `<=` is not read as `<`.
const SIGNS: [(&str, Comparison); 6] = [
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<", Comparison::Below),
    (">", Comparison::Above),
];

#[derive(Clone, Debug, PartialEq)]
enum Wanted {
    Word(String),
    Number(f64),
    Flag(bool),
}

/// Whether a requirement held, and on what evidence.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// Whether it held.
    pub met: bool,
    /// What was found, such as `2.65 in the worst run`.
    pub found: String,
}

/// A requirement that is malformed, or that names something a result does not have.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("requirement `{text}`: {problem}")]
pub struct RequirementError {
    text: String,
    problem: String,
}

impl FromStr for Requirement {
    type Err = RequirementError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let error = |problem: &str| RequirementError {
            text: text.to_owned(),
            problem: problem.to_owned(),
        };
        let ((subject, value), comparison) = (SIGNS.iter())
            .find_map(|&(sign, comparison)| Some((text.rsplit_once(sign)?, comparison)))
            .filter(|((subject, _), _)| subject.contains('.'))
            .ok_or_else(|| {
                error(
                    "write MODE.FIELD, one of == != < <= > >=, and a value, all in quotes, \
                     such as 'mine.amplification<=1.5'",
                )
            })?;
        let wanted = Wanted::parse(value.trim()).ok_or_else(|| {
            error("the value must be true, false, a number, a percentage or a word")
        })?;
        if !matches!(wanted, Wanted::Number(_))
            && !matches!(comparison, Comparison::Equal | Comparison::Unequal)
        {
            return Err(error("only a number can be compared with < or >"));
        }
        Ok(Self {
            text: text.to_owned(),
            subject: subject.trim().to_owned(),
            comparison,
            wanted,
        })
    }
}

impl Wanted {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(flag) = text.to_ascii_lowercase().parse() {
            return Some(Self::Flag(flag));
        }
        if text.starts_with(char::is_alphabetic) {
            return Some(Self::Word(text.to_owned()));
        }
        let number: f64 = match text.strip_suffix('%') {
            // Shifting the exponent gives exactly the number that the decimal spelling would.
            Some(percent) => format!("{}e-2", percent.trim()).parse().ok()?,
            None => text.parse().ok()?,
        };
        number.is_finite().then_some(Self::Number(number))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Requirement {
    /// Judges the requirement on `result`. A null figure fails, and so does any of an
    /// unsound run. To find mistakes before a long
    /// run, judge a result of the right shape whose figures are all null.
    ///
    /// # Errors
    ///
    /// If `result` has no such mode or field, or the field is of another type than the value.
    pub fn judge(&self, result: &Value) -> Result<Judgement, RequirementError> {
        let (mode, path) = self.find_mode(result)?;
        let figure = self.find_figure(mode, path)?;
        let (value, wanted) = match (figure, &self.wanted) {
            _ if mode["sound"] == false && path != "sound" => {
                let found = "an unsound run, which the machine could not keep up with";
                return Ok(Judgement::unmet(found.to_owned()));
            }
            (Value::Null, _) => return Ok(Judgement::unmet("null".to_owned())),
            (Value::Bool(value), &Wanted::Flag(wanted)) => (f64::from(*value), f64::from(wanted)),
            (Value::Number(value), &Wanted::Number(wanted)) => {
                (value.as_f64().unwrap_or(f64::NAN), wanted)
            }
            (Value::String(value), Wanted::Word(wanted)) => {
                let equal = value.eq_ignore_ascii_case(wanted);
                let met = equal == (self.comparison == Comparison::Equal);
                let found = value.clone();
                return Ok(Judgement { met, found });
            }
            (Value::String(_), _) => return Err(self.error(format!("`{path}` is a word"))),
            (Value::Bool(_), _) => return Err(self.error(format!("`{path}` is true or false"))),
            (Value::Number(_), _) => return Err(self.error(format!("`{path}` is a number"))),
            _ => return Err(self.error(format!("`{path}` is not a figure"))),
        };
        let spread = Spread::deserialize(&mode["spread"][path]).ok();
        // The share is of all runs together, so it has no spread of its own.
        let of_runs = if path == "recovered_share" {
            "recovered"
        } else {
            path
        };
        if let Some(nulls @ 1..) = mode["spread"][of_runs]["null_runs"].as_u64() {
            return Ok(Judgement::unmet(format!("null in {nulls} of the runs")));
        }
        let (min, max) = spread.map_or((value, value), |spread| (spread.min, spread.max));
        let (worst, met) = match self.comparison {
            Comparison::AtMost => (max, max <= wanted),
            Comparison::Below => (max, max < wanted),
            Comparison::AtLeast => (min, min >= wanted),
            Comparison::Above => (min, min > wanted),
            Comparison::Equal if min != wanted => (min, false),
            Comparison::Equal => (max, max == wanted),
            Comparison::Unequal => (wanted.max(min).min(max), !(min..=max).contains(&wanted)),
        };
        let mut found = match self.wanted {
            Wanted::Flag(_) => (worst != 0.0).to_string(),
            _ => short(worst, wanted),
        };
        if spread.is_some() {
            found.push_str(" in the worst run");
        }
        Ok(Judgement { met, found })
    }

    fn find_mode<'a>(
        &'a self,
        result: &'a Value,
    ) -> Result<(&'a Value, &'a str), RequirementError> {
        let modes = named(&result["modes"]);
        let mut splits = (self.subject.rmatch_indices('.'))
            .map(|(dot, _)| (&self.subject[..dot], &self.subject[dot + 1..]));
        splits
            .find_map(|(asked, path)| {
                let exact = modes.iter().find(|(name, _)| *name == asked);
                let alike = || {
                    modes
                        .iter()
                        .find(|(name, _)| mode_key(name) == mode_key(asked))
                };
                Some((exact.or_else(alike)?.1, path))
            })
            .ok_or_else(|| {
                let asked = self.subject.split('.').next().unwrap_or_default();
                self.unknown("mode", asked, &modes)
            })
    }

    fn find_figure<'a>(&self, mode: &'a Value, path: &str) -> Result<&'a Value, RequirementError> {
        let (mut here, mut rest) = (mode, path);
        loop {
            let mut fields = named(here);
            // A hop that runs the mode's own settings does not repeat them.
            if here["from"].is_string() && here.get("policy").is_none() {
                fields.push(("policy".to_owned(), &mode["policy"]));
            }
            if let Some((_, figure)) = fields.iter().find(|(name, _)| *name == rest) {
                return match named(figure).first() {
                    Some((part, _)) => {
                        Err(self.error(format!("`{path}` has parts, such as `{path}.{part}`")))
                    }
                    None => Ok(figure),
                };
            }
            (here, rest) = (fields.iter())
                .filter_map(|(name, inner)| {
                    Some((*inner, rest.strip_prefix(name.as_str())?.strip_prefix('.')?))
                })
                .min_by_key(|(_, rest)| rest.len())
                .ok_or_else(|| {
                    self.unknown("field", rest.split('.').next().unwrap_or(rest), &fields)
                })?;
        }
    }

    fn unknown(&self, kind: &str, asked: &str, known: &[(String, &Value)]) -> RequirementError {
        let mut problem = format!("there is no {kind} `{asked}`");
        if !known.is_empty() {
            let names = known.iter().map(|(name, _)| name.as_str());
            problem += &format!("; {}", did_you_mean(asked, names));
        }
        self.error(problem)
    }

    fn error(&self, problem: String) -> RequirementError {
        RequirementError {
            text: self.text.clone(),
            problem,
        }
    }
}

impl Judgement {
    fn unmet(found: String) -> Self {
        Self { met: false, found }
    }
}

/// An object's fields, or a list's entries by their `name`. A hop's is `FROM.TO`.
fn named(value: &Value) -> Vec<(String, &Value)> {
    let name = |entry: &Value| match entry["name"].as_str() {
        Some(name) => Some(name.to_owned()),
        None => Some(hop_name(entry["from"].as_str()?, entry["to"].as_str()?)),
    };
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), value))
            .collect(),
        Value::Array(entries) => (entries.iter())
            .filter_map(|entry| Some((name(entry)?, entry)))
            .collect(),
        _ => Vec::new(),
    }
}

/// Four decimals, unless rounding would hide which side of `limit` the value is on.
fn short(value: f64, limit: f64) -> String {
    let rounded = (value * 1e4).round() / 1e4;
    let same_side = rounded.partial_cmp(&limit) == value.partial_cmp(&limit);
    if same_side { rounded } else { value }.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(text: &str) -> Result<Judgement, RequirementError> {
        let spread = |min, max, nulls| json!({"min": min, "max": max, "sd": 0, "null_runs": nulls});
        text.parse::<Requirement>()?.judge(&json!({"modes": [
            {"name": "none", "success_rate": 0.7, "recovered": true, "recovery_s": null},
            {"name": "brief", "recovered_share": 1, "spread": {"recovered": spread(1.0, 1.0, 6)}},
            {"name": "v1.2", "latency_ms": {"p99": 80}, "clients": [{"name": "a.b", "calls": 3}]},
            {"name": "mine", "amplification": 1.4, "recovered": false, "peak_rps": 5, "spread": {
                "amplification": spread(1.1, 1.9, 0),
                "recovered": spread(0.0, 1.0, 0),
                "peak_rps": spread(5.0, 5.0, 2),
            }},
        ]}))
    }

    #[test]
    fn compares_figures() {
        for (text, met) in [
            ("none.success_rate>=0.7", true),
            ("none.success_rate > 70%", false),
            ("none.success_rate==70%", true),
            ("No_Retry.recovered==true", true),
            ("none.recovered!=true", false),
            ("v1.2.latency_ms.p99<100", true),
            ("none.name==none", true),
            ("none.name==stable", false),
            ("v1.2.clients.a.b.calls==3", true),
        ] {
            assert_eq!(judge(text).unwrap().met, met, "{text}");
        }
    }

    #[test]
    fn the_worst_run_decides() {
        let judgement = judge("mine.amplification<=1.5").unwrap();
        assert_eq!(judgement, Judgement::unmet("1.9 in the worst run".into()));
        assert!(judge("mine.amplification<2").unwrap().met);
        assert!(!judge("mine.amplification>=1.2").unwrap().met);
        assert!(!judge("mine.recovered==false").unwrap().met);
    }

    #[test]
    fn a_null_fails_even_in_one_run() {
        assert!(!judge("none.recovery_s!=3").unwrap().met);
        assert!(!judge("mine.peak_rps<10").unwrap().met);
        assert!(!judge("brief.recovered_share>=1").unwrap().met);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, problem) in [
            ("mine.amplification", "write MODE.FIELD"),
            ("mine.amplification=1", "write MODE.FIELD"),
            ("mine.amplification<2s", "must be true, false"),
            ("mine.recovered<true", "only a number"),
            ("mine.recovered==1", "is true or false"),
            (
                "yours.recovered==true",
                "no mode `yours`; the choices are none",
            ),
            ("mine.amplificaton<2", "did you mean `amplification`"),
            ("v1.2.latency_ms<2", "such as `latency_ms.p99`"),
            ("none.recovery_s.x<2", "no field `x`"),
        ] {
            let message = judge(text).unwrap_err().to_string();
            assert!(message.contains(problem), "{text}: {message}");
        }
    }
}
