//! A part of a whole, with its unit spelled out.

/// A part of a whole. The constructor names the unit, so 20% cannot be mistaken for 0.2%.
///
/// ```
/// use stormbreak::Share;
///
/// assert_eq!(Share::percent(20.0), Share::ratio(0.2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    percent: f64,
}

impl Share {
    /// A share in hundredths: 20.0 is a fifth.
    pub const fn percent(percent: f64) -> Self {
        Self { percent }
    }

    /// A share of one: 0.2 is a fifth.
    pub fn ratio(ratio: f64) -> Self {
        // Rounded so that 0.07 is 7% and not 7.000000000000001%.
        Self::percent((ratio * 1e11).round() / 1e9)
    }

    pub(crate) const fn as_percent(self) -> f64 {
        self.percent
    }
}

/// How shares are spelled in files.
#[cfg(feature = "serde")]
#[cfg_attr(not(feature = "unstable"), allow(unreachable_pub))]
pub mod text {
    use std::fmt;

    #[cfg(feature = "unstable")]
    use serde::Deserializer;
    use serde::de::{Error, Visitor};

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

        #[cfg(feature = "unstable")]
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

    struct WrittenVisitor;

    impl Visitor<'_> for WrittenVisitor {
        type Value = Written;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a number, or a percentage such as 30%")
        }

        fn visit_f64<E>(self, number: f64) -> Result<Written, E> {
            Ok(Written::Bare(number))
        }

        fn visit_u64<E>(self, number: u64) -> Result<Written, E> {
            Ok(Written::Bare(number as f64))
        }

        fn visit_i64<E>(self, number: i64) -> Result<Written, E> {
            Ok(Written::Bare(number as f64))
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Written, E> {
            Written::parse(text).map_err(E::custom)
        }
    }

    /// Reads `0.3` or `30%` as 0.3. The error shows the right spelling.
    #[cfg(feature = "unstable")]
    pub fn parse(text: &str) -> Result<f64, String> {
        Written::parse(text)?.into_ratio()
    }

    /// Like [`parse`], for `#[serde(deserialize_with)]`.
    #[cfg(feature = "unstable")]
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        let written = deserializer.deserialize_any(WrittenVisitor)?;
        written.into_ratio().map_err(D::Error::custom)
    }

    /// A key named `percent`, which takes `20` or `20%`.
    pub(crate) mod percent {
        use serde::de::Error;
        use serde::{Deserializer, Serializer};

        use super::{Written, WrittenVisitor};
        use crate::Share;

        /// A bare number in here was most likely meant as a ratio.
        fn is_ambiguous(number: f64) -> bool {
            number > 0.0 && number < 1.0
        }

        pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
            match input.deserialize_any(WrittenVisitor)? {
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
}
