//! A playbook as it is written. The comments on these types are the descriptions in its JSON Schema.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::{Error, window::WindowDocument, yaml::parse_strict_yaml};

const VERSION: u32 = 1;

/// A key's value with its line. A key that is there with no value is a mistake, and not the same as no key.
#[derive(Clone, Debug)]
pub struct Given<T>(pub Option<(u64, Option<T>)>);

/// A word, a number or a duration, as it would be typed after a flag.
type Scalar = Given<String>;
type List = Given<Vec<String>>;

/// One change, in steps, over stages of clusters.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "rollgate playbook", extend("required" = ["name", "steps"])))]
#[serde(default, deny_unknown_fields)]
pub struct Document {
    /// The version of this format, which is 1.
    #[serde(rename = "version")]
    _version: Given<u32>,
    /// Names the playbook in Events, records and the report.
    pub name: Scalar,
    /// Goes in Events and the report.
    pub ticket: Scalar,
    /// What is done in each context, in this order.
    pub steps: Given<Vec<Given<StepDocument>>>,
    /// Groups of contexts, in this order. The default is the current context.
    pub stages: Given<Vec<Given<StageDocument>>>,
}

/// One target and its change. The keys are the flags of `rollgate start`.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Step", extend("required" = ["target"])))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct StepDocument {
    /// KIND/NAME, helm/RELEASE, `nodes` or `control-plane`.
    pub target: Scalar,
    /// The target's namespace. The default is each context's own.
    pub namespace: Scalar,
    /// For `nodes`, the labels that choose the pool.
    pub selector: Scalar,
    /// Each container's new image, by the container's name. "*" names them all.
    pub image: Given<BTreeMap<String, String>>,
    /// A patch or a whole manifest, from this file's folder.
    pub patch_file: Scalar,
    /// Replace every pod, once for this name and ticket.
    pub restart: Given<bool>,
    /// Not for playbooks, since each cluster numbers its own revisions.
    #[cfg_attr(test, schemars(skip))]
    pub to_revision: Scalar,
    /// The Kubernetes version, such as v1.34.3.
    pub version: Scalar,
    /// The OS image that a pool's nodes must report afterwards, or a part of its name.
    pub os_image: Scalar,
    /// The kernel version that a pool's nodes must report afterwards, or a part of it.
    pub kernel: Scalar,
    /// Put each new pod of a Deployment beside an old one.
    pub traffic_safe: Given<bool>,
    /// For helm/RELEASE: the chart, and any flags of `helm upgrade`.
    pub helm: List,
    /// The order of a Helm release's workloads, such as [ds/a, deploy/b].
    pub order: List,
    /// How many canaries, or per-zone.
    pub canary: Scalar,
    /// The units that are to be the canaries.
    pub on: List,
    /// Further stops, such as [25%, 50%]. A stage that is `auto` has none of them.
    pub gates: List,
    /// How long the canary must stay ready.
    pub soak: Scalar,
    /// How many units are in flight at once, such as 3 or 10%.
    pub width: Scalar,
    /// How long a unit, or a control plane, may take before it has failed.
    pub ready_within: Scalar,
    /// How long to wait after each unit before its slot frees.
    pub settle: Scalar,
    /// Halt if the canary, or what follows it, takes longer than this.
    pub timeout: Scalar,
    /// Keep what is in flight inside one zone.
    pub by_zone: Given<bool>,
    /// A command that must exit 0 for each new unit, named in $ROLLGATE_UNIT.
    pub check: Scalar,
    /// How long one check may take.
    pub check_timeout: Scalar,
    /// A command that upgrades the drained node in $ROLLGATE_NODE, or the control plane of $ROLLGATE_CONTEXT.
    pub exec: Scalar,
    /// A command that adds a node to the pool before $ROLLGATE_NODE is drained.
    pub surge: Scalar,
    /// Abort the step when a unit fails.
    pub abort_on_failure: Given<bool>,
    /// A file of queries, limits and alerts, from this file's folder.
    pub analysis: Scalar,
    /// Where to run the queries: a URL, or svc/NAMESPACE/NAME:PORT. It is the same for every step.
    pub prometheus: Scalar,
    /// The codes of `confirm` findings that this step accepts, in every context.
    pub accept: List,
}

/// Contexts that are approved as one.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Stage", extend("required" = ["name", "contexts"])))]
#[serde(default, deny_unknown_fields)]
pub struct StageDocument {
    /// Such as staging.
    pub name: Scalar,
    /// Contexts of the kubeconfig, one after the other.
    pub contexts: List,
    /// With `auto`, a healthy canary goes on by itself. The default is `manual`.
    #[cfg_attr(test, schemars(extend("enum" = ["auto", "manual"])))]
    pub approve: Scalar,
    /// How long its last unit must have been ready before a later stage may begin.
    pub bake: Scalar,
    /// When its units may begin.
    pub window: Given<WindowDocument>,
}

impl<T> Default for Given<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Given<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, .. } = Spanned::<Option<T>>::deserialize(deserializer)?;
        Ok(Self(Some((referenced.line(), value))))
    }
}

impl<T> Given<T> {
    pub fn line(&self) -> Option<u64> {
        self.0.as_ref().map(|(line, _)| *line)
    }
}

impl Document {
    /// `path` is for errors.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(default)]
            version: Given<u32>,
        }
        // A later version has keys that this one lacks, and its version makes the clearer error.
        for Versioned { version } in parse_strict_yaml(path, text)? {
            if let Some((line, Some(other))) = version.0.filter(|(_, given)| *given != Some(VERSION)) {
                let cause = format!("this rollgate reads version {VERSION}, not {other}; upgrade rollgate");
                return Err(Error::new(path, cause).at(Some(line)));
            }
        }
        let mut documents = parse_strict_yaml::<Self>(path, text)?;
        match (documents.pop(), documents.is_empty()) {
            (Some(document), true) => Ok(document),
            (Some(_), false) => Err(Error::new(path, "it has several documents; a playbook is one")),
            (None, _) => Err(Error::new(path, "it is empty; a playbook has a `name` and `steps`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
    use serde_json::json;

    use super::*;

    impl<T: JsonSchema> JsonSchema for Given<T> {
        fn inline_schema() -> bool {
            true
        }

        fn schema_name() -> Cow<'static, str> {
            T::schema_name()
        }

        /// YAML reads `width: 3` as a number, which is as good as its text.
        fn json_schema(generator: &mut SchemaGenerator) -> Schema {
            let mut schema = generator.subschema_for::<T>();
            for pointer in ["/type", "/items/type"] {
                if let Some(kind) = schema.pointer_mut(pointer).filter(|kind| **kind == "string") {
                    *kind = json!(["string", "number"]);
                }
            }
            schema
        }
    }

    #[test]
    fn the_published_schema_is_that_of_these_types() {
        const FILE: &str = "docs/playbook.schema.json";
        let schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Document>();
        let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            std::fs::write(FILE, &text).unwrap();
        }
        assert!(std::fs::read_to_string(FILE).unwrap() == text, "run this with INSTA_UPDATE=always");
    }
}
