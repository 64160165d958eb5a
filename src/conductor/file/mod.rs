//! From a playbook's file to a playbook. Each mistake is found here, with its line, before anything connects.

mod step;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use crate::{
    files::{
        self, Error, PrometheusAddress,
        playbook::{Document, Given, StageDocument},
    },
    model::{Name, text},
    playbook::{Playbook, Stage},
};

const MAX_STEPS: usize = 100;
const MAX_CONTEXTS: usize = 200;
const LONGEST_NAME: usize = 100;

#[derive(Clone, Debug)]
pub struct PlaybookFile {
    /// With no `stages` in the file, it has none until `run_in` gives it one.
    pub playbook: Playbook,
    pub prometheus: Option<PrometheusAddress>,
    /// Where its paths count from, and its commands run.
    pub folder: PathBuf,
    path: PathBuf,
    text: String,
}

/// Reads values, and blames a mistake on its line and key.
#[derive(Clone, Copy)]
struct Keys<'a> {
    path: &'a Path,
    /// That of the step or stage that they are in.
    line: Option<u64>,
}

impl PlaybookFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(path, files::read_text(path)?)
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, Error> {
        let Document { name, ticket, steps, stages, .. } = Document::parse(path, &text)?;
        let keys = Keys { path, line: None };
        let (name, ticket) = (keys.required("name", name, label)?, keys.get("ticket", ticket, label)?);
        let folder = std::path::absolute(path)
            .ok()
            .and_then(|path| Some(path.parent()?.to_owned()))
            .unwrap_or_default();
        let restart_name = ticket.as_ref().map_or(name.to_string(), |ticket| format!("{name} {ticket}"));
        let steps = keys.required("steps", steps, |steps| some(steps, MAX_STEPS))?;
        let (steps, prometheus) = step::read_all(keys, steps, &folder, &restart_name)?;
        let mut playbook = Playbook { name, ticket, steps, stages: Vec::new() };
        for stage in keys.get("stages", stages, |stages| some(stages, MAX_CONTEXTS))?.unwrap_or_default() {
            let keys = Keys { line: stage.line(), ..keys };
            let stage = read_stage(keys, keys.required("stages", stage, Ok)?, &playbook)?;
            playbook.stages.push(stage);
        }
        Ok(Self { playbook, prometheus, folder, path: path.to_owned(), text })
    }

    pub fn has_stages(&self) -> bool {
        !self.playbook.stages.is_empty()
    }

    pub fn run_in(&mut self, context: String) {
        self.playbook.stages =
            vec![Stage { name: context.as_str().into(), contexts: vec![context], ..Stage::default() }];
    }

    /// A pipe gives its text only once, and so cannot change.
    pub fn has_changed(&self) -> bool {
        self.path.is_file() && files::read_text(&self.path).is_ok_and(|text| text != self.text)
    }
}

fn read_stage(
    keys: Keys,
    StageDocument { name, contexts, approve, bake, window }: StageDocument,
    earlier: &Playbook,
) -> Result<Stage, Error> {
    let unused_name = |name| {
        let name = label(name)?;
        if earlier.stages.iter().any(|stage| stage.name == name) {
            Err(format!("two stages are called {name}"))
        } else {
            Ok(name)
        }
    };
    let unused_contexts = |contexts: Vec<String>| {
        let mut all: Vec<_> = earlier.contexts().map(|(_, _, context)| context).collect();
        for context in &contexts {
            match () {
                () if context.trim().is_empty() => return Err("one has no name".to_owned()),
                () if all.len() >= MAX_CONTEXTS => {
                    return Err(format!("a playbook may have at most {MAX_CONTEXTS}"));
                }
                () if all.contains(&context.as_str()) => {
                    return Err(format!(
                        "{context} is named twice, and every step would be done there already"
                    ));
                }
                () => all.push(context),
            }
        }
        some(contexts, MAX_CONTEXTS)
    };
    let approving =
        |word: String| word.trim().parse().map_err(|_| format!("{word:?} is not `auto` or `manual`"));
    Ok(Stage {
        name: keys.required("name", name, unused_name)?,
        contexts: keys.required("contexts", contexts, unused_contexts)?,
        approval: keys.get("approve", approve, approving)?.unwrap_or_default(),
        bake: keys.text("bake", bake, text::parse_duration)?.filter(|bake| bake.is_positive()),
        window: keys.get("window", window, TryInto::try_into)?,
    })
}

impl Keys<'_> {
    fn blame(self, key: &str, line: Option<u64>, cause: impl std::fmt::Display) -> Error {
        Error::new(self.path, format!("{key}: {cause}")).at(line.or(self.line))
    }

    fn get<T, U>(
        self,
        key: &str,
        Given(given): Given<T>,
        read: impl FnOnce(T) -> Result<U, String>,
    ) -> Result<Option<U>, Error> {
        let Some((line, value)) = given else { return Ok(None) };
        let value = value.ok_or_else(|| "it has no value; give one, or leave the key out".to_owned());
        value.and_then(read).map(Some).map_err(|cause| self.blame(key, Some(line), cause))
    }

    /// As it would be typed after a flag.
    fn text<U>(
        self,
        key: &str,
        given: Given<String>,
        read: impl FnOnce(&str) -> Result<U, String>,
    ) -> Result<Option<U>, Error> {
        self.get(key, given, |text| {
            if text.trim().is_empty() { Err("it is empty".into()) } else { read(text.trim()) }
        })
    }

    fn required<T, U>(
        self,
        key: &str,
        given: Given<T>,
        read: impl FnOnce(T) -> Result<U, String>,
    ) -> Result<U, Error> {
        self.get(key, given, read)?.ok_or_else(|| self.blame(key, None, "this key is missing"))
    }
}

fn label(text: String) -> Result<Name, String> {
    let text = text.trim();
    let is_plain = (1..=LONGEST_NAME).contains(&text.chars().count()) && text::printable(text) == text;
    if is_plain { Ok(text.into()) } else { Err(format!("give one line of 1 to {LONGEST_NAME} characters")) }
}

fn some<T>(list: Vec<T>, most: usize) -> Result<Vec<T>, String> {
    match list.len() {
        0 => Err("the list is empty".into()),
        count if count > most => Err(format!("there are {count}, and the most is {most}")),
        _ => Ok(list),
    }
}
