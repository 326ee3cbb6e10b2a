//! How shares are spelled in files.

use serde::Deserializer;
use serde::de::Error;

use super::scalar::Scalar;

/// A number, or text such as `30%`.
enum Written {
    Bare(f64),
    Percent(f64),
}

impl Written {
    fn parse(text: &str) -> Result<Self, String> {
        let written = match text.trim().strip_suffix('%') {
            Some(number) => number.trim_end().parse().map(Self::Percent),
            None => text.trim().parse().map(Self::Bare),
        };
        written.map_err(|_| format!("{text:?} is not a share; write it like 30%"))
    }

    fn into_ratio(self) -> Result<f64, String> {
        match self {
            Self::Bare(ratio) if (0.0..=1.0).contains(&ratio) => Ok(ratio),
            Self::Percent(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
            Self::Bare(number) if (1.0..=100.0).contains(&number) => Err(format!(
                "{number} is not a share from 0 to 1; write {} or {number}%",
                number / 100.0
            )),
            Self::Bare(number) => Err(format!("{number} is not a share from 0 to 1")),
            Self::Percent(number) => Err(format!("{number}% is not a share from 0% to 100%")),
        }
    }
}

const WRITTEN: Scalar<Written> = Scalar {
    expecting: "a number, or a percentage such as 30%",
    null: None,
    parse: Written::parse,
};

/// Reads `0.3` or `30%` as 0.3. The error shows the right spelling.
#[cfg(feature = "unstable")]
pub fn parse(text: &str) -> Result<f64, String> {
    Written::parse(text)?.into_ratio()
}

/// Reads `0.3` or `30%` as 0.3, for `#[serde(deserialize_with)]`.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let written = deserializer.deserialize_any(WRITTEN)?;
    written.into_ratio().map_err(D::Error::custom)
}

/// A key named `percent`, which takes `20` or `20%`.
pub(crate) mod percent {
    use serde::Serializer;

    use super::{Deserializer, Error, WRITTEN, Written};
    use crate::Share;

    /// A bare number in here was most likely meant as a ratio.
    fn is_ambiguous(number: f64) -> bool {
        number > 0.0 && number < 1.0
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
        match input.deserialize_any(WRITTEN)? {
            Written::Bare(number) if is_ambiguous(number) => {
                let meant = Share::ratio(number).as_percent();
                Err(D::Error::custom(format!(
                    "percent is in hundredths: write `percent: {meant}` for {meant}%, \
                     or `percent: \"{number}%\"` if you mean that little"
                )))
            }
            Written::Bare(percent) | Written::Percent(percent) => Ok(percent),
        }
    }

    pub(crate) fn serialize<S: Serializer>(percent: &f64, out: S) -> Result<S::Ok, S::Error> {
        if is_ambiguous(*percent) {
            out.collect_str(&format_args!("{percent}%"))
        } else {
            out.serialize_f64(*percent)
        }
    }
}
