//! Rollouts that this playbook began, whose step has since been taken out of its file.

use std::{fmt, sync::Arc};

use futures::future::join_all;

use super::Conductor;
use crate::{model::text, playbook::reading, rollout::Target};

#[derive(Clone, Debug)]
pub struct Stray {
    pub context: String,
    pub target: Target,
}

impl Conductor {
    pub async fn strays(self: &Arc<Self>) -> Vec<Stray> {
        join_all((0..self.sites.len()).map(|context| self.strays_in(context))).await.concat()
    }

    pub(super) async fn strays_in(self: &Arc<Self>, context: usize) -> Vec<Stray> {
        let Some(first) = self.legs_of(context).next() else { return Vec::new() };
        let targets =
            self.query(first, |reader, leg, namespace| reading::strays(reader, leg.playbook, namespace));
        let stray = |target| Stray { context: first.context.to_owned(), target };
        targets.await.unwrap_or_default().into_iter().map(stray).collect()
    }
}

impl fmt::Display for Stray {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let context = shlex::try_quote(&self.context).unwrap_or_default();
        f.write_str(&text::printable(&format!(
            "{} in {} is under way for this playbook, whose file no longer has it. Put the step back, or end it: rollgate abort {} --context {context}",
            self.target,
            self.context,
            self.target.arguments()
        )))
    }
}
