//! A page of text that keeps up with the cluster while it is read.

use ratatui::layout::Rect;

use super::{details, help, history, preflight, watches};
use crate::{
    apply::JournalEntry,
    conductor::PlaybookPreflight,
    model::{Name, Uid},
    plan::PreflightReport,
    playbook::Playbook,
    ui::playbook,
    ui::{
        activity,
        canvas::Canvas,
        display,
        engine_client::RequestId,
        page::Page,
        rollout::{RolloutScreen, traffic},
        screen_data::ScreenData,
        styled_text::{muted, plain, styled},
        theme::Role,
        widgets::{Card, Filter, Scroll},
    },
};

const MAX_EVENTS: usize = 300;

#[derive(Debug, strum::Display)]
pub enum Topic {
    Help,
    Details {
        unit: Option<Name>,
        pod: Option<Uid>,
    },
    #[strum(to_string = "What-if and findings")]
    WhatIf,
    Activity,
    Traffic,
    #[strum(to_string = "Command output")]
    Output,
    /// `None` while the journal is being read.
    History(Option<Result<Vec<JournalEntry>, String>>),
    /// `None` while it is being worked out.
    Preflight(RequestId, Option<Result<PreflightReport, String>>),
    #[strum(to_string = "Preflight")]
    PlaybookPreflight(RequestId, Option<Box<(Playbook, PlaybookPreflight)>>),
    Watches,
}

#[derive(Debug)]
pub struct TextPane {
    pub topic: Topic,
    pub scroll: Scroll,
    pub filter: Filter,
}

impl TextPane {
    pub fn new(topic: Topic) -> Self {
        let grows = matches!(topic, Topic::Activity | Topic::Output | Topic::History(_));
        Self {
            topic,
            scroll: if grows { Scroll::at_end() } else { Scroll::default() },
            filter: Filter::default(),
        }
    }

    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        area: Rect,
        data: ScreenData,
        screen: Option<&RolloutScreen>,
    ) {
        let mut page = Page::new(Card::room(area));
        let empty = self.write(&mut page, data, screen);
        let all = page.lines.len();
        if !self.filter.is_empty() {
            page.lines.retain(|line| self.filter.keeps([line.to_string().as_str()]));
        }
        let inside = canvas.panel(area, &self.topic.to_string(), self.filter.caption(page.lines.len(), all));
        self.scroll.draw(canvas, inside, &page.lines);
        if page.lines.is_empty() {
            canvas.centred(inside, &if all == 0 { muted(empty) } else { display::no_match("line") });
        }
    }

    /// Returns what to say if nothing was written.
    fn write(&self, page: &mut Page, data: ScreenData, screen: Option<&RolloutScreen>) -> &'static str {
        match (&self.topic, screen.and_then(|screen| Some((screen, screen.shown.as_ref()?)))) {
            (Topic::Help, _) => help::write(page, &self.filter),
            (Topic::Watches, _) => watches::write(page, data),
            (Topic::History(None), _) => return "Reading the journal…",
            (Topic::PlaybookPreflight(_, Some(checked)), _) => {
                playbook::preflight::write(page, &checked.0, &checked.1)
            }
            (Topic::Preflight(_, None) | Topic::PlaybookPreflight(_, None), _) => {
                return "Walking the upgrade on paper…";
            }
            (Topic::Preflight(_, Some(Ok(report))), _) => preflight::write(page, report),
            (Topic::History(Some(Err(cause))) | Topic::Preflight(_, Some(Err(cause))), _) => {
                page.text(styled(Role::Danger, cause))
            }
            (Topic::History(Some(Ok(entries))), _) => {
                history::write(page, entries, data.clock);
                return "Nothing has been done to this cluster from this machine.";
            }
            (_, None) => return "The rollout is gone.",
            (Topic::Details { unit, pod }, Some((_, shown))) => {
                let unit = unit.as_ref().and_then(|name| shown.rollout.unit(name));
                let pod =
                    unit.and_then(|unit| unit.pods.iter().find(|one| Some(&one.meta.uid) == pod.as_ref()));
                details::write(page, &shown.rollout, unit, pod.map(AsRef::as_ref), data.clock);
            }
            (Topic::WhatIf, Some((screen, _))) => screen.write_what_if(page, data),
            (Topic::Traffic, Some((_, shown))) => traffic::write(page, &shown.traffic),
            (Topic::Activity, Some((_, shown))) => {
                let latest = data.activity.latest(&shown.rollout, MAX_EVENTS);
                latest.into_iter().for_each(|(at, what)| page.dated(data.clock.stamp(at), what));
            }
            (Topic::Output, Some((screen, _))) => {
                data.activity
                    .output(&screen.target)
                    .for_each(|line| page.dated(data.clock.stamp(line.at), plain(&line.text)));
                return "No --exec or --check command has printed anything.";
            }
        }
        activity::NOTHING
    }
}
