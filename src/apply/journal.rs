//! The append-only record of approvals, writes and outcomes: one JSON object a line.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::Clusters,
    kinds::Verb,
    model::{Key, Name},
    plan::{Ending, Plan},
    rollout::{Approval, Approvals, Finding, Target},
};

const VERSION: u32 = 1;
/// What the history pane reads, and the demo keeps.
const RECENT_BYTES: u64 = 4 << 20;
/// A damaged file may have no line ends at all.
const LONGEST_LINE: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalEntry {
    pub version: u32,
    /// By the API server's clock.
    pub at: Timestamp,
    pub context: String,
    pub server: String,
    pub user: String,
    /// The same for every entry of one operation.
    pub operation: String,
    pub kind: String,
    pub namespace: Name,
    pub name: Name,
    /// `NAMESPACE/NAME` of the Helm release that this is a step of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    #[serde(flatten)]
    pub fact: JournalEvent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum JournalEvent {
    /// `accepted` has each finding's code and message.
    Approval {
        verb: Verb,
        summary: String,
        images: Vec<Name>,
        width: usize,
        accepted: Vec<(String, String)>,
        /// As the rollout's record keeps it, with its evidence.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        recorded: Option<Box<Approval>>,
        /// What that record held already. It goes when the rollout ends, and other operators' approvals with it.
        #[serde(default, skip_serializing_if = "Approvals::is_empty")]
        earlier: Approvals,
    },
    /// With no `Answer` after it, the write may or may not have landed.
    Sending {
        write: String,
        units: Vec<Name>,
    },
    Answer {
        write: String,
        units: Vec<Name>,
        refusal: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        output: Vec<String>,
    },
    UnitDone {
        unit: Name,
    },
    Outcome {
        ending: Ending,
        message: String,
        left_changed: Vec<String>,
    },
}

impl JournalEvent {
    pub fn approval(plan: &Plan, summary: String, accepted: &[Finding]) -> Self {
        let accepted =
            accepted.iter().map(|finding| (finding.code.to_string(), finding.message.clone())).collect();
        Self::Approval {
            verb: plan.verb,
            summary,
            images: plan.images.clone(),
            width: plan.width,
            accepted,
            recorded: Some(plan.approval.clone().into()),
            earlier: plan.earlier.clone(),
        }
    }
}

impl JournalEntry {
    pub fn sentence(&self) -> String {
        match &self.fact {
            JournalEvent::Approval { verb: Verb::Approve, summary, .. } => {
                format!("{} approved: {summary}", self.user)
            }
            JournalEvent::Approval { verb, summary, .. } => {
                format!("{} approved {verb}: {summary}", self.user)
            }
            JournalEvent::Sending { write, .. } => format!("about to {write}"),
            JournalEvent::Answer { write, refusal: None, .. } => write.clone(),
            JournalEvent::Answer { write, refusal: Some(cause), .. } => format!("could not {write}: {cause}"),
            JournalEvent::UnitDone { unit } => format!("{unit} is done"),
            JournalEvent::Outcome { message, .. } => message.clone(),
        }
    }
}

#[derive(Clone)]
pub struct Journal(Arc<Storage>);

enum Storage {
    /// `None` when there is no home folder.
    File(Option<PathBuf>),
    Memory(Mutex<Vec<u8>>),
}

impl Journal {
    pub fn in_state_folder() -> Self {
        Self(Arc::new(Storage::File(crate::files::state_dir().map(|folder| folder.join("journal.jsonl")))))
    }

    pub fn in_memory() -> Self {
        Self(Arc::new(Storage::Memory(Mutex::default())))
    }

    /// One at a time, from that byte on, each with the offset of its line. A torn line, or one from a newer
    /// format, is passed over.
    pub fn entries_from(&self, offset: u64) -> Result<Entries, String> {
        self.open(|_| offset)
    }

    /// Oldest first.
    pub fn recent(&self) -> Result<Vec<JournalEntry>, String> {
        let entries = self.open(|length| length.saturating_sub(RECENT_BYTES))?;
        entries.map(|found| found.map(|(_, entry)| entry)).collect()
    }

    /// `start` maps the journal's length to the offset to read from.
    fn open(&self, start: impl FnOnce(u64) -> u64) -> Result<Entries, String> {
        let nothing = || Entries::of(io::empty(), Path::new(""), |_| 0);
        match &*self.0 {
            Storage::File(None) => nothing(),
            Storage::File(Some(path)) => match File::open(path) {
                Ok(file) => Entries::of(file, path, start),
                Err(error) if error.kind() == io::ErrorKind::NotFound => nothing(),
                Err(error) => Err(unreadable(path, &error)),
            },
            Storage::Memory(bytes) => {
                let bytes = bytes.lock().unwrap_or_else(PoisonError::into_inner).clone();
                Entries::of(io::Cursor::new(bytes), Path::new(""), start)
            }
        }
    }

    fn append(&self, entry: &JournalEntry) -> Result<(), String> {
        let line = format!("{}\n", serde_json::to_string(entry).map_err(|error| error.to_string())?);
        let way_out = "nothing is written without it; set XDG_STATE_HOME to a folder that you can write to";
        match &*self.0 {
            Storage::File(None) => Err(format!("there is no home folder for the journal, and {way_out}")),
            Storage::File(Some(path)) => append_line(path, &line).map_err(|error| {
                format!("cannot write the journal {} ({error}), and {way_out}", path.display())
            }),
            Storage::Memory(bytes) => {
                let mut bytes = bytes.lock().unwrap_or_else(PoisonError::into_inner);
                let excess = bytes.len().saturating_sub(RECENT_BYTES as usize);
                bytes.drain(..excess);
                bytes.extend(line.bytes());
                Ok(())
            }
        }
    }
}

pub struct Entries {
    lines: Box<dyn BufRead + Send>,
    path: PathBuf,
    offset: u64,
}

impl Entries {
    fn of(
        mut bytes: impl Read + Seek + Send + 'static,
        path: &Path,
        start: impl FnOnce(u64) -> u64,
    ) -> Result<Self, String> {
        let offset =
            bytes.seek(SeekFrom::End(0)).and_then(|length| bytes.seek(SeekFrom::Start(start(length))));
        let offset = offset.map_err(|error| unreadable(path, &error))?;
        Ok(Self { lines: Box::new(BufReader::new(bytes)), path: path.to_owned(), offset })
    }
}

impl Iterator for Entries {
    type Item = Result<(u64, JournalEntry), String>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let offset = self.offset;
            let mut line = Vec::new();
            match self.lines.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
                Ok(0) => return None,
                Ok(length) => self.offset += length as u64,
                Err(error) => return Some(Err(unreadable(&self.path, &error))),
            }
            if let Ok(entry @ JournalEntry { version: VERSION, .. }) = serde_json::from_slice(&line) {
                return Some(Ok((offset, entry)));
            }
        }
    }
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read the journal {}: {error}", path.display())
}

/// One `write` of a whole line, so that two processes do not mix theirs.
fn append_line(path: &Path, line: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
    let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    let ends_torn_line = if last == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{ends_torn_line}{line}").as_bytes())
}

/// Writes one operation's entries.
#[derive(Clone)]
pub struct JournalWriter {
    journal: Journal,
    clusters: Clusters,
    blank: Arc<JournalEntry>,
    takes_only_writes: bool,
}

impl JournalWriter {
    pub fn new(journal: &Journal, clusters: &Clusters, target: &Target, user: &str) -> Self {
        let at = clusters.now();
        let blank = JournalEntry {
            version: VERSION,
            at,
            context: clusters.context().into(),
            server: clusters.server().into(),
            user: user.to_owned(),
            operation: format!("{:x}-{}", at.as_microsecond(), std::process::id()),
            kind: target.kind.name.into(),
            namespace: target.key.namespace.clone(),
            name: target.key.name.clone(),
            release: None,
            fact: JournalEvent::UnitDone { unit: Name::default() },
        };
        Self {
            journal: journal.clone(),
            clusters: clusters.clone(),
            blank: blank.into(),
            takes_only_writes: false,
        }
    }

    pub fn within(self, release: &Key) -> Self {
        let blank = JournalEntry { release: Some(release.to_string()), ..JournalEntry::clone(&self.blank) };
        Self { blank: blank.into(), ..self }
    }

    /// For a step of this operation, whose approval and outcome are this one's.
    pub fn for_writes_only(&self) -> Self {
        Self { takes_only_writes: true, ..self.clone() }
    }

    pub fn record(&self, fact: JournalEvent) -> Result<(), String> {
        if self.takes_only_writes
            && matches!(fact, JournalEvent::Approval { .. } | JournalEvent::Outcome { .. })
        {
            return Ok(());
        }
        self.journal.append(&JournalEntry {
            at: self.clusters.now(),
            fact,
            ..JournalEntry::clone(&self.blank)
        })
    }

    /// For what has already happened: a failure to record it is only logged.
    pub fn record_or_log(&self, fact: JournalEvent) {
        if let Err(error) = self.record(fact) {
            tracing::error!("{error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One entry of each kind in format 1. These must open in every later release.
    fn format_1() -> [String; 5] {
        let head = r#"{"version":1,"at":"2026-01-01T00:00:00Z","context":"c","server":"s","user":"u","operation":"o","kind":"DaemonSet","namespace":"n","name":"a""#;
        [
            r#""approval","verb":"hand-off","summary":"s","images":["i"],"width":2,"accepted":[["empty-dir","m"]]"#,
            r#""sending","write":"w","units":["x"]"#,
            r#""answer","write":"w","units":["x"],"refusal":null,"output":["l"]"#,
            r#""unit-done","unit":"x""#,
            r#""outcome","ending":"unit-failed","message":"m","leftChanged":["c"]"#,
        ]
        .map(|fact| format!(r#"{head},"event":{fact}}}"#))
    }

    #[test]
    fn format_1_opens_whole_and_a_torn_line_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let lines = format_1();
        let path = folder.path().join("journal.jsonl");
        std::fs::write(&path, format!("{}\n{}", lines[..4].join("\n"), &lines[0][..50])).unwrap();
        let journal = Journal(Arc::new(Storage::File(Some(path))));
        journal.append(&serde_json::from_str(&lines[4]).unwrap()).unwrap();
        let read: Vec<_> =
            journal.recent().unwrap().iter().map(|entry| serde_json::to_string(entry).unwrap()).collect();
        assert_eq!(read, lines);
    }
}
