//! Puts the advice into serde's error, whatever the format.
//!
//! A derived `Deserialize` refuses an unknown key before it sees the value, which the advice needs.

use std::fmt;

use serde::Deserializer;
use serde::de::value::{BytesDeserializer, StrDeserializer, U64Deserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};

use super::ForeignKey;
use crate::spelling::scalar::Scalar;

/// A deserializer for one struct, which answers a [`ForeignKey`] and passes all else through.
pub(crate) struct Advising<D>(pub(crate) D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Advising<D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        known: &'static [&'static str],
        inner: V,
    ) -> Result<V::Value, D::Error> {
        self.0
            .deserialize_struct(name, known, Struct { inner, known })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Wraps the struct's visitor, and then the entries that it is given.
struct Struct<T> {
    inner: T,
    known: &'static [&'static str],
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Struct<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(fields)
    }

    fn visit_map<A: MapAccess<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
        let known = self.known;
        self.inner.visit_map(Struct { inner, known })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Struct<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        let known = self.known;
        match self.inner.next_key_seed(Key { seed, known })?.transpose() {
            Ok(key) => Ok(key),
            Err(refusal) => match self.inner.next_value_seed(refusal)? {},
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}

/// Reads a key, and hands it to `seed` unless it is foreign.
struct Key<K> {
    seed: K,
    known: &'static [&'static str],
}

impl<'de, K: DeserializeSeed<'de>> DeserializeSeed<'de> for Key<K> {
    type Value = Result<K::Value, Refusal>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_identifier(self)
    }
}

impl<'de, K: DeserializeSeed<'de>> Visitor<'de> for Key<K> {
    type Value = Result<K::Value, Refusal>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<Self::Value, E> {
        if !self.known.contains(&key)
            && let Some(foreign) = ForeignKey::find(key, self.known)
        {
            return Ok(Err(Refusal(key.to_owned(), foreign)));
        }
        self.seed.deserialize(StrDeserializer::new(key)).map(Ok)
    }

    fn visit_bytes<E: Error>(self, key: &[u8]) -> Result<Self::Value, E> {
        self.seed.deserialize(BytesDeserializer::new(key)).map(Ok)
    }

    fn visit_u64<E: Error>(self, position: u64) -> Result<Self::Value, E> {
        self.seed
            .deserialize(U64Deserializer::new(position))
            .map(Ok)
    }
}

/// Reads a foreign key's value and fails there, so that the format can say where.
struct Refusal(String, ForeignKey);

impl<'de> DeserializeSeed<'de> for Refusal {
    type Value = std::convert::Infallible;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        let Self(key, foreign) = self;
        let text = Scalar {
            expecting: "a number or a string",
            null: None,
            parse: |text| Ok(text.to_owned()),
        };
        let advice = foreign.advice(&input.deserialize_any(text).unwrap_or_default());
        Err(Error::custom(format_args!(
            "unknown field `{key}`; {advice}"
        )))
    }
}
