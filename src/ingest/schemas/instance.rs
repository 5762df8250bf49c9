//! An event's data, parsed for its schema alone. The record is never written from this.
//!
//! `serde_json::Value` will not do for a sender's text: it can take ninety times the text's size, hides a repeated
//! key that a consumer might read the other way, and gives one key a meaning of its own.

use std::{borrow::Cow, cmp::Ordering, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::Number;

/// Two instances are equal when JSON Schema says that they are.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Instance<'a> {
    Null,
    Boolean(bool),
    Number(Magnitude),
    Text(Cow<'a, str>),
    Array(Box<[Instance<'a>]>),
    /// In order of name.
    Object(Box<[Member<'a>]>),
}

pub type Member<'a> = (Cow<'a, str>, Instance<'a>);

/// A number that compares by its value, so that `1` is `1.0`.
pub struct Magnitude(pub Number);

impl Ord for Magnitude {
    fn cmp(&self, other: &Self) -> Ordering {
        // Large integers that round to one float still differ.
        let key = |Self(number): &Self| {
            let float = number.as_f64().unwrap_or_default();
            (float, number.as_i128().unwrap_or(float as i128))
        };
        key(self).partial_cmp(&key(other)).expect("JSON has no NaN")
    }
}

impl PartialOrd for Magnitude {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Magnitude {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Magnitude {}

impl<'a> Deserialize<'a> for Instance<'a> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(InstanceVisitor)
    }
}

struct InstanceVisitor;

impl<'a> Visitor<'a> for InstanceVisitor {
    type Value = Instance<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Instance::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Instance::Boolean(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Instance::Number(Magnitude(number.into())))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Instance::Number(Magnitude(number.into())))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        Number::from_f64(number).map(Magnitude).map(Instance::Number).ok_or_else(|| E::custom("number out of range"))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Self::Value, E> {
        Ok(Instance::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Instance::Text(text.to_owned().into()))
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut array: S) -> Result<Self::Value, S::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element()? {
            items.push(item);
        }
        Ok(Instance::Array(items.into()))
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Self::Value, M::Error> {
        let mut members: Vec<Member<'a>> = Vec::new();
        while let Some((Instance::Text(name), value)) = object.next_entry()? {
            members.push((name, value));
        }
        members.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(Error::custom(format_args!("the key {:?} appears twice", pair[0].0))),
            None => Ok(Instance::Object(members.into())),
        }
    }
}
