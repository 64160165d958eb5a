//! Values at places in an object.

use std::{collections::BTreeMap, fmt};

use jsonptr::{Pointer, Token};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Values by JSON pointer. Null means that the field is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(pub BTreeMap<String, Value>);

pub fn annotation_pointer(key: &str) -> String {
    format!("/metadata/annotations/{}", Token::new(key).encoded())
}

/// The field names along a JSON pointer.
pub fn steps(pointer: &str) -> Vec<String> {
    let tokens = Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens);
    tokens.map(|token| token.decoded().into_owned()).collect()
}

impl Settings {
    pub fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        self.0.insert(pointer.to_owned(), value.into());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, pointer: &str) -> Option<&Value> {
        self.0.get(pointer)
    }

    /// Adds `other`'s values, which win.
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Those that `object` does not have already.
    pub fn unmet_in(mut self, object: &Value) -> Self {
        self.0.retain(|pointer, value| object.pointer(pointer).unwrap_or(&Value::Null) != value);
        self
    }

    /// Saves `object`'s values for the places in `changed`. A value that was saved earlier stays.
    pub fn remember(&mut self, changed: &Self, object: &Value) {
        for pointer in changed.0.keys() {
            let ancestors = || pointer.match_indices('/').skip(1).map(|(end, _)| &pointer[..end]);
            if ancestors().any(|ancestor| self.0.contains_key(ancestor)) {
                continue;
            }
            // Where a parent had to be made, the parent is what must go again.
            let place = ancestors().find(|ancestor| object.pointer(ancestor).is_none()).unwrap_or(pointer);
            self.0
                .entry(place.to_owned())
                .or_insert_with(|| object.pointer(place).cloned().unwrap_or_default());
        }
    }

    /// What `object` has now in these same places.
    pub fn values_in(&self, object: &Value) -> Self {
        let value =
            |pointer: &String| (pointer.clone(), object.pointer(pointer).cloned().unwrap_or_default());
        Self(self.0.keys().map(value).collect())
    }

    pub fn apply_to(&self, object: &mut Value) {
        for (pointer, value) in &self.0 {
            set(object, &steps(pointer), value);
        }
    }
}

fn set(place: &mut Value, steps: &[String], value: &Value) {
    let Some((step, rest)) = steps.split_first() else { return };
    if place.is_null() && !value.is_null() {
        *place = Value::Object(Map::new());
    }
    let Some(fields) = place.as_object_mut() else { return };
    match (rest.is_empty(), value.is_null()) {
        (true, true) => drop(fields.remove(step)),
        (true, false) => drop(fields.insert(step.clone(), value.clone())),
        (false, true) => fields.get_mut(step).into_iter().for_each(|inner| set(inner, rest, value)),
        (false, false) => set(fields.entry(step).or_insert(Value::Null), rest, value),
    }
}

/// "spec.updateStrategy.type = OnDelete, spec.paused unset".
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |(pointer, value): (&String, &Value)| {
            let field = steps(pointer).join(".");
            match value {
                Value::Null => format!("{field} unset"),
                Value::String(text) => format!("{field} = {text}"),
                Value::Object(_) | Value::Array(_) if value.to_string().len() > 100 => field,
                other => format!("{field} = {other}"),
            }
        };
        f.write_str(&self.0.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_remembered_undoes_the_change() {
        let original = json!({"spec": {"paused": true, "strategy": {"type": "Recreate"}}});
        let change = Settings::default()
            .with("/spec/paused", Value::Null)
            .with("/spec/strategy/rollingUpdate/maxSurge", 9)
            .with("/spec/strategy/type", "RollingUpdate");
        let (mut object, mut saved) = (original.clone(), Settings::default());
        for _ in 0..2 {
            saved.remember(&change, &object);
            change.apply_to(&mut object);
        }
        assert_eq!(
            object,
            json!({"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 9}}}})
        );
        saved.apply_to(&mut object);
        assert_eq!(object, original);
    }

    #[test]
    fn removing_a_field_makes_no_parent_and_a_scalar_has_no_children() {
        let mut object = json!({"a": 1});
        Settings::default().with("/b/c", Value::Null).with("/a/d", 2).apply_to(&mut object);
        assert_eq!(object, json!({"a": 1}));
    }
}
