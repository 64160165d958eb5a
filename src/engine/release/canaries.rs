//! Each workload's canary. A release's DaemonSets often work together, so theirs go on the same nodes.

use super::{Error, Handle};
use crate::{
    kinds::Change,
    model::{Name, text},
    plan::{Canaries, CanaryChoice, Intent, Options, Proposal, Request},
    rollout::{Code, Rollout, Severity},
};

pub struct CanaryPicker<'a> {
    asked: &'a Canaries,
    /// The nodes on which every DaemonSet has a ready pod, the control plane's last.
    shared: Vec<Name>,
    /// Those that the first DaemonSet took.
    taken: Vec<Name>,
}

fn has_a_unit_on_each_node(member: &Rollout) -> bool {
    member.profile().noun == "node"
}

impl<'a> CanaryPicker<'a> {
    pub fn new<'r>(
        asked: &'a Canaries,
        members: impl Iterator<Item = &'r Rollout> + Clone,
    ) -> Result<Self, String> {
        if let CanaryChoice::On(names) = &asked.choice {
            let unknown = text::names(
                names.iter().filter(|name| members.clone().all(|member| member.unit(name).is_none())),
            );
            if !unknown.is_empty() {
                return Err(format!(
                    "--on names {unknown}, which is no node or pod of a workload that changes"
                ));
            }
        }
        let sets = members.filter(|member| has_a_unit_on_each_node(member) && member.total > 0);
        let mut shared: Vec<_> = sets.clone().take(1).flat_map(|first| &first.units).collect();
        shared.retain(|unit| sets.clone().all(|set| set.unit(&unit.name).is_some_and(|its| its.is_ready())));
        shared.sort_by_key(|unit| unit.is_on_control_plane());
        Ok(Self {
            asked,
            shared: shared.into_iter().map(|unit| unit.name.clone()).collect(),
            taken: Vec::new(),
        })
    }

    pub async fn propose(
        &mut self,
        handle: &Handle,
        member: &Rollout,
        change: Change,
        options: &Options,
    ) -> Result<Proposal, Error> {
        let start = |canary| {
            let intent = Intent::Start { change: change.clone(), canary, gates: self.asked.gates.clone() };
            handle.propose_for_workload(Request {
                target: member.target.clone(),
                intent,
                options: options.clone(),
            })
        };
        let choice = match &self.asked.choice {
            CanaryChoice::On(names) => {
                match names.iter().filter(|name| member.unit(name).is_some()).cloned().collect::<Vec<_>>() {
                    own if own.is_empty() => CanaryChoice::default(),
                    own => return start(CanaryChoice::On(own)).await,
                }
            }
            other => other.clone(),
        };
        let mut proposal = start(choice).await?;
        if !has_a_unit_on_each_node(member) {
            return Ok(proposal);
        }
        let wanted = match &self.taken[..] {
            [] if proposal.units.iter().all(|node| self.shared.contains(node)) => proposal.units.clone(),
            [] => self.shared.iter().take(proposal.units.len()).cloned().collect(),
            taken => taken.to_vec(),
        };
        if wanted != proposal.units
            && wanted.len() == proposal.units.len()
            && wanted.iter().all(|node| member.unit(node).is_some())
        {
            let obstacles = |proposal: &Proposal| -> Vec<Code> {
                proposal
                    .findings
                    .iter()
                    .filter(|it| it.severity != Severity::Note)
                    .map(|it| it.code)
                    .collect()
            };
            let there = start(CanaryChoice::On(wanted)).await?;
            if there.units.len() == proposal.units.len()
                && obstacles(&there).iter().all(|code| obstacles(&proposal).contains(code))
            {
                proposal = there;
            }
        }
        if self.taken.is_empty() {
            self.taken = proposal.units.clone();
        }
        Ok(proposal)
    }
}
