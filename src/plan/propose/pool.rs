//! What each verb means for a pool of nodes, which has no gate and no way back.

use super::{Proposed, Proposer, checks, drain};
use crate::{
    plan::{Goal, Intent},
    rollout::{Code, Finding, Stage},
};

const IDLE: &str = "no upgrade of this pool is under way";

impl Proposer<'_> {
    pub fn choose_for_pool(&mut self) -> Result<(), Proposed> {
        match &self.request.intent {
            Intent::Start { change, canary, gates } => {
                self.edit(change, self.before.clone())?;
                if self.is_up_to_date() {
                    self.no_change()
                } else {
                    self.pick_canaries(canary, gates.clone())?
                }
            }
            Intent::Drain(names, options) => {
                drain::propose(self, names, options).map_err(Proposed::Invalid)?
            }
            Intent::Uncordon(names) => drain::propose_uncordon(self, names).map_err(Proposed::Invalid)?,
            Intent::Enlist(_) | Intent::Discharge => self.nothing("a pool is no part of a Helm release"),
            Intent::Release => self.give_up(),
            Intent::Hold if self.rollout.record.is_none() => self.nothing(IDLE),
            Intent::Hold => self.plan.goal = Goal::Hold,
            _ if self.rollout.stage() == Some(Stage::Restored) => self.plan.goal = Goal::Restore,
            Intent::Abort => {
                let message = "a node cannot be taken back; those that are upgraded stay so, and one in mid-upgrade stays cordoned";
                self.findings.push(Finding::note(Code::Unsupported, message));
                self.give_up();
            }
            Intent::Approve { reach } => self.approve(*reach),
            Intent::HandOff => return Err(Proposed::Invalid("no controller can take a pool over".into())),
            Intent::Replace(names) => self.replace(names)?,
        }
        if self.has_work && matches!(self.plan.goal, Goal::Roll) {
            self.findings.extend(checks::left_in_flight(self.rollout, &self.units, self.plan.verb));
        }
        Ok(())
    }

    fn give_up(&mut self) {
        self.plan.goal = Goal::Restore;
        let is_damaged = self.rollout.findings.iter().any(|finding| finding.code == Code::RecordLost);
        if self.rollout.record.is_none() && !is_damaged {
            self.nothing(IDLE);
        }
    }
}
