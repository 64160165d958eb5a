//! What a preflight found, by subject and worst first.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Preflight;
use crate::{
    model::{Key, text},
    rollout::{Addressing, Code, Finding, ObjectRef, Severity},
};

/// A person needs no more subjects with the same troubles than this. JSON has them all.
const MAX_ALIKE: usize = 10;

#[derive(Clone, Debug)]
pub struct PreflightReport {
    /// "58 of 60 nodes to v1.35.1, 2 at a time".
    pub scope: String,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub subject: ObjectRef,
    /// Gravest first, and never empty.
    pub findings: Vec<Finding>,
}

impl PreflightReport {
    pub(super) fn new(request: &Preflight, scope: String, findings: Vec<Finding>) -> Self {
        let whole = match request.target.as_ref().filter(|target| target.kind.addressing == Addressing::Name)
        {
            Some(target) => ObjectRef { kind: target.kind.name.into(), key: target.key.clone() },
            None => ObjectRef { kind: "Cluster".into(), key: Key::default() },
        };
        let mut by_subject = BTreeMap::<_, Vec<Finding>>::new();
        for finding in findings {
            let known = by_subject.entry(finding.subject.as_deref().unwrap_or(&whole).clone()).or_default();
            if !known.contains(&finding) {
                known.insert(known.partition_point(|other| other.severity <= finding.severity), finding);
            }
        }
        let mut sections: Vec<_> =
            by_subject.into_iter().map(|(subject, findings)| Section { subject, findings }).collect();
        sections.sort_by_key(|section| section.findings[0].severity);
        Self { scope, sections }
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.sections.iter().flat_map(|section| &section.findings)
    }

    /// The codes that stand in the way, each once.
    pub fn refusals(&self, accepted: &[Code]) -> Vec<(Severity, Code)> {
        let refusing = self.findings().filter(|finding| finding.refuses(accepted));
        Vec::from_iter(refusing.map(|it| (it.severity, it.code)).collect::<BTreeSet<_>>())
    }

    /// The sections to show, and a sentence about the rest.
    pub fn abridged(&self) -> (Vec<&Section>, Option<String>) {
        let mut seen = HashMap::<Vec<_>, usize>::new();
        let (shown, rest): (Vec<_>, Vec<_>) = self.sections.iter().partition(|section| {
            let troubles = section.findings.iter().map(|finding| (finding.severity, finding.code)).collect();
            *seen.entry(troubles).and_modify(|count| *count += 1).or_insert(1) <= MAX_ALIKE
        });
        let mut counts = BTreeMap::<_, usize>::new();
        rest.iter()
            .flat_map(|section| &section.findings)
            .for_each(|it| *counts.entry((it.severity, it.code)).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|((_, code), count)| format!("{count} {code}")).collect();
        let more = format!(
            "More like those above: {}. `rollgate preflight -o json` lists them all.",
            counts.join(", ")
        );
        (shown, (!rest.is_empty()).then_some(more))
    }

    pub fn tally(&self) -> String {
        tally(self.findings())
    }
}

/// "1 to mend, 2 to mend or accept, 3 notes".
pub fn tally<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let severities: Vec<_> = findings.into_iter().map(|finding| finding.severity).collect();
    let count = |wanted| severities.iter().filter(|severity| **severity == wanted).count();
    let notes = text::count(count(Severity::Note), "note");
    match (count(Severity::Block), count(Severity::Confirm)) {
        (0, 0) => format!("nothing stands in the way; {notes}"),
        (blocks, confirms) => format!("{blocks} to mend, {confirms} to mend or accept, {notes}"),
    }
}
