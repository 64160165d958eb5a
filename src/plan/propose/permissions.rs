//! Whether this operator may write now: read-only mode, stale data, another driver, and RBAC.

use super::{Proposed, Proposer, ServerQuery};
use crate::{
    kinds::{self, Verb},
    model::{Freshness, Resource, text},
    plan::Plan,
    rollout::{Ability, Code, Finding, Rollout, lease_key},
    write::Permission,
};

/// The rights without which a plan cannot begin.
pub fn needed(rollout: &Rollout, plan: &Plan) -> Vec<Permission> {
    let name = rollout.object().map(|object| object.meta.name().clone()).unwrap_or_default();
    let mut permissions =
        vec![Permission { name, ..Permission::to("patch", rollout.resource, &rollout.target.key.namespace) }];
    if plan.takes_lease() {
        let namespace = lease_key(&rollout.target).namespace;
        permissions.extend(
            ["get", "create", "update", "delete"]
                .map(|verb| Permission::to(verb, Resource::LEASES, &namespace)),
        );
    }
    if !matches!(plan.verb, Verb::Hold | Verb::Release | Verb::Uncordon) {
        permissions.extend(kinds::of(&rollout.target).permissions(rollout, plan.verb));
    }
    permissions
}

impl Proposer<'_> {
    /// Whether this operator may write at all, and if so whether old and new can be told apart yet.
    pub fn check_may_write(&mut self) -> Result<bool, Proposed> {
        let (rollout, verb) = (self.rollout, self.plan.verb);
        if rollout.profile().can(Ability::WatchOnly) {
            let message = format!(
                "a {} has no OnDelete, so nothing can hold it; rollgate only shows it",
                rollout.profile().name
            );
            self.findings.push(Finding::block(Code::Unsupported, message));
            return Ok(false);
        }
        let Some(holder) = &self.facts.holder else {
            let message =
                "this is read-only mode (--readonly, or the config for this context), so nothing is written";
            self.findings.push(Finding::block(Code::Readonly, message));
            return Ok(false);
        };
        if let Freshness::Stale { since, cause } = self.plan.freshness(self.reader) {
            let age = text::duration(self.reader.now.duration_since(since));
            self.findings.push(Finding::block(
                Code::Stale,
                format!("what is shown is {age} stale ({cause}); wait until it is live"),
            ));
            return Ok(false);
        }
        if let Some(driver) =
            rollout.driver.as_ref().filter(|driver| driver.holder != *holder && self.plan.takes_lease())
        {
            let message = format!(
                "{} is driving this rollout; `hold` stops them, and a dead driver's lease lapses within 20s",
                driver.user
            );
            self.findings.push(Finding::block(Code::AnotherDriver, message));
        }
        self.require(needed(rollout, &self.plan))?;
        let must_see =
            !matches!(verb, Verb::Hold | Verb::Abort | Verb::Release | Verb::Drain | Verb::Uncordon);
        if must_see && !rollout.observed && !self.is_blocked() {
            return Err(Proposed::Needs(ServerQuery::Patience(rollout.obstacle.clone())));
        }
        Ok(!self.is_blocked())
    }

    pub fn require(&mut self, permissions: Vec<Permission>) -> Result<(), Proposed> {
        let answer = |permission: &Permission| {
            self.facts.permissions.iter().find(|(asked, _)| asked == permission).map(|(_, allowed)| *allowed)
        };
        let unasked: Vec<_> =
            permissions.iter().filter(|permission| answer(permission).is_none()).cloned().collect();
        if !unasked.is_empty() {
            return Err(Proposed::Needs(ServerQuery::Permissions(unasked)));
        }
        let denied: Vec<_> = permissions
            .iter()
            .filter(|permission| answer(permission) == Some(false))
            .map(Permission::to_string)
            .collect();
        if !denied.is_empty() {
            let message =
                format!("{} may not {}; docs/rbac has a role that may", self.facts.user, denied.join(", "));
            self.findings.push(Finding::block(Code::MissingRight, message));
        }
        Ok(())
    }
}
