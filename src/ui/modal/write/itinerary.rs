//! A playbook's plan in the dialog: each step that the approval covers, with its commands.

use super::{State, WriteDialog};
use crate::{
    conductor::Itinerary,
    model::text,
    rollout::{Code, Difference},
    ui::{
        display,
        page::Page,
        playbook::write_commands,
        screen_data::Session,
        styled_text::{plain, strong},
        theme::{Role, parse_color},
    },
};

impl WriteDialog {
    pub fn receive_itinerary(&mut self, itinerary: Itinerary) {
        self.receive(itinerary.overview.clone());
        self.itinerary = Some(itinerary);
    }

    /// What the operator has confirmed, and the findings that they ticked.
    pub fn take_itinerary(&mut self) -> Option<(Itinerary, Vec<Code>)> {
        self.ready()
            .filter(|overview| overview.has_work() && overview.refusals(&self.accepted).is_empty())?;
        let itinerary = self.itinerary.clone()?;
        self.state = State::Sending;
        Some((itinerary, self.accepted.clone()))
    }

    /// The clusters that it would write to, marked as the first that has a colour is.
    pub(super) fn clusters(&self) -> Option<Session> {
        let parts = &self.itinerary.as_ref()?.parts;
        let distinct = || parts.chunk_by(|a, b| a.context == b.context).map(|alike| &alike[0]);
        Some(Session {
            context: text::names(distinct().map(|part| &part.context)),
            server: text::names(distinct().map(|part| &part.server)),
            colour: distinct().find_map(|part| parse_color(part.colour.as_ref()?)),
            ..Session::default()
        })
    }

    pub(super) fn write_steps(&self, page: &mut Page) {
        let parts = self
            .itinerary
            .iter()
            .flat_map(|itinerary| itinerary.parts.chunk_by(|a, b| a.step.leg == b.step.leg));
        for (number, alike) in (1..).zip(parts) {
            let first = &alike[0];
            page.gap();
            let headline = first.proposal.headline.as_ref().map(|headline| format!("  {headline}"));
            page.text(
                strong(Role::Accent, format!("{number}. {}", first.name)).plain(headline.unwrap_or_default()),
            );
            alike.iter().for_each(|part| page.hanging(plain("   "), plain(&part.proposal.summary)));
            write_commands(page, first.commands.iter().map(|(kind, command)| (*kind, command.as_str())));
        }
    }

    pub(super) fn write_diffs(&self, page: &mut Page) {
        for part in self.itinerary.iter().flat_map(|itinerary| &itinerary.parts) {
            if let Difference::Lines(lines) = &part.proposal.difference {
                page.heading(&format!("Diff of {}", part.name));
                lines.iter().for_each(|line| page.text(display::diff_line(line)));
            }
        }
    }
}
