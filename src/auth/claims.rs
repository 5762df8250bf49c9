use serde::Deserialize;
use serde_json::{Map, Value};

use crate::config::ClaimPatterns;

/// What a verified token says.
#[derive(Deserialize)]
pub struct Claims {
    pub exp: f64,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Claims {
    pub fn has_scope(&self, scope: &str) -> bool {
        ["scope", "scp"].iter().any(|claim| self.values(claim).iter().any(|granted| granted == scope))
    }

    /// Whether each named claim has a value that matches.
    pub fn satisfy(&self, ClaimPatterns(patterns): &ClaimPatterns) -> bool {
        patterns.iter().all(|(name, pattern)| self.values(name).iter().any(|value| pattern.matches(value)))
    }

    /// The claim's one value. An empty one counts as none, as it would widen any pattern that it went into.
    pub fn text(&self, name: &str) -> Option<String> {
        find(&self.others, name).and_then(text).filter(|text| !text.is_empty())
    }

    /// An array lists several values, and so does a string of scopes.
    fn values(&self, name: &str) -> Vec<String> {
        match find(&self.others, name) {
            Some(Value::Array(values)) => values.iter().filter_map(text).collect(),
            Some(Value::String(scopes)) if matches!(name, "scope" | "scp") => {
                scopes.split_ascii_whitespace().map(Into::into).collect()
            }
            value => value.and_then(text).into_iter().collect(),
        }
    }
}

/// A dot may be part of a name, as in `kubernetes.io`, or lead into an object.
fn find<'a>(object: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let within = |(dot, _)| find(object.get(&name[..dot])?.as_object()?, &name[dot + 1..]);
    object.get(name).or_else(|| name.match_indices('.').find_map(within))
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
