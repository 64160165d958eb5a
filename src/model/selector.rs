//! Label selectors, as objects hold them.

use std::fmt;

use serde_json::Value;

use super::{Labels, Name};

/// Requirements that must all hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
    pub values: Vec<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::EnumString)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// One that Kubernetes did not have when this was written. It matches nothing.
    #[default]
    Unknown,
}

impl Selector {
    /// Reads a `LabelSelector`.
    pub fn from_json(selector: &Value) -> Self {
        let mut all = Self::from_labels(&Labels::from_json(&selector["matchLabels"]));
        all.0.extend(Self::from_expressions(&selector["matchExpressions"]).0);
        all
    }

    pub fn from_labels(labels: &Labels) -> Self {
        let equal = |(key, value): (&str, &str)| Requirement {
            key: key.into(),
            operator: Operator::In,
            values: vec![value.into()],
        };
        Self(labels.iter().map(equal).collect())
    }

    pub fn from_expressions(expressions: &Value) -> Self {
        let read = |expression: &Value| {
            let values = expression["values"].as_array().into_iter().flatten();
            Requirement {
                key: expression["key"].as_str().unwrap_or_default().into(),
                operator: expression["operator"]
                    .as_str()
                    .and_then(|name| name.parse().ok())
                    .unwrap_or_default(),
                values: values.filter_map(Value::as_str).map(Name::from).collect(),
            }
        };
        Self(expressions.as_array().into_iter().flatten().map(read).collect())
    }

    /// One label that everything it matches must have, by which it can be indexed.
    pub fn required_label(&self) -> Option<(&str, &str)> {
        self.0.iter().find_map(|requirement| match (requirement.operator, &requirement.values[..]) {
            (Operator::In, [value]) => Some((requirement.key.as_str(), value.as_str())),
            _ => None,
        })
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }
}

impl Requirement {
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
            Operator::Unknown => false,
        }
    }
}

/// The text of a `labelSelector` query.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let clause = |Requirement { key, operator, values }: &Requirement| match (operator, values.as_slice())
        {
            (Operator::In, [value]) => format!("{key}={value}"),
            (Operator::In, _) => format!("{key} in ({})", values.join(",")),
            (Operator::NotIn, _) => format!("{key} notin ({})", values.join(",")),
            (Operator::DoesNotExist, _) => format!("!{key}"),
            _ => key.to_string(),
        };
        f.write_str(&self.0.iter().map(clause).collect::<Vec<_>>().join(","))
    }
}
