//! A release's manifest, as objects. Only a document that is edited is written anew.

use std::{fmt, path::Path};

use serde_json::Value;

use crate::{files, model::Name, rollout::Member};

/// No `Debug` of its content: it holds Secrets.
#[derive(Clone, Default)]
pub struct Manifest {
    documents: Vec<Document>,
    /// Of the objects that name none.
    namespace: Name,
}

#[derive(Clone)]
struct Document {
    /// With the `---` before it.
    text: String,
    content: Value,
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Manifest({} documents)", self.documents.len())
    }
}

impl Manifest {
    pub fn parse(text: &str, namespace: &str) -> Result<Self, String> {
        let mut texts = vec![String::new()];
        for line in text.split_inclusive('\n') {
            texts.extend(is_separator(line).then(String::new));
            texts.last_mut().into_iter().for_each(|text| text.push_str(line));
        }
        let document = |text: String| {
            let source =
                text.lines().find_map(|line| line.strip_prefix("# Source: ")).unwrap_or("the manifest");
            let content =
                files::parse_yaml(Path::new(source), &text).map_err(|error| error.to_string())?.pop();
            Ok(Document { content: content.unwrap_or_default(), text })
        };
        Ok(Self {
            documents: texts.into_iter().map(document).collect::<Result<_, String>>()?,
            namespace: namespace.into(),
        })
    }

    /// Helm's hooks are left out: they are run, and are no part of the release.
    pub fn objects(&self) -> impl Iterator<Item = (Member, &Value)> {
        let all = self.documents.iter().flat_map(|Document { content, .. }| match &content["items"] {
            Value::Array(items) if is_list(content) => items.as_slice(),
            _ => std::slice::from_ref(content),
        });
        all.filter_map(|object| Some((identify(object, &self.namespace)?, object)))
    }

    pub fn get(&self, wanted: &Member) -> Option<&Value> {
        self.objects().find(|(member, _)| member == wanted).map(|(_, object)| object)
    }

    /// Its text, once `edit` has been at each object.
    pub fn edited(&self, edit: impl Fn(&Member, &mut Value)) -> Result<String, String> {
        let rewrite = |Document { text, content }: &Document| {
            let mut edited = content.clone();
            let objects = match &mut edited {
                list if is_list(list) => {
                    list["items"].as_array_mut().map(Vec::as_mut_slice).unwrap_or_default()
                }
                object => std::slice::from_mut(object),
            };
            for object in objects {
                identify(object, &self.namespace).inspect(|member| edit(member, object));
            }
            if edited == *content {
                return Ok(text.clone());
            }
            let comments = text.lines().skip(1).take_while(|line| line.starts_with('#'));
            let yaml = serde_saphyr::to_string(&edited).map_err(|error| error.to_string())?;
            Ok(format!("---\n{}{yaml}", comments.map(|line| format!("{line}\n")).collect::<String>()))
        };
        self.documents.iter().map(rewrite).collect()
    }
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
}

fn is_list(object: &Value) -> bool {
    object["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && object["items"].is_array()
}

/// A custom resource may share its kind's name with a workload, so its group is part of the name.
fn identify(object: &Value, namespace: &str) -> Option<Member> {
    let (metadata, kind) = (&object["metadata"], object["kind"].as_str()?);
    metadata["annotations"]["helm.sh/hook"].is_null().then_some(())?;
    let group = object["apiVersion"].as_str()?.rsplit_once('/').map_or("", |(group, _)| group);
    let is_foreign = crate::rollout::MEMBER_KINDS.contains(&kind)
        && !["apps", "leaderworkerset.x-k8s.io"].contains(&group);
    Some(Member {
        kind: if is_foreign { format!("{kind}.{group}").into() } else { kind.into() },
        namespace: metadata["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(namespace).into(),
        name: metadata["name"].as_str()?.into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_keeps_the_other_documents_and_the_type_of_every_value() {
        let other = "---\n# Source: a.yaml\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a} # kept\ndata:\n  x: |\n    ---\n";
        let words = [
            "yes",
            "on",
            "n",
            "0755",
            "1e3",
            "12:30",
            "~",
            "0x1F",
            "1_000",
            "2026-01-01",
            "",
            "a\n b\n",
            "<<",
            "=",
        ];
        let workload =
            json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "b"}, "words": words});
        let manifest =
            Manifest::parse(&format!("{other}---\n# Source: b.yaml\n{workload}\n"), "ops").unwrap();
        let text = manifest
            .edited(|member, object| {
                if member.name == "b" {
                    object["more"] = 1.into()
                }
            })
            .unwrap();
        assert!(text.starts_with(&format!("{other}---\n# Source: b.yaml\n")), "{text}");
        // Kubernetes reads YAML 1.1, where each of these is something other than text unless it is quoted.
        for word in ["yes", "on", "n", "0755", "1e3", "~", "0x1F", "1_000"] {
            assert!(!text.contains(&format!("- {word}\n")), "{word} is bare in {text}");
        }
        let again = Manifest::parse(&text, "ops").unwrap();
        assert_eq!(again.objects().last().unwrap().1["words"], workload["words"]);
    }

    #[test]
    fn a_list_is_opened_and_a_hook_or_a_namesake_is_no_workload() {
        let set = |version: &str, metadata| json!({"apiVersion": version, "kind": "StatefulSet", "metadata": metadata});
        let items = [
            set("apps/v1", json!({"name": "a", "namespace": "other"})),
            set("apps/v1", json!({"name": "b", "annotations": {"helm.sh/hook": "test"}})),
            set("apps.kruise.io/v1beta1", json!({"name": "c"})),
        ];
        let manifest = Manifest::parse(&json!({"kind": "List", "items": items}).to_string(), "ops").unwrap();
        let found: Vec<_> =
            manifest.objects().map(|(it, _)| format!("{} {}/{}", it.kind, it.namespace, it.name)).collect();
        assert_eq!(found, ["StatefulSet other/a", "StatefulSet.apps.kruise.io ops/c"]);
    }
}
