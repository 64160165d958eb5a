//! The second pass over the journal: merges each operation's entries into one record.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    apply::{JournalEntry, JournalEvent},
    kinds::Verb,
    model::Name,
    plan::Ending,
    rollout::{Approval, Approvals, Reading},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationReport {
    pub context: String,
    pub kind: String,
    pub namespace: Name,
    pub name: Name,
    pub user: String,
    pub verb: Verb,
    pub began: Timestamp,
    pub seconds: i64,
    pub approvals: Vec<String>,
    pub images: Vec<Name>,
    pub previous_images: Vec<Name>,
    /// The canary's verdict, if the approval rested on one.
    pub verdict: Option<String>,
    pub signals: Vec<Reading>,
    /// Those that the rollout's record held, and that no earlier operation of this report has.
    pub earlier_approvals: Vec<Approval>,
    /// How many more the record had no room for.
    pub omitted_approvals: usize,
    pub accepted: Vec<Accepted>,
    pub replaced: Vec<Name>,
    pub writes: Vec<Written>,
    /// `None` if rollgate was killed, or is still running.
    pub ending: Option<Ending>,
    pub message: String,
    /// Where in `writes` those with no answer yet are, by their text.
    #[serde(skip)]
    unanswered: HashMap<String, Vec<usize>>,
}

#[derive(Serialize)]
pub struct Accepted {
    pub code: String,
    pub message: String,
}

#[derive(Serialize)]
pub struct Written {
    pub at: Timestamp,
    pub write: String,
    /// "done", "unanswered", or why it was refused.
    pub result: String,
}

/// The operations in `last_offsets`, in the order in which they began. Only those that overlap are held together.
pub fn gather(
    mut entries: impl Iterator<Item = Result<(u64, JournalEntry), String>>,
    mut last_offsets: HashMap<String, u64>,
) -> impl Iterator<Item = Result<OperationReport, String>> {
    // Both by the offset of the operation's first entry.
    let mut held = BTreeMap::<u64, (OperationReport, bool)>::new();
    let mut first_offsets = HashMap::<String, u64>::new();
    let mut told = HashSet::new();
    std::iter::from_fn(move || {
        while !last_offsets.is_empty() && !held.values().next().is_some_and(|(_, is_whole)| *is_whole) {
            let (offset, entry) = match entries.next() {
                Some(Ok(found)) => found,
                Some(Err(cause)) => return Some(Err(cause)),
                None => break,
            };
            let Some(&last) = last_offsets.get(&entry.operation) else { continue };
            if !first_offsets.contains_key(&entry.operation)
                && let Some(operation) = OperationReport::begun_by(&entry, &mut told)
            {
                first_offsets.insert(entry.operation.clone(), offset);
                held.insert(offset, (operation, false));
            }
            let slot = first_offsets.get(&entry.operation).and_then(|first| held.get_mut(first));
            let Some((operation, is_whole)) = slot else { continue };
            if offset == last {
                *is_whole = true;
                last_offsets.remove(&entry.operation);
                first_offsets.remove(&entry.operation);
            }
            operation.add(entry);
        }
        held.pop_first().map(|(_, (operation, _))| Ok(operation))
    })
}

impl OperationReport {
    /// `told` has who made each approval that the report has already, and when.
    fn begun_by(entry: &JournalEntry, told: &mut HashSet<(String, Timestamp)>) -> Option<Self> {
        let JournalEvent::Approval { verb, images, recorded, earlier, .. } = &entry.fact else { return None };
        let Approval { by, at, from, to, verdict, signals, .. } =
            recorded.as_deref().cloned().unwrap_or_default();
        let Approvals { kept: mut earlier_approvals, omitted } = earlier.clone();
        earlier_approvals.retain(|approval| told.insert((approval.by.clone(), approval.at)));
        told.insert((by, at));
        Some(Self {
            context: entry.context.clone(),
            kind: entry.kind.clone(),
            namespace: entry.namespace.clone(),
            name: entry.name.clone(),
            user: entry.user.clone(),
            verb: *verb,
            began: entry.at,
            seconds: 0,
            approvals: Vec::new(),
            images: if images.is_empty() { to } else { images.clone() },
            previous_images: from,
            verdict,
            signals,
            omitted_approvals: if earlier_approvals.is_empty() { 0 } else { omitted },
            earlier_approvals,
            accepted: Vec::new(),
            replaced: Vec::new(),
            writes: Vec::new(),
            ending: None,
            message: String::new(),
            unanswered: HashMap::new(),
        })
    }

    fn add(&mut self, JournalEntry { at, fact, .. }: JournalEntry) {
        self.seconds = at.duration_since(self.began).as_secs();
        match fact {
            JournalEvent::Approval { summary, accepted, .. } => {
                self.approvals.push(summary);
                self.accepted.extend(accepted.into_iter().map(|(code, message)| Accepted { code, message }));
            }
            JournalEvent::Sending { write, .. } => {
                self.unanswered.entry(write.clone()).or_default().push(self.writes.len());
                self.writes.push(Written { at, write, result: "unanswered".into() });
            }
            JournalEvent::Answer { write, units, refusal, .. } => {
                if refusal.is_none() {
                    self.replaced.extend(units);
                }
                let mut alike = self.unanswered.remove(&write).unwrap_or_default();
                if let Some(sent) = alike.pop() {
                    self.writes[sent].result = refusal.unwrap_or("done".into());
                }
                if !alike.is_empty() {
                    self.unanswered.insert(write, alike);
                }
            }
            JournalEvent::UnitDone { .. } => {}
            JournalEvent::Outcome { ending, message, .. } => {
                (self.ending, self.message) = (Some(ending), message)
            }
        }
    }
}
