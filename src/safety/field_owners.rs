//! `managedFields`: who owned what rollgate wrote, and how to give it back.
//!
//! Writing a field takes it from its owner. Were it not given back, the owner's next server-side apply
//! would conflict over a setting that rollgate had only borrowed.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    model::{DynamicObject, text::printable},
    rollout::{Ownership, Settings},
};

/// The field manager of every write.
pub const MANAGER: &str = "rollgate";

type Path = Vec<String>;
type Paths = BTreeSet<Path>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    manager: String,
    operation: String,
    subresource: String,
    time: String,
    #[serde(rename = "fieldsV1")]
    fields: Value,
}

impl Entry {
    fn is(&self, manager: &str, operation: &str) -> bool {
        self.manager == manager && self.operation == operation && self.subresource.is_empty()
    }
}

fn entries(object: &DynamicObject) -> Vec<Entry> {
    serde_json::from_str(&object.managed_fields).unwrap_or_default()
}

pub fn managers(object: &DynamicObject) -> Vec<String> {
    entries(object)
        .into_iter()
        .filter(|entry| entry.subresource.is_empty())
        .map(|entry| entry.manager)
        .collect()
}

/// The server-side appliers whose manifests name the field.
pub fn appliers_of(object: &DynamicObject, pointer: &str) -> Vec<String> {
    let names_it = |entry: &Entry| {
        entry.operation == "Apply" && flatten(&entry.fields).iter().any(|path| under(path, pointer))
    };
    entries(object).into_iter().filter(names_it).map(|entry| entry.manager).collect()
}

pub fn is_ours(object: &DynamicObject, pointer: &str) -> bool {
    let ours = entries(object).into_iter().filter(|entry| entry.is(MANAGER, "Update"));
    ours.flat_map(|entry| flatten(&entry.fields)).any(|path| under(&path, pointer))
}

/// Who, other than rollgate, last wrote one of these fields. A field that was removed has no owner, so
/// then it is whoever wrote last.
pub fn last_writer(object: &DynamicObject, pointers: &[&str]) -> Option<String> {
    let owns = |entry: &Entry| {
        flatten(&entry.fields).iter().any(|path| pointers.iter().any(|pointer| under(path, pointer)))
    };
    let theirs =
        entries(object).into_iter().filter(|entry| entry.manager != MANAGER && entry.subresource.is_empty());
    let latest = theirs.max_by_key(|entry| (owns(entry), entry.time.clone()))?;
    Some(printable(&latest.manager).into())
}

/// What others own at or below these pointers.
pub fn owners_under<'p>(
    object: &DynamicObject,
    pointers: impl Iterator<Item = &'p String> + Clone,
) -> Vec<Ownership> {
    others(object, |_, path| pointers.clone().any(|pointer| under(path, pointer)))
}

/// What others own in `before` and no longer in `after`.
pub fn lost(before: &DynamicObject, after: &DynamicObject) -> Vec<Ownership> {
    let kept: Vec<_> = entries(after).into_iter().map(|entry| (flatten(&entry.fields), entry)).collect();
    others(before, |entry, path| {
        !kept.iter().any(|(paths, other)| other.is(&entry.manager, &entry.operation) && paths.contains(path))
    })
}

fn others(object: &DynamicObject, keep: impl Fn(&Entry, &Path) -> bool) -> Vec<Ownership> {
    let theirs =
        entries(object).into_iter().filter(|entry| entry.manager != MANAGER && entry.subresource.is_empty());
    let ownership = |entry: Entry| {
        let paths: Paths = flatten(&entry.fields).into_iter().filter(|path| keep(&entry, path)).collect();
        let Entry { manager, operation, .. } = entry;
        (!paths.is_empty()).then(|| Ownership { manager, operation, fields: nest(&paths) })
    };
    theirs.filter_map(ownership).collect()
}

/// Adds `more` to `known`, one entry for each manager.
pub fn merge(known: &mut Vec<Ownership>, more: &[Ownership]) {
    for owner in more {
        match known
            .iter_mut()
            .find(|known| known.manager == owner.manager && known.operation == owner.operation)
        {
            Some(known) => known.fields = nest(&(&flatten(&known.fields) | &flatten(&owner.fields))),
            None => known.push(owner.clone()),
        }
    }
}

/// The fields that these settings name, in the `FieldsV1` format.
pub fn fields_in(settings: &Settings) -> Value {
    fn fields(value: &Value) -> Value {
        let named = value.as_object().into_iter().flatten();
        Value::Object(named.map(|(key, inner)| (format!("f:{key}"), fields(inner))).collect())
    }
    let mut object = json!({});
    settings.apply_to(&mut object);
    fields(&object)
}

/// Whether any of the fields is at or below `pointer`.
pub fn reaches(owner: &Ownership, pointer: &str) -> bool {
    flatten(&owner.fields).iter().any(|path| under(path, pointer))
}

/// JSON patch operations that hand the fields below `pointers` back to their `owners`.
/// Entries move as they are written, so each one that is touched is first tested.
pub fn give_back(
    object: &DynamicObject,
    api_version: &str,
    owners: &[Ownership],
    pointers: &[&str],
) -> Vec<Value> {
    let returning = |path: &Path| pointers.iter().any(|pointer| under(path, pointer));
    let share = |owner: &Ownership| flatten(&owner.fields).into_iter().filter(returning).collect::<Paths>();
    let (entries, mut operations) = (entries(object), Vec::new());
    for (index, entry) in entries.iter().enumerate().rev() {
        let mut paths = flatten(&entry.fields);
        if entry.is(MANAGER, "Update") {
            paths.retain(|path| !returning(path));
        } else if let Some(owner) = owners.iter().find(|owner| entry.is(&owner.manager, &owner.operation)) {
            paths.extend(share(owner));
        }
        if paths != flatten(&entry.fields) {
            let at = format!("/metadata/managedFields/{index}");
            operations.push(json!({"op": "test", "path": format!("{at}/manager"), "value": entry.manager}));
            operations.push(json!({"op": "test", "path": format!("{at}/fieldsV1"), "value": entry.fields}));
            operations
                .push(json!({"op": "replace", "path": format!("{at}/fieldsV1"), "value": nest(&paths)}));
        }
    }
    let vanished =
        owners.iter().filter(|owner| !entries.iter().any(|entry| entry.is(&owner.manager, &owner.operation)));
    for owner in vanished.filter(|owner| !entries.is_empty() && !share(owner).is_empty()) {
        let entry = json!({
            "manager": owner.manager, "operation": owner.operation, "apiVersion": api_version,
            "fieldsType": "FieldsV1", "fieldsV1": nest(&share(owner)),
        });
        operations.push(json!({"op": "add", "path": "/metadata/managedFields/-", "value": entry}));
    }
    operations
}

fn under(path: &Path, pointer: &str) -> bool {
    let mut path = path.iter();
    let is_next = |step: &String| path.next().and_then(|field| field.strip_prefix("f:")) == Some(step);
    crate::rollout::steps(pointer).iter().all(is_next)
}

fn flatten(fields: &Value) -> Paths {
    fn walk(fields: &Value, path: &mut Path, paths: &mut Paths) {
        for (key, inner) in fields.as_object().into_iter().flatten() {
            path.push(key.clone());
            if inner.as_object().is_none_or(Map::is_empty) {
                paths.insert(path.clone());
            } else {
                walk(inner, path, paths);
            }
            path.pop();
        }
    }
    let mut paths = Paths::new();
    walk(fields, &mut Vec::new(), &mut paths);
    paths
}

fn nest(paths: &Paths) -> Value {
    let mut fields = json!({});
    for path in paths {
        let leaf = path.iter().fold(&mut fields, |place, key| &mut place[key]);
        if leaf.is_null() {
            *leaf = json!({});
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn managed(entries: &Value) -> DynamicObject {
        DynamicObject { managed_fields: entries.to_string().into(), ..DynamicObject::default() }
    }

    fn entry(manager: &str, operation: &str, spec: Value) -> Value {
        json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": spec}})
    }

    #[test]
    fn the_gate_goes_back_to_its_owner_and_the_image_stays() {
        let (gate, image) = (json!({"f:type": {}}), json!({"f:image": {}}));
        let before =
            json!([entry("helm", "Apply", json!({"f:strategy": gate, "f:template": image, "f:x": {}}))]);
        let during = json!([
            entry("helm", "Apply", json!({"f:x": {}})),
            entry(MANAGER, "Update", json!({"f:strategy": gate, "f:template": image})),
        ]);
        let owners = lost(&managed(&before), &managed(&during));
        let operations = give_back(&managed(&during), "apps/v1", &owners, &["/spec/strategy/type"]);

        let mut object = json!({"metadata": {"managedFields": during}});
        json_patch::patch(
            &mut object,
            &serde_json::from_value::<json_patch::Patch>(operations.into()).unwrap(),
        )
        .unwrap();
        let expected = json!([
            entry("helm", "Apply", json!({"f:strategy": gate, "f:x": {}})),
            entry(MANAGER, "Update", json!({"f:template": image})),
        ]);
        assert_eq!(object["metadata"]["managedFields"], expected);
    }
}
