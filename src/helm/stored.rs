//! The revisions of a release, as Helm keeps them in Secrets.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use super::{Gates, Manifest};
use crate::{
    cluster::Reply,
    kinds::release::HelmArguments,
    model::{Key, Name, Resource},
    rollout::{CHART_ANNOTATION, fingerprint},
};

/// A Secret holds 1 MiB, and no chart packs tighter than this.
const MOST_BYTES: u64 = 256 << 20;

/// No `Debug`: it holds the release's values.
#[derive(Clone)]
pub struct StoredRevision {
    pub number: u32,
    secret: Value,
    release: Value,
}

/// Oldest first.
pub struct History(pub Vec<StoredRevision>);

impl History {
    pub fn path(Key { namespace, name }: &Key) -> String {
        format!("{}?labelSelector=owner%3Dhelm,name%3D{name}", Resource::SECRETS.collection_path(namespace))
    }

    pub fn in_reply(reply: &Reply) -> Result<Self, String> {
        match reply.code {
            200 => Self::parse(&reply.body),
            403 => Err(format!(
                "Helm keeps a release in Secrets, and {}; docs/rbac/helm.yaml has a role that may",
                reply.status().message
            )),
            _ => Err(reply.status().message),
        }
    }

    fn parse(list: &[u8]) -> Result<Self, String> {
        let mut list: Value =
            serde_json::from_slice(list).map_err(|_| "the list of its Secrets is not JSON")?;
        let secrets =
            list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        let mut revisions = secrets.into_iter().map(StoredRevision::parse).collect::<Result<Vec<_>, _>>()?;
        revisions.sort_by_key(|revision| revision.number);
        Ok(Self(revisions))
    }

    pub fn get(&self, number: u32) -> Option<&StoredRevision> {
        self.0.iter().find(|revision| revision.number == number)
    }

    pub fn last_deployed(&self) -> Option<&StoredRevision> {
        self.0.iter().rfind(|revision| revision.is_deployed())
    }
}

impl StoredRevision {
    fn parse(secret: Value) -> Result<Self, String> {
        let unpack = || {
            let packed = STANDARD.decode(STANDARD.decode(secret["data"]["release"].as_str()?).ok()?).ok()?;
            let mut json = Vec::new();
            GzDecoder::new(packed.as_slice()).take(MOST_BYTES).read_to_end(&mut json).ok()?;
            let release: Value = serde_json::from_slice(&json).ok()?;
            Some((release["version"].as_u64()?.try_into().ok()?, release))
        };
        let name = secret["metadata"]["name"].as_str().unwrap_or_default();
        let (number, release) = unpack().ok_or_else(|| {
            format!("Secret {name} holds no release that Helm 3 or 4 wrote; mend or delete it")
        })?;
        Ok(Self { number, secret, release })
    }

    pub fn key(&self) -> Key {
        let field = |name: &str| self.secret["metadata"][name].as_str().unwrap_or_default();
        Key::new(field("namespace"), field("name"))
    }

    pub fn status(&self) -> &str {
        self.release["info"]["status"].as_str().unwrap_or("unknown")
    }

    pub fn is_deployed(&self) -> bool {
        self.status() == "deployed"
    }

    pub fn is_pending(&self) -> bool {
        self.status().starts_with("pending")
    }

    /// Whether it is that revision, or a rollback to it that went through.
    pub fn stands_for(&self, number: u32) -> bool {
        self.number == number
            || self.is_deployed() && self.release["info"]["description"] == format!("Rollback to {number}")
    }

    pub fn is_applied_server_side(&self) -> bool {
        self.release["apply_method"] == "ssa"
    }

    /// "cilium 1.19.6 #4".
    pub fn chart(&self) -> String {
        format!("{} #{}", chart_of(&self.release), self.number)
    }

    pub fn inputs(&self, arguments: &HelmArguments) -> Name {
        inputs_of(&self.release, arguments)
    }

    pub fn has_gates(&self) -> bool {
        self.text().contains(CHART_ANNOTATION)
    }

    fn text(&self) -> &str {
        self.release["manifest"].as_str().unwrap_or_default()
    }

    /// As the chart rendered it, with no gates.
    pub fn manifest(&self) -> Result<Manifest, String> {
        Manifest::parse(&self.ungated_text()?, &self.key().namespace)
    }

    pub fn ungated_text(&self) -> Result<String, String> {
        if !self.has_gates() {
            return Ok(self.text().to_owned());
        }
        Gates::take_out_of(&Manifest::parse(self.text(), &self.key().namespace)?)
    }

    /// Its Secret with another manifest, and the resource version that it was read at.
    pub fn secret_with(&self, manifest: String) -> Result<Value, String> {
        let (mut secret, mut release) = (self.secret.clone(), self.release.clone());
        release["manifest"] = manifest.into();
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        let packed = packer.write_all(release.to_string().as_bytes()).and_then(|()| packer.finish());
        secret["data"]["release"] =
            STANDARD.encode(STANDARD.encode(packed.map_err(|error| error.to_string())?)).into();
        Ok(secret)
    }
}

/// A digest of what a release was made from. Its manifest would not do, since a chart may draw random keys.
pub(super) fn inputs_of(release: &Value, HelmArguments(words): &HelmArguments) -> Name {
    let chart = &release["chart"];
    let contents = |list: &str| -> BTreeMap<_, _> {
        chart[list]
            .as_array()
            .into_iter()
            .flatten()
            .map(|file| (file["name"].to_string(), &file["data"]))
            .collect()
    };
    // That flag puts the last revision's values in the place of the chart's own.
    let reuses_values =
        words.iter().any(|word| matches!(word.as_str(), "--reuse-values" | "--reuse-values=true"));
    let defaults = Some(&chart["values"]).filter(|_| !reuses_values);
    let given = release["config"].as_object().cloned().unwrap_or_default();
    let sources = json!([contents("templates"), contents("files"), chart["lock"]["digest"]]);
    fingerprint(&json!([chart_of(release), sources, defaults, given]).to_string().into())
}

/// "cilium 1.19.6".
pub(super) fn chart_of(release: &Value) -> String {
    let field = |name: &str| release["chart"]["metadata"][name].as_str().unwrap_or_default();
    format!("{} {}", field("name"), field("version"))
}
