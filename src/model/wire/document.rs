//! Objects that are kept as JSON.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{DecodeError, from_json, meta::WireMeta};
use crate::model::{DynamicObject, Name, text::printable};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ownership<'a> {
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
}

/// Text under `status` is made printable. The rest is left exact, since it may be written back.
pub fn document(json: &[u8]) -> Result<DynamicObject, DecodeError> {
    let mut document = DynamicObject::default();
    let mut body = Map::new();
    for (field, raw) in serde_json::from_slice::<BTreeMap<Name, &RawValue>>(json)? {
        match field.as_str() {
            "kind" | "apiVersion" => {}
            _ if raw.get() == "null" => {}
            "metadata" => {
                document.meta = from_json::<WireMeta>(raw.get().as_bytes())?.into();
                let Ownership { managed_fields } = serde_json::from_str(raw.get())?;
                document.managed_fields = managed_fields.map_or("[]", RawValue::get).into();
            }
            _ => {
                body.insert(field.into(), serde_json::from_str(raw.get())?);
            }
        }
    }
    if let Some(status) = body.get_mut("status") {
        make_printable(status);
    }
    Ok(DynamicObject { body: body.into(), ..document })
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(clean) = printable(text) {
                *text = clean;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => fields.values_mut().for_each(make_printable),
        _ => {}
    }
}
