//! Templates: telling them apart, and naming them.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::Name;

#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// What its units are labelled with.
    pub id: Name,
    /// The controller's number for it, or 0.
    pub number: i64,
    /// Its images, or its version.
    pub images: Vec<Name>,
    pub template: Arc<Value>,
    pub fingerprint: Name,
    pub created: Option<Timestamp>,
    pub is_target: bool,
    /// How many units run it.
    pub units: usize,
}

impl Revision {
    pub fn of(id: &str, number: i64, template: &Value) -> Self {
        let template = Arc::new(tidy(template));
        let (images, fingerprint) = (images_in(&template), digest(&template));
        Self { id: id.into(), number, images, fingerprint, template, ..Self::default() }
    }

    /// "agent:1.8.2 → agent:1.9.0".
    pub fn towards(&self, target: &Self) -> String {
        format!("{} → {}", self.headline(Some(target)), target.headline(Some(self)))
    }

    /// "agent:1.9.0": the first image that `other` lacks, without its registry.
    pub fn headline(&self, other: Option<&Self>) -> String {
        let differs = |image: &&Name| other.is_none_or(|other| !other.images.contains(image));
        match (self.images.iter().find(differs), self.images.first()) {
            (Some(image), _) => short(image).to_owned(),
            (None, Some(image)) if self.number == 0 => format!("{} with a new template", short(image)),
            (None, Some(image)) => format!("{} #{}", short(image), self.number),
            (None, None) => format!("#{}", self.number),
        }
    }
}

fn short(image: &str) -> &str {
    image.rsplit('/').next().unwrap_or(image)
}

/// The images of every container in a template, main containers first; or else its version.
pub fn images_in(template: &Value) -> Vec<Name> {
    fn collect(value: &Value, images: &mut Vec<Name>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            match (key.as_str(), inner) {
                ("containers" | "initContainers", Value::Array(containers)) => {
                    for image in containers.iter().filter_map(|container| container["image"].as_str()) {
                        if !images.iter().any(|known| known == image) {
                            images.push(image.into());
                        }
                    }
                }
                _ => collect(inner, images),
            }
        }
    }
    let mut images = Vec::new();
    collect(template, &mut images);
    images.extend(template["version"].as_str().map(Name::from));
    images
}

/// Identifies a template, whichever object it was read from. Records store it, so it may never change.
pub fn fingerprint(template: &Value) -> Name {
    digest(&tidy(template))
}

fn digest(tidied: &Value) -> Name {
    let fnv1a = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!(
        "{:016x}",
        serde_json::to_vec(tidied).unwrap_or_default().into_iter().fold(0xcbf2_9ce4_8422_2325, fnv1a)
    )
    .into()
}

/// Without the nulls and patch markers that a stored revision adds.
pub(super) fn tidy(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, inner)| *key != "$patch" && !inner.is_null());
            kept.map(|(key, inner)| (key.clone(), tidy(inner))).collect()
        }
        Value::Array(items) => items.iter().map(tidy).collect(),
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stored_revision_has_its_templates_fingerprint() {
        let stored =
            json!({"$patch": "replace", "spec": {"b": 1, "a": 2}, "metadata": {"creationTimestamp": null}});
        assert_eq!(fingerprint(&stored), fingerprint(&json!({"metadata": {}, "spec": {"a": 2, "b": 1}})));
    }

    #[test]
    fn fingerprints_never_change_between_releases() {
        assert_eq!(fingerprint(&json!({"b": [1, "x"], "a": true})), "45b22f0604b712e3");
    }

    #[test]
    fn the_headline_is_the_image_that_changed() {
        let with = |tag: &str| {
            let containers =
                json!([{"image": "reg.io/a/main:1"}, {"image": format!("reg.io/a/proxy:{tag}")}]);
            Revision::of(tag, 1, &json!({"spec": {"containers": containers}}))
        };
        assert_eq!(with("2").headline(Some(&with("1"))), "proxy:2");
    }
}
