//! Carries out what is typed after `:`.

use std::collections::BTreeSet;

use super::{App, Flash};
use crate::{
    kinds,
    model::Name,
    plan::Preflight,
    rollout::{Addressing, Profile, Unit},
    ui::{
        command::{self, Command},
        engine_client::EngineCommand,
        modal::{
            Modal,
            picker::{Picker, PickerKind},
            question::Question,
        },
        panes::{Pane, Topic},
        styled_text::styled,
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
            Err(mistake) => return self.flash_error(&mistake),
            Ok(Command::Do(action)) => return self.act(action),
            Ok(Command::Open(kind, name)) => return self.open_by_name(kind, &name),
            Ok(Command::Ascii) => return self.appearance.ascii ^= true,
            Ok(Command::Watches) => return self.pane = Some(Pane::text(Topic::Watches)),
            Ok(Command::Preflight(version)) => return self.open_preflight(version),
            Ok(Command::Guide) => return self.guide = None,
            Ok(Command::Namespace(name)) => (PickerKind::Namespace, name),
            Ok(Command::Context(name)) => (PickerKind::Context, name),
            Ok(Command::Theme(name)) => (PickerKind::Theme, name),
            Ok(Command::Label(name)) => (PickerKind::Label, name),
        };
        match name {
            Some(name) => self.choose(subject, &name),
            None => self.pick(subject),
        }
    }

    /// Of the open rollout, or else of the whole cluster.
    pub(super) fn open_preflight(&mut self, version: Option<String>) {
        let target = self.rollout.as_ref().map(|screen| screen.target.clone());
        let options = &self.shared.session.options;
        let (width, capacity) = (options.width.or(options.default_width), options.capacity());
        let request_id = self.request_ids.next();
        self.pane = Some(Pane::text(Topic::Preflight(request_id, None)));
        self.send(EngineCommand::Preflight(
            request_id,
            Box::new(Preflight { target, version, width, capacity }),
        ));
    }

    fn pick(&mut self, subject: PickerKind) {
        let session = &self.shared.session;
        let (choices, current) = match subject {
            PickerKind::Namespace if session.namespace.is_empty() => (vec![ALL.into()], vec![ALL.into()]),
            PickerKind::Namespace => (vec![ALL.into()], vec![session.namespace.to_string()]),
            PickerKind::Context if session.contexts.is_empty() => {
                return self.flash_message("There is no other context.");
            }
            PickerKind::Context => (session.contexts.clone(), vec![session.context.clone()]),
            PickerKind::Theme => {
                (self.appearance.names(), vec![self.appearance.chosen().unwrap_or("auto").into()])
            }
            PickerKind::Label => match self.rollout.as_ref().and_then(|screen| screen.selected()) {
                Some(unit) => (label_keys(unit, &session.labels), session.labels.clone()),
                None => {
                    return self.flash_message("Labels are columns of a rollout's table. Open one first.");
                }
            },
        };
        self.modal = Some(Modal::Picker(Picker::new(subject, choices, current)));
        if subject == PickerKind::Namespace {
            self.send(EngineCommand::ListNamespaces);
        }
    }

    pub(super) fn choose(&mut self, subject: PickerKind, name: &str) {
        let running = self.shared.screen_data().running().next().is_some();
        let session = &mut self.shared.session;
        match subject {
            PickerKind::Namespace if !is_namespace(name) => {
                self.flash_error(&format!("{name:?} cannot be a namespace's name"))
            }
            PickerKind::Namespace => {
                session.namespace = if name == ALL { Name::default() } else { name.into() };
                self.show_overview_afresh();
            }
            PickerKind::Context if session.contexts.is_empty() => {
                self.flash_message("There is no other context.")
            }
            PickerKind::Context if name == session.context => {}
            PickerKind::Context if running => {
                self.modal = Some(Modal::Question(Question::Switch(name.to_owned())))
            }
            PickerKind::Context => self.connect(name.to_owned()),
            PickerKind::Theme => {
                if let Err(error) = self.appearance.choose(name) {
                    self.appearance.revert();
                    self.flash_error(&format!("{error:#}"));
                }
            }
            PickerKind::Label => match session.labels.iter().position(|key| key == name) {
                Some(at) => drop(session.labels.remove(at)),
                None => session.labels.push(name.to_owned()),
            },
        }
    }

    pub(super) fn connect(&mut self, context: String) {
        self.flash = Some(Flash::Remark(styled(Role::Busy, "◐ ").plain(format!("Connecting to {context}…"))));
        self.send(EngineCommand::Connect(context));
    }

    /// `name` may be `NAMESPACE/NAME`. With none, the overview is narrowed to the kind.
    fn open_by_name(&mut self, kind: &'static Profile, name: &str) {
        let session = &self.shared.session;
        let short = kind.short_name();
        let target = if kind.addressing == Addressing::Selector {
            kinds::parse_target(short, "", Some(name))
        } else if name.is_empty() {
            (self.pane, self.rollout) = (None, None);
            self.close_release();
            return self.set_filter(Filter::new(kind.name));
        } else {
            let all = self.release.as_ref().map_or(&self.summaries, |release| &release.underneath.1);
            let listed = all
                .iter()
                .chain(self.summaries.iter().filter(|_| all.is_empty()))
                .map(|summary| &summary.target);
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
            Err(mistake) => self.flash_error(&mistake),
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
