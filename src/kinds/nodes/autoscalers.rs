//! An autoscaler removes an empty node, cordoned or not, unless an annotation keeps it off.

use std::collections::BTreeMap;

use crate::{
    model::{Name, Node},
    rollout::{Settings, annotation_pointer},
};

const KEEP_OFF: [&str; 2] =
    ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];

/// The annotations that rollgate has set, each with the value that it had.
pub type Borrowed = BTreeMap<Name, Option<Name>>;

/// Adds to `borrowed` those that the node's owner has not set.
pub fn keep_off(node: &Node, borrowed: &mut Borrowed) -> Settings {
    let unset = KEEP_OFF.into_iter().filter(|key| node.meta.annotations.get(key) != Some("true"));
    unset.fold(Settings::default(), |settings, key| {
        borrowed.insert(key.into(), node.meta.annotations.get(key).map(Name::from));
        settings.with(&annotation_pointer(key), "true")
    })
}

/// A value that someone has set since is theirs to keep.
pub fn give_back(node: &Node, borrowed: &Borrowed) -> Settings {
    let ours = KEEP_OFF.into_iter().filter(|key| node.meta.annotations.get(key) == Some("true"));
    let originals = ours.filter_map(|key| Some((key, borrowed.get(key)?.as_deref())));
    originals.fold(Settings::default(), |settings, (key, original)| {
        settings.with(&annotation_pointer(key), original)
    })
}
