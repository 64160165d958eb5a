//! What a pool's upgrade takes its nodes to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Name, Node, version::is_version};

/// With nothing set, any new boot or new Node will do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeSoftware {
    pub kubelet: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub os_image: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<Name>,
}

const ANY: &str = "a new boot";
const OS_IMAGE: &str = "OS image ";
const KERNEL: &str = "kernel ";

impl NodeSoftware {
    pub const SEPARATOR: &str = "; ";

    /// Reads what `Display` wrote, which is a pool's template and the name of its revision.
    pub fn parse(text: &str) -> Self {
        let after =
            |label| text.split(Self::SEPARATOR).find_map(|part| part.strip_prefix(label)).map(Name::from);
        let kubelet =
            text.split(Self::SEPARATOR).next().filter(|first| first.starts_with('v')).map(Name::from);
        Self { kubelet, os_image: after(OS_IMAGE), kernel: after(KERNEL) }
    }

    pub fn is_any(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the node has all that is named. That is so of every node if nothing is.
    pub fn runs_on(&self, node: &Node) -> bool {
        self.kubelet.as_ref().is_none_or(|wanted| is_version(&node.kubelet_version, wanted))
            && self.os_image.as_ref().is_none_or(|wanted| mentions(&node.os_image, wanted))
            && self.kernel.as_ref().is_none_or(|wanted| mentions(&node.kernel, wanted))
    }

    /// Whether the node shows that it needs no upgrade.
    pub fn is_proved_by(&self, node: &Node) -> bool {
        !self.is_any() && self.runs_on(node)
    }

    /// What the node has of the parts that are named, or else its kubelet's version.
    pub fn found_on(&self, node: &Node) -> Self {
        Self {
            kubelet: (self.kubelet.is_some() || self.is_any()).then(|| node.kubelet_version.clone()),
            os_image: self.os_image.as_ref().map(|_| node.os_image.clone()),
            kernel: self.kernel.as_ref().map(|_| node.kernel.clone()),
        }
    }
}

/// `6.8.0-5` is no part of `6.8.0-51-generic`.
fn mentions(text: &str, part: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices(part)
        .any(|(at, _)| !text[..at].ends_with(is_digit) && !text[at + part.len()..].starts_with(is_digit))
}

impl fmt::Display for NodeSoftware {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [("", &self.kubelet), (OS_IMAGE, &self.os_image), (KERNEL, &self.kernel)];
        let named: Vec<_> =
            parts.iter().filter_map(|(label, value)| Some(format!("{label}{}", value.as_ref()?))).collect();
        if named.is_empty() { f.write_str(ANY) } else { f.write_str(&named.join(Self::SEPARATOR)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_reads_back_from_its_name() {
        for name in
            ["a new boot", "v1.34.3", "OS image Ubuntu 24.04", "v1.34.3; OS image Talos (v1.9); kernel 6.8"]
        {
            assert_eq!(NodeSoftware::parse(name).to_string(), name);
        }
    }

    #[test]
    fn a_kernel_matches_whole_numbers_only() {
        let node = Node { kernel: "6.8.0-51-generic".into(), ..Node::default() };
        let matches = |kernel: &str| {
            NodeSoftware { kernel: Some(kernel.into()), ..NodeSoftware::default() }.runs_on(&node)
        };
        assert_eq!(["6.8.0-51", "6.8", "6.8.0-5", "1-generic"].map(matches), [true, true, false, false]);
    }
}
