//! What a plan says of its analysis: what each query returns now, and what would make it useless.

use super::Proposer;
use crate::{
    kinds::Verb,
    model::{SampleError, text},
    plan::{Goal, opening, safeguards},
    rollout::{Code, Finding, Trial, try_queries},
};

impl Proposer<'_> {
    pub fn review_safeguards(&mut self) {
        let Self { reader, rollout, ref plan, .. } = *self;
        if !self.has_work || !plan.verb.brings_new_units() || !matches!(plan.goal, Goal::Roll | Goal::Arm) {
            return;
        }
        // With nothing left to replace, there is nothing left to guard.
        let replaces =
            plan.planned > 0 || plan.verb == Verb::Start || rollout.units.iter().any(|unit| unit.moving);
        let mut findings = if replaces { safeguards::dropped(plan, rollout) } else { Vec::new() };
        let Some(analysis) = plan.options.analysis.as_ref().filter(|_| replaces) else {
            return self.findings.extend(findings);
        };
        let soak = opening::soak(plan, rollout).max(rollout.min_ready);
        if plan.canaries > 0 && soak < analysis.least_soak() && !analysis.metrics.is_empty() {
            let [soak, least] = [soak, analysis.least_soak()].map(text::duration);
            let message = format!(
                "a soak of {soak} is too short for the analysis, and would end unclear; its warm-up and four samples take --soak {least}"
            );
            findings.push(Finding::note(Code::SoakShort, message));
        }
        let trials = try_queries(reader, rollout, analysis);
        // Once there is a canary to judge, its verdict says what is missing.
        let has_verdict = plan.trusts_verdict() && rollout.canary.has_soaked();
        let is_given = self.request.options.analysis.is_some();
        let finding = |Trial { name, result, .. }: &Trial| match result.as_ref().err()? {
            SampleError::Rejected(cause) if is_given => {
                Some(Finding::block(Code::BadQuery, format!("{name}: {cause}")))
            }
            SampleError::NoSource(cause) if rollout.recorded_analysis().is_some() => {
                let message = format!(
                    "this rollout was given an analysis, and {cause}; or accept this to go on without"
                );
                Some(Finding::confirm(Code::SafeguardDropped, message))
            }
            SampleError::NoSource(cause) => Some(Finding::confirm(Code::EvidenceMissing, cause)),
            _ if has_verdict => None,
            cause => Some(Finding::confirm(Code::EvidenceMissing, format!("{name}: {cause}"))),
        };
        findings.extend(trials.iter().filter_map(finding));
        self.findings.extend(findings);
        if !has_verdict {
            self.trials = trials;
        }
    }
}
