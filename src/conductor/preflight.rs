//! `preflight`: every step in every context, as the earlier steps will have left it. It never writes.

use std::sync::Arc;

use futures::future::join_all;
use jiff::SignedDuration;

use super::{Conductor, Connection, Terms};
use crate::{
    kinds::{Verb, release},
    model::{ClusterRef, RecurringWindow, text},
    plan::Preflight,
    playbook::{
        Action, Leg, Reading, Stage, Standing,
        foresight::{self, Estimate},
        obstacle,
    },
    rollout::{Ability, Code, Finding, Severity},
    safety::outages,
};

/// These are about the moment of a command, which a preflight comes a day ahead of.
const OF_THE_MOMENT: [Code; 5] =
    [Code::WindowClosed, Code::WindowShort, Code::NothingToDo, Code::Readonly, Code::Held];

const SHORT: &str = "the stage will halt at the end of its window, and go on in the next. A shorter `soak` or a greater `width` may fit";

#[derive(Clone, Debug)]
pub struct PlaybookPreflight {
    /// One for each leg, with its findings gravest first.
    pub legs: Vec<(Reading, Vec<Finding>)>,
    pub stages: Vec<StageEstimate>,
}

#[derive(Clone, Debug)]
pub struct StageEstimate {
    pub estimate: Estimate,
    /// The shortest that applies to it, and how long that will next be open.
    pub window: Option<(RecurringWindow, SignedDuration)>,
    /// The longest of the stages before it.
    pub follows_bake: Option<SignedDuration>,
}

impl PlaybookPreflight {
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let windows = self.stages.iter().filter_map(StageEstimate::finding);
        self.legs.iter().flat_map(|(_, findings)| findings.clone()).chain(windows)
    }
}

impl StageEstimate {
    /// "about 12m, and its window (…) is open for 2h30m".
    pub fn in_words(&self) -> String {
        let Estimate { known, unmeasured } = self.estimate;
        let work = match unmeasured {
            0 if known.is_zero() => "nothing is left to do".to_owned(),
            0 => format!("it takes about {}", text::duration(known)),
            _ => format!(
                "it takes {}, and {} whose time is not known",
                text::duration(known),
                text::count(unmeasured, "turn")
            ),
        };
        let work = match self.follows_bake.filter(|_| self.estimate != Estimate::default()) {
            Some(bake) => format!("after a bake of {}, {work}", text::duration(bake)),
            None => work,
        };
        let Some((window, length)) = &self.window else { return work };
        let each =
            i32::try_from(unmeasured).ok().and_then(|turns| length.saturating_sub(known).checked_div(turns));
        let verdict = match each {
            _ if known > *length => "it does not fit".to_owned(),
            Some(each) => format!("it fits if each turn takes under {}", text::duration(each)),
            None => "it fits".to_owned(),
        };
        format!("{work}. The window ({window}) has {}, so {verdict}", text::duration(*length))
    }

    pub fn finding(&self) -> Option<Finding> {
        let is_short = self.window.as_ref().is_some_and(|(_, length)| self.estimate.known > *length);
        is_short.then(|| Finding::note(Code::WindowShort, SHORT))
    }
}

impl Conductor {
    pub async fn preflight(self: &Arc<Self>, terms: Terms) -> PlaybookPreflight {
        let readings = self.survey().await;
        let context = async |context| {
            let _turn = self.reads_in_full.acquire().await;
            let checked =
                join_all(self.legs_of(context).map(|leg| self.check(leg, &readings[leg.index], terms))).await;
            self.forget_pods(context);
            checked
        };
        let checked = join_all((0..self.sites.len()).map(context)).await.concat();
        let stage = |(index, stage): (usize, &Stage)| {
            let own = self.playbook().legs().zip(&checked).filter(|(leg, _)| leg.stage_index == index);
            StageEstimate {
                estimate: own.map(|(_, (_, estimate))| *estimate).sum(),
                window: self.shortest_window(stage),
                follows_bake: self.playbook().stages[..index].iter().filter_map(|earlier| earlier.bake).max(),
            }
        };
        let stages = self.playbook().stages.iter().enumerate().map(stage).collect();
        PlaybookPreflight {
            legs: readings.into_iter().zip(checked.into_iter().map(|(findings, _)| findings)).collect(),
            stages,
        }
    }

    fn shortest_window(&self, stage: &Stage) -> Option<(RecurringWindow, SignedDuration)> {
        let own =
            self.connected().filter(|it| stage.contexts.iter().any(|context| context == it.handle.context()));
        let windows = stage.window.iter().chain(own.filter_map(|it| it.handle.window()));
        let now = self.now();
        let left = |window: &RecurringWindow| {
            window.opening(now).map(|opening| opening.ends.duration_since(opening.begins.max(now)))
        };
        windows.filter_map(|window| Some((window.clone(), left(window)?))).min_by_key(|(_, length)| *length)
    }

    async fn check(
        self: &Arc<Self>,
        leg: Leg<'_>,
        reading: &Reading,
        terms: Terms,
    ) -> (Vec<Finding>, Estimate) {
        let mut findings = match reading.standing {
            Standing::Done | Standing::Settling => return Default::default(),
            Standing::Unhealthy => {
                return (vec![Finding::confirm(Code::StepUnhealthy, reading.cause())], Estimate::default());
            }
            Standing::Loading | Standing::Unreachable | Standing::Unfit => {
                return (vec![obstacle(leg, reading)], Estimate::default());
            }
            Standing::Failed | Standing::Aborting => vec![obstacle(leg, reading)],
            Standing::Contested | Standing::Unfinished => {
                vec![Finding::confirm(Code::OtherChange, reading.cause())]
            }
            _ => Vec::new(),
        };
        let Ok(connection) = self.connection(leg.context_index).await else {
            return (findings, Estimate::default());
        };
        findings.extend(match leg.step.is_awaited() {
            true => self.check_awaited(connection, leg).await,
            false => self.check_rollout(connection, leg, reading, terms).await,
        });
        for finding in findings
            .iter_mut()
            .filter(|it| it.severity == Severity::Confirm && leg.step.accept.contains(&it.code))
        {
            *finding = Finding {
                severity: Severity::Note,
                message: format!("{} (the playbook accepts this)", finding.message),
                ..finding.clone()
            };
        }
        findings.sort_by_key(|finding| finding.severity);
        let (new, options) =
            (reading.progress.map_or(0, |(new, _)| new), terms.options(connection, leg, Verb::Start));
        let estimate = self.query(leg, move |reader, leg, namespace| {
            foresight::estimate(reader, leg, &leg.step.target_in(namespace), new, &options)
        });
        (findings, estimate.await.unwrap_or_default())
    }

    async fn check_awaited(self: &Arc<Self>, connection: &Connection, leg: Leg<'_>) -> Vec<Finding> {
        let mut findings = self.review_awaited(connection, leg).await;
        if leg.step.is_control_plane() {
            findings.extend(
                self.query(leg, |reader, _, _| outages::read(reader, &ClusterRef::Current))
                    .await
                    .unwrap_or_default(),
            );
        }
        findings
    }

    /// The walk covers every unit, and the plan of its canary tries the change itself, with the rights that it takes.
    async fn check_rollout(
        self: &Arc<Self>,
        connection: &Connection,
        leg: Leg<'_>,
        reading: &Reading,
        terms: Terms,
    ) -> Vec<Finding> {
        let (target, options) = (connection.target_of(leg), terms.options(connection, leg, Verb::Start));
        let mut findings = Vec::new();
        if !release::is_release(&target) {
            let version = leg.step.change.version.clone().filter(|_| target.kind.can(Ability::Version));
            let request = Preflight {
                target: Some(target),
                version,
                width: options.width.or(options.default_width),
                capacity: options.capacity(),
            };
            match connection.handle.preflight(request).await {
                Ok(report) => findings.extend(report.findings().cloned()),
                Err(error) => findings.push(Finding::confirm(
                    Code::EvidenceMissing,
                    format!("nothing could be checked: {error}"),
                )),
            }
        }
        if connection.handle.is_readonly() {
            findings.push(Finding::note(
                Code::EvidenceMissing,
                "in read-only mode, the change and the rights that it takes are not tried",
            ));
        } else if !reading.is_begun() {
            let planned = self.propose_move(connection, leg, Action::Begin, reading, terms).await.findings;
            let is_new = |it: &Finding| {
                findings.iter().all(|known| (known.code, known.severity) != (it.code, it.severity))
            };
            let new: Vec<_> = planned.into_iter().filter(is_new).collect();
            findings.extend(new);
        }
        findings.retain(|finding| !OF_THE_MOMENT.contains(&finding.code));
        self.foreseen(leg, findings).await
    }
}
