//! The settings that are lists of rules: grants, quotas, routes and schemas.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};

use super::{
    Pattern, Template,
    reader::{flatten, scalar},
    values::{Setting, Size, Timeout, TopicName},
};

/// Lets the tokens that have these claims publish these events.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    #[serde(default)]
    pub claims: ClaimPatterns,
    #[serde(default = "anything", deserialize_with = "some_patterns")]
    pub sources: Vec<Template>,
    #[serde(default = "anything", deserialize_with = "some_patterns")]
    pub types: Vec<Template>,
}

/// Limits each caller whose token has these claims.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Quota {
    #[serde(default)]
    pub claims: ClaimPatterns,
    /// The claim that tells one caller from another.
    #[serde(default = "subject")]
    pub per: String,
    pub events_per_second: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "size")]
    pub bytes_per_second: Option<usize>,
    /// How much unused allowance a caller may save up.
    #[serde(default = "one_second", deserialize_with = "timeout")]
    pub burst: Duration,
}

/// Sends these events to this topic.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    #[serde(default = "anything", deserialize_with = "plain_patterns")]
    pub sources: Vec<Pattern>,
    #[serde(default = "anything", deserialize_with = "plain_patterns")]
    pub types: Vec<Pattern>,
    #[serde(deserialize_with = "topic")]
    pub topic: String,
}

/// The JSON Schema for the data of one type of event.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    #[serde(rename = "type")]
    pub event_type: String,
    pub file: PathBuf,
}

/// What each named claim must match. A nested claim's name has dots.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct ClaimPatterns(pub Vec<(String, Pattern)>);

impl TryFrom<toml::Table> for ClaimPatterns {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let mut claims = BTreeMap::new();
        flatten("", table, &mut claims);
        let pattern =
            |(name, value): (String, toml::Value)| match Some(value).filter(|v| !v.is_array()).and_then(scalar) {
                Some(text) => Ok((name, text.into())),
                None => Err(format!("the claim {name} takes one value; write a rule for each")),
            };
        claims.into_iter().map(pattern).collect::<Result<_, _>>().map(Self)
    }
}

/// What a record's key is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionKey {
    SourceSubject,
    Source,
    /// The `partitionkey` attribute, where an event has one.
    Extension,
}

impl Setting for PartitionKey {
    const EXPECTED: &str = "source-subject, source or extension";

    fn parse(text: &str) -> Option<Self> {
        match &*text.to_ascii_lowercase() {
            "source-subject" => Some(Self::SourceSubject),
            "source" => Some(Self::Source),
            "extension" => Some(Self::Extension),
            _ => None,
        }
    }
}

fn anything<P: TryFrom<String>>() -> Vec<P> {
    P::try_from("*".into()).into_iter().collect()
}

fn subject() -> String {
    "sub".into()
}

fn one_second() -> Duration {
    Duration::from_secs(1)
}

/// An empty list could be taken for everything or for nothing.
fn some_patterns<'de, D: Deserializer<'de>, P: Deserialize<'de>>(from: D) -> Result<Vec<P>, D::Error> {
    let patterns = Some(Vec::deserialize(from)?).filter(|patterns| !patterns.is_empty());
    patterns.ok_or_else(|| Error::custom("list at least one pattern, or leave the key out to match everything"))
}

fn plain_patterns<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Pattern>, D::Error> {
    let texts: Vec<String> = some_patterns(from)?;
    match texts.iter().find(|text| text.contains('{')) {
        Some(text) => Err(Error::custom(format!("{text:?} names a claim, which only a grant's patterns can"))),
        None => Ok(texts.into_iter().map(Pattern::from).collect()),
    }
}

fn size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
    setting(from).map(|Size(bytes)| Some(bytes))
}

fn timeout<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    setting(from).map(|Timeout(duration)| duration)
}

fn topic<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    setting(from).map(|TopicName(name)| name)
}

/// A field that is written as a setting of its kind is.
fn setting<'de, D: Deserializer<'de>, T: Setting>(from: D) -> Result<T, D::Error> {
    let text = scalar(toml::Value::deserialize(from)?).unwrap_or_default();
    T::parse(text.trim()).ok_or_else(|| Error::custom(format!("expected {}, not {text:?}", T::EXPECTED)))
}
