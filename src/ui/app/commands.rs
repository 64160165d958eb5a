//! Carries out what is typed after `:`.

use std::collections::BTreeSet;

use super::{App, Flash};
use crate::{
    kinds,
    model::Name,
    rollout::{Addressing, Profile, Unit},
    ui::{
        command::{self, Command},
        link::EngineCommand,
        modal::{
            Modal,
            picker::{Picker, Subject},
            question::Question,
        },
        panes::{Pane, Topic},
        phrase::say,
        theme::Role,
        widgets::Filter,
    },
};

/// Stands for every namespace, as it does in k9s.
pub const ALL: &str = "all";

impl App {
    pub(super) fn run_command(&mut self, line: &str) {
        let (subject, name) = match command::parse(line) {
            _ if line.is_empty() => return,
            Err(mistake) => return self.complain(&mistake),
            Ok(Command::Do(action)) => return self.act(action),
            Ok(Command::Open(kind, name)) => return self.open_by_name(kind, &name),
            Ok(Command::Ascii) => return self.appearance.ascii ^= true,
            Ok(Command::Watches) => return self.pane = Some(Pane::reading(Topic::Watches)),
            Ok(Command::Guide) => return self.guide = None,
            Ok(Command::Namespace(name)) => (Subject::Namespace, name),
            Ok(Command::Context(name)) => (Subject::Context, name),
            Ok(Command::Theme(name)) => (Subject::Theme, name),
            Ok(Command::Label(name)) => (Subject::Label, name),
        };
        match name {
            Some(name) => self.choose(subject, &name),
            None => self.pick(subject),
        }
    }

    fn pick(&mut self, subject: Subject) {
        let session = &self.world.session;
        let (choices, current) = match subject {
            Subject::Namespace if session.namespace.is_empty() => (vec![ALL.into()], vec![ALL.into()]),
            Subject::Namespace => (vec![ALL.into()], vec![session.namespace.to_string()]),
            Subject::Context if session.contexts.is_empty() => {
                return self.remark("There is no other context.");
            }
            Subject::Context => (session.contexts.clone(), vec![session.context.clone()]),
            Subject::Theme => {
                (self.appearance.names(), vec![self.appearance.chosen().unwrap_or("auto").into()])
            }
            Subject::Label => match self.rollout.as_ref().and_then(|screen| screen.selected()) {
                Some(unit) => (label_keys(unit, &session.labels), session.labels.clone()),
                None => return self.remark("Labels are columns of a rollout's table. Open one first."),
            },
        };
        self.modal = Some(Modal::Picker(Picker::new(subject, choices, current)));
        if subject == Subject::Namespace {
            self.send(EngineCommand::ListNamespaces);
        }
    }

    pub(super) fn choose(&mut self, subject: Subject, name: &str) {
        let running = self.world.scene().running().next().is_some();
        let session = &mut self.world.session;
        match subject {
            Subject::Namespace if !is_namespace(name) => {
                self.complain(&format!("{name:?} cannot be a namespace's name"))
            }
            Subject::Namespace => {
                session.namespace = if name == ALL { Name::default() } else { name.into() };
                self.show_overview_afresh();
            }
            Subject::Context if session.contexts.is_empty() => self.remark("There is no other context."),
            Subject::Context if name == session.context => {}
            Subject::Context if running => {
                self.modal = Some(Modal::Question(Question::Switch(name.to_owned())))
            }
            Subject::Context => self.connect(name.to_owned()),
            Subject::Theme => {
                if let Err(error) = self.appearance.choose(name) {
                    self.appearance.revert();
                    self.complain(&format!("{error:#}"));
                }
            }
            Subject::Label => match session.labels.iter().position(|key| key == name) {
                Some(at) => drop(session.labels.remove(at)),
                None => session.labels.push(name.to_owned()),
            },
        }
    }

    pub(super) fn connect(&mut self, context: String) {
        self.flash = Some(Flash::Remark(say(Role::Busy, "◐ ").plain(format!("Connecting to {context}…"))));
        self.send(EngineCommand::Connect(context));
    }

    /// `name` may be `NAMESPACE/NAME`. With none, the overview is narrowed to the kind.
    fn open_by_name(&mut self, kind: &'static Profile, name: &str) {
        let session = &self.world.session;
        let short = kind.short_name();
        let target = if kind.addressing == Addressing::Selector {
            kinds::parse_target(short, "", Some(name))
        } else if name.is_empty() {
            (self.pane, self.rollout) = (None, None);
            return self.set_filter(Filter::new(kind.name));
        } else {
            let listed = self.summaries.iter().map(|summary| &summary.target);
            let mut namesakes =
                listed.filter(|target| target.kind.name == kind.name && target.key.name == name);
            let usual =
                if session.namespace.is_empty() { &session.default_namespace } else { &session.namespace };
            match (name.split_once('/'), namesakes.next(), namesakes.next()) {
                (Some((namespace, _)), ..) if !is_namespace(namespace) => {
                    Err(format!("{namespace:?} cannot be a namespace's name"))
                }
                (Some((namespace, name)), ..) => {
                    kinds::parse_target(&format!("{short}/{name}"), namespace, None)
                }
                (None, Some(only), None) => Ok(only.clone()),
                (None, Some(first), Some(_)) => {
                    Err(format!("several namespaces have one; say which, as in :{short} {}", first.key))
                }
                (None, None, _) => kinds::parse_target(&format!("{short}/{name}"), usual, None),
            }
        };
        match target {
            Ok(target) => self.open(target),
            Err(mistake) => self.complain(&mistake),
        }
    }
}

fn is_namespace(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn label_keys(unit: &Unit, shown: &[String]) -> Vec<String> {
    let machine = unit.machine.iter().map(|machine| &machine.meta);
    let metas =
        machine.chain(unit.pods.first().map(|pod| &pod.meta)).chain(unit.node.iter().map(|node| &node.meta));
    let keys =
        metas.flat_map(|meta| meta.labels.iter()).map(|(key, _)| key).filter(|key| unit.label(key).is_some());
    keys.map(str::to_owned).chain(shown.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
}
