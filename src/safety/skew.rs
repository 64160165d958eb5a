//! Kubernetes' version skew policy: a kubelet or kube-proxy may be up to three minors behind the API server, and
//! never ahead of it. API servers move one minor at a time.

use std::ops::RangeInclusive;

use crate::{
    model::{
        ClusterRef, DynamicObject, Key, Node, Objects, Pod, Reader, Resource, WatchKey, text,
        version::minor_of,
    },
    rollout::{Code, Finding},
};

const MOST_BEHIND: u32 = 3;

/// The minor versions of a cluster's API servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ApiServers {
    pub oldest: u32,
    pub newest: u32,
}

impl ApiServers {
    pub fn at(minor: u32) -> Self {
        Self { oldest: minor, newest: minor }
    }

    /// `/version` answers for one server. Where the others are static pods, their images tell.
    pub fn read(reader: &Reader, side: &ClusterRef) -> Result<Self, Finding> {
        let unknown = |cause: &dyn std::fmt::Display| {
            let message =
                format!("the API server's version is unknown ({cause}), so a skew cannot be ruled out");
            Finding::note(Code::EvidenceMissing, message)
        };
        let answers = reader.list::<DynamicObject>(WatchKey::all(Resource::SERVER_VERSION).on(side));
        let answer = answers.map_err(|cause| unknown(&cause))?.iter().next();
        // A server that emulates an older version serves only that one's APIs.
        let minor = |answer: &DynamicObject| {
            let emulated = answer.text("/emulationMinor").and_then(|minor| minor.parse().ok());
            emulated.or_else(|| minor_of(answer.text("/gitVersion")?))
        };
        let answering =
            answer.and_then(|answer| minor(answer)).ok_or_else(|| unknown(&"/version names none"))?;
        let pods = reader.list::<Pod>(WatchKey::all(Resource::PODS).on(side)).unwrap_or_default();
        let others = images_of("kube-apiserver", &pods).filter(|(pod, _)| pod.is_mirror());
        Ok(others.fold(Self::at(answering), |all, (_, minor)| Self {
            oldest: all.oldest.min(minor),
            newest: all.newest.max(minor),
        }))
    }

    fn supported(self) -> RangeInclusive<u32> {
        self.newest.saturating_sub(MOST_BEHIND)..=self.oldest
    }

    /// Why a component at this minor is not supported, if it is not.
    fn objection(self, minor: u32) -> Option<String> {
        if minor > self.oldest {
            Some(format!("newer than the API server at 1.{}; upgrade the control plane first", self.oldest))
        } else if minor < *self.supported().start() {
            Some(format!(
                "more than {MOST_BEHIND} minors behind the API server at 1.{}; it needs at least 1.{}",
                self.newest,
                self.supported().start()
            ))
        } else {
            None
        }
    }

    /// A control-plane node brings its API server with it, so it may go one minor past the oldest.
    pub fn review_upgrade(self, node: &Node, version: &str) -> Option<Finding> {
        let minor = minor_of(version)?;
        let leads = node.is_control_plane() && minor > self.oldest;
        let (name, current) = (node.meta.name(), &node.kubelet_version);
        let finding = match if leads { self.review_step(minor) } else { self.objection(minor) } {
            Some(objection) => Finding::block(
                Code::VersionSkew,
                format!("at {version}, the kubelet of {name} would be {objection}"),
            ),
            None if minor_of(current) > Some(minor) => Finding::note(
                Code::VersionSkew,
                format!("{version} is a downgrade for {name}, which is at {current}"),
            ),
            None => return None,
        };
        Some(finding.about("Node", &node.meta.key))
    }

    /// Why the control plane cannot go to this minor next, if it cannot.
    pub fn review_step(self, minor: u32) -> Option<String> {
        let (oldest, next) = (self.oldest, self.oldest.saturating_add(1));
        (minor > next)
            .then(|| format!("more than one minor past the API server at 1.{oldest}; go to 1.{next} first"))
    }

    /// The kubelets that these servers do not support.
    pub fn review_kubelets<'n>(self, nodes: impl Iterator<Item = &'n Node>) -> Vec<Finding> {
        let review = |node: &Node| {
            let (name, version) = (node.meta.name(), &node.kubelet_version);
            let message =
                format!("the kubelet of {name}, at {version}, is {}", self.objection(minor_of(version)?)?);
            Some(Finding::block(Code::VersionSkew, message).about("Node", &node.meta.key))
        };
        nodes.filter_map(review).collect()
    }

    pub fn review_proxies(self, pods: &Objects<Pod>) -> Option<Finding> {
        let unsupported =
            images_of("kube-proxy", pods).filter(|(_, minor)| !self.supported().contains(minor));
        let unsupported: Vec<_> = unsupported.collect();
        let (first, minor) = *unsupported.first()?;
        let message = format!(
            "kube-proxy at 1.{minor} is {} ({})",
            self.objection(minor)?,
            text::listed("pod", unsupported.iter().map(|(pod, _)| pod.meta.name()))
        );
        let finding = Finding::block(Code::VersionSkew, message);
        Some(match first.host() {
            Some(node) => finding.about("Node", &Key::new("", node)),
            None => finding,
        })
    }
}

/// Each pod of a component in `kube-system`, with the minor version in its image's tag.
fn images_of<'a>(
    component: &'a str,
    pods: &Objects<'a, Pod>,
) -> impl Iterator<Item = (&'a Pod, u32)> + use<'a> {
    pods.in_namespace("kube-system").filter(|pod| !pod.is_finished()).filter_map(move |pod| {
        let image = &pod.containers.iter().find(|container| container.name == component)?.image;
        Some((&**pod, minor_of(image.split('@').next()?.rsplit_once(':')?.1)?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_follows_the_oldest_server_and_a_control_plane_node_leads_it_by_one() {
        let mut leader = Node::default();
        leader.meta.labels = [("node-role.kubernetes.io/control-plane", "")].into_iter().collect();
        let servers = ApiServers { oldest: 33, newest: 34 };
        let allowed = |node: &Node| -> Vec<u32> {
            (29..37)
                .filter(|minor| servers.review_upgrade(node, &format!("v1.{minor}.9")).is_none())
                .collect()
        };
        assert_eq!((allowed(&Node::default()), allowed(&leader)), (vec![31, 32, 33], vec![31, 32, 33, 34]));
    }
}
