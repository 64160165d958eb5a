//! Which nodes a pod may run on.

use serde_json::Value;

use super::{Labels, Name, Node, PeerRules, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    /// `nodeSelector`.
    pub selector: Selector,
    /// Required node affinity, as (labels, fields). One term must match, if there are any.
    pub terms: Vec<(Selector, Selector)>,
    pub tolerations: Vec<Toleration>,
    pub peers: PeerRules,
    pub priority: i32,
    /// `preemptionPolicy: Never`.
    pub never_preempts: bool,
    /// It has resource claims or a scheduler of its own, so more than these fields decides where it runs.
    pub has_other_rules: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
pub enum Effect {
    NoSchedule,
    #[default]
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// Empty for every key.
    pub key: Name,
    /// `None` for the operator `Exists`.
    pub value: Option<Name>,
    /// `None` for every effect.
    pub effect: Option<Effect>,
}

impl Taint {
    pub const CORDON: &str = "node.kubernetes.io/unschedulable";
    pub const OUTDATED: &str = "rollgate/outdated";
}

impl Placement {
    /// Reads what a pod spec asks of the node itself.
    pub fn from_spec(spec: &Value) -> Self {
        let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        Self {
            selector: Selector::from_labels(&Labels::from_json(&spec["nodeSelector"])),
            terms: Self::terms_from(required),
            tolerations: spec["tolerations"]
                .as_array()
                .into_iter()
                .flatten()
                .map(Toleration::from_json)
                .collect(),
            ..Self::default()
        }
    }

    /// Reads a `NodeSelector`.
    pub fn terms_from(node_selector: &Value) -> Vec<(Selector, Selector)> {
        let read = |term: &Value| {
            (
                Selector::from_expressions(&term["matchExpressions"]),
                Selector::from_expressions(&term["matchFields"]),
            )
        };
        node_selector["nodeSelectorTerms"].as_array().into_iter().flatten().map(read).collect()
    }

    /// Whether selector and affinity choose this node, taints aside.
    pub fn selects(&self, node: &Node) -> bool {
        let matches = |(labels, fields): &(Selector, Selector)| {
            let empty = labels.0.is_empty() && fields.0.is_empty();
            !empty
                && labels.matches(&node.meta.labels)
                && fields.0.iter().all(|field| field.admits(Some(node.meta.name())))
        };
        self.selector.matches(&node.meta.labels) && (self.terms.is_empty() || self.terms.iter().any(matches))
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        taint.effect == Effect::PreferNoSchedule
            || self.tolerations.iter().any(|toleration| toleration.covers(taint))
    }

    pub fn tolerates_cordon(&self) -> bool {
        self.tolerates(&Taint { key: Taint::CORDON.into(), effect: Effect::NoSchedule, ..Taint::default() })
    }

    /// The first taint that keeps a new pod off this node.
    pub fn untolerated_taint<'a>(&self, node: &'a Node) -> Option<&'a Taint> {
        node.taints.iter().find(|taint| !self.tolerates(taint))
    }
}

impl Toleration {
    fn from_json(toleration: &Value) -> Self {
        let text = |field| toleration[field].as_str().unwrap_or_default();
        Self {
            key: text("key").into(),
            value: (text("operator") != "Exists").then(|| text("value").into()),
            effect: text("effect").parse().ok(),
        }
    }

    fn covers(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}
