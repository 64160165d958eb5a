//! What a write takes in RBAC.

use crate::model::{Name, Resource};

/// Something that RBAC must allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    pub verb: &'static str,
    pub resource: Resource,
    pub subresource: &'static str,
    /// Empty for every namespace.
    pub namespace: Name,
    /// Empty for every object.
    pub name: Name,
}

impl Permission {
    pub fn to(verb: &'static str, resource: Resource, namespace: &str) -> Self {
        Self { verb, resource, subresource: "", namespace: namespace.into(), name: Name::default() }
    }

    pub fn to_evict(namespace: &str) -> Self {
        Self { subresource: "eviction", ..Self::to("create", Resource::PODS, namespace) }
    }
}

/// "create pods/eviction in kube-system".
impl std::fmt::Display for Permission {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.verb, self.resource.plural)?;
        for (joint, part) in [("/", self.subresource), (" in ", &self.namespace)] {
            if !part.is_empty() {
                write!(f, "{joint}{part}")?;
            }
        }
        Ok(())
    }
}
