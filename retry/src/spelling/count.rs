//! How counts are spelled in files. Tools that keep every number as a float write 4 as `4.0`.

use serde::{Deserialize, Deserializer};

use super::scalar::Scalar;

struct Count(u32);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Scalar {
            expecting: "a whole number",
            null: None,
            parse: |text| {
                let whole = text.strip_suffix(".0").unwrap_or(text).parse().map(Count);
                whole.map_err(|_| format!("{text} is not a whole number from 0 to {}", u32::MAX))
            },
        })
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    Count::deserialize(input).map(|count| count.0)
}

pub(crate) fn optional<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    Ok(Option::<Count>::deserialize(input)?.map(|count| count.0))
}
