//! Views as the engine would publish them.

use std::sync::{Arc, LazyLock};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::{
    apply::Journal,
    cluster::Clusters,
    demo,
    engine::{
        self, Focus, Handle, Notice, NoticeKind, OperationId, OperationView, RolloutView, Screen, Setup, View,
    },
    kinds::{self, Verb},
    model::{Budget, Event, Freshness, Name, Resource, WatchKey},
    plan::{Intent, Options, Proposal, Request},
    rollout::{
        Chart, Code, Difference, Finding, Force, Health, NodePool, Revision, RevisionState, Rollout, Signal,
        SignalVerdict, Subject, Summary, Target,
        fixtures::{at, budget, gated, meta, pod, unit},
    },
    safety::{
        Blocker, BudgetRow, Demand, Fit, WhatIf,
        traffic::{LocalEndpoints, Traffic},
    },
};

pub fn now() -> Timestamp {
    at(3600)
}

fn target(name: &str) -> Target {
    kinds::parse_target(name, "ops", None).unwrap()
}

fn named_budget(name: &str, min_available: i64, pods: i64) -> Arc<Budget> {
    Arc::new(Budget { meta: meta(name), ..budget(min_available, pods) })
}

fn revision(id: &str, number: i64, image: &str) -> Revision {
    let template = json!({"template": {"spec": {"containers": [{"name": "main", "image": image}]}}});
    Revision {
        is_target: id == "new",
        created: Some(at(number * 100)),
        ..Revision::of(id, number, &template)
    }
}

/// A healthy canary, which is the second unit, and the rest waiting. `spoil` may change anything.
pub fn rollout(kind: &str, units: usize, spoil: impl FnOnce(&mut Rollout)) -> Rollout {
    let target = target(&format!("{kind}/agent"));
    let one = |index: usize| {
        let name = format!("node-{index:02}");
        let mut unit = unit(&name, if index == 1 { RevisionState::New } else { RevisionState::Old });
        unit.zone = format!("zone-{}", ["a", "b", "c"][index % 3]).into();
        (unit.created, unit.ready_since) =
            if index == 1 { (Some(at(3330)), Some(at(3360))) } else { (Some(at(0)), Some(at(0))) };
        (unit.nodes, unit.pods) = (vec![name.into()], vec![Arc::new(pod(&format!("agent-x{index}")))]);
        unit.cells = target.kind.columns.iter().map(|_| "-".into()).collect();
        unit.ready_reported = unit.ready_since;
        unit
    };
    let mut rollout = Rollout { target: target.clone(), ..gated((0..units).map(one).collect()) };
    rollout.revisions = vec![
        revision("new", 8, "registry.example/agent:1.9.0"),
        revision("old", 7, "registry.example/agent:1.8.2"),
    ];
    let pods = i64::try_from(units).unwrap();
    rollout.budgets = Some(vec![named_budget("agent-budget", pods * 3 / 4, pods)]);
    let involved_name = "agent-x1".into();
    let reason = "Started".into();
    let message = "Started container main".into();
    rollout.events =
        vec![Arc::new(Event { involved_name, reason, message, at: at(3350), ..Event::default() })];
    spoil(&mut rollout);
    rollout.conclude(now())
}

pub fn waiting() -> Rollout {
    rollout("ds", 30, |_| {})
}

pub fn failed() -> Rollout {
    rollout("ds", 30, |rollout| {
        rollout.units[1]
            .set_health(Health::Failing, "pod agent-x1: CrashLoopBackOff in container main (exit code 1)");
        rollout.units[1].restarts = 4;
        Arc::make_mut(&mut rollout.units[1].pods[0]).ready = false;
        rollout.units[8].mark_down("node node-08 is NotReady".into());
    })
}

/// Its canary is ready, and three times as slow as the old pods.
pub fn slow() -> Rollout {
    let line = |level: f64| {
        (0..24).map(|at| (at >= 6).then_some(level * (1.0 + f64::from(at % 3) / 20.0))).collect()
    };
    let signal = |name, force, verdict, remark, [new, old]: [f64; 2]| Signal {
        units: vec!["node-01".into()],
        chart: Chart {
            from: at(3255),
            until: now(),
            lines: vec![("agent-x1".into(), line(new))],
            band: vec![Some((old * 0.8, old * 1.2)); 24],
            limits: Vec::new(),
        },
        ..Signal::new(name, force, verdict, remark).measuring(Some(new), Some(old))
    };
    rollout("ds", 30, |rollout| {
        rollout.evidence.signals = vec![
            signal(
                "served",
                Force::Binding,
                SignalVerdict::Fine,
                "840 against 850 on the old pods",
                [840.0, 850.0],
            ),
            signal(
                "latency",
                Force::Binding,
                SignalVerdict::Worse,
                "0.31 against 0.1 on the old pods",
                [0.31, 0.1],
            ),
            Signal::no_data("errors", Force::Binding, "there is no series for pod agent-x1"),
            signal(
                "memory",
                Force::Note,
                SignalVerdict::Fine,
                "66.8Mi against 64Mi on the old pods",
                [7e7, 6.71e7],
            ),
        ];
    })
}

/// A pool with no upgrade under way, one of whose nodes is newer than the rest.
pub fn idle_pool() -> Rollout {
    rollout("ds", 4, |rollout| {
        (rollout.target, rollout.record) = (target("nodes"), None);
        rollout.subject = Subject::Pool(NodePool::default());
    })
}

pub fn under_way(units: usize) -> Rollout {
    rollout("ds", units, |rollout| {
        for (index, unit) in rollout.units.iter_mut().enumerate().take(units / 3 + 3) {
            (unit.generation, unit.revision) = (RevisionState::New, "new".into());
            if index >= units / 3 {
                unit.set_health(Health::Starting, "ContainerCreating");
                unit.moving = true;
            }
        }
    })
}

pub fn view(rollout: Rollout) -> View {
    let endpoints = |node: &str, old, new| LocalEndpoints { node: node.into(), old, new, at_risk: new == 0 };
    let nodes = vec![endpoints("node-00", 1, 0), endpoints("node-01", 1, 1)];
    let traffic = Traffic { service: "edge".into(), local_policy: Some("externalTrafficPolicy"), nodes };
    let traffic = Vec::from_iter((rollout.profile().name == "Deployment").then_some(traffic)).into();
    let focus = Focus::Rollout(rollout.target.clone());
    live(focus, Screen::Rollout(RolloutView { rollout: Arc::new(rollout), traffic, what_if: None }))
}

fn live(focus: Focus, screen: Screen) -> View {
    let watches =
        [Resource::PODS, Resource::NODES].map(|resource| (WatchKey::all(resource), Freshness::Live)).into();
    View { focus, screen, freshness: Freshness::Live, watches, ..View::default() }
}

pub fn with_what_if(mut view: View) -> View {
    let demand = |name, needed, pods: &[&str], fit| Demand {
        budget: named_budget(name, needed, 6),
        pods: pods.iter().map(|pod| Name::from(*pod)).collect(),
        fit,
    };
    let demands = vec![
        demand("checkout", 5, &["checkout-a", "checkout-b"], Fit::Waits { allowed: 1 }),
        demand("search", 3, &["search-0"], Fit::Fits { left: 2 }),
    ];
    let findings = vec![Finding::confirm(Code::EmptyDir, "pod cache-0 loses its emptyDir data")];
    if let Screen::Rollout(shown) = &mut view.screen {
        shown.what_if = Some(Arc::new(WhatIf { demands: Some(demands), findings }));
    }
    view
}

pub fn running(verb: Verb, mut view: View) -> View {
    view.operations.push(OperationView {
        id: OperationId(1),
        target: target("ds/agent"),
        verb,
        options: Options::default(),
        width: 3,
        queue: if verb == Verb::Replace { vec!["node-20".into(), "node-15".into()] } else { Vec::new() },
        done: 9,
        planned: 29,
        waits: Vec::new(),
        until: Some(at(9720)),
        estimate: Some(SignedDuration::from_mins(4)),
        if_stopped: "what is in flight finishes, and the gate stays closed",
        outcome: None,
    });
    view
}

pub fn notice(kind: NoticeKind, text: &str) -> Notice {
    Notice { at: at(3590), target: target("ds/agent"), kind, text: text.into() }
}

pub fn overview() -> View {
    let finished = rollout("deploy", 3, |rollout| {
        rollout
            .units
            .iter_mut()
            .for_each(|unit| (unit.generation, unit.revision) = (RevisionState::New, "new".into()));
        (rollout.record, rollout.budgets) = (None, None);
    });
    let all = [
        ("ds/log-shipper", failed()),
        ("ds/agent", waiting()),
        ("md/workers", under_way(9)),
        ("deploy/web", finished),
    ];
    let summaries = all.map(|(name, rollout)| Summary { target: target(name), ..Summary::from(&rollout) });
    let summaries = summaries.into_iter().chain([Summary::from(&idle_pool())]).collect();
    live(Focus::Overview(Name::default()), Screen::Overview(summaries))
}

pub fn budgets() -> View {
    let rows = [
        BudgetRow { budget: named_budget("invoicing", 1, 1), blocker: Some(Blocker::ZeroByDesign) },
        BudgetRow { budget: named_budget("checkout", 10, 12), blocker: None },
    ];
    live(Focus::Budgets(Name::default()), Screen::Budgets(rows.into()))
}

pub fn demo_engine() -> Handle {
    let clusters = Clusters::from_client(demo::start(), "demo", "in-process");
    engine::spawn(
        clusters,
        Setup { readonly: false, journal: Journal::in_memory(), notify: None, window: None },
    )
}

/// Only the engine can make a proposal that can be approved, so this rewords one of the demo's.
pub fn proposal(verb: Verb, findings: Vec<Finding>) -> Proposal {
    static REAL: LazyLock<Proposal> = LazyLock::new(|| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let target = kinds::parse_target("ds/node-agent", "kube-system", None).unwrap();
            let request =
                Request { target, intent: Intent::Approve { reach: None }, options: Options::default() };
            demo_engine().propose(request).await.unwrap()
        })
    });
    let mut proposal = REAL.clone();
    (proposal.target, proposal.verb, proposal.findings) = (target("ds/agent"), verb, findings);
    (proposal.summary, proposal.units) =
        ("Replace 2 nodes, 1 at a time.".into(), vec!["node-00".into(), "node-02".into()]);
    (proposal.headline, proposal.difference, proposal.estimate) =
        (None, Difference::None, Some(SignedDuration::from_mins(1)));
    proposal.signals.retain(|signal| verb == Verb::Approve && signal.force == Force::Doubt);
    proposal.calls = vec!["evict 2 pods, each by UID".into(), "patch daemonsets/agent".into()];
    proposal
}

pub fn risks() -> Vec<Finding> {
    vec![
        Finding::confirm(Code::ForeignOwner, "Argo CD manages it, and may undo the gate"),
        Finding::note(Code::BudgetTight, "PDB agent-budget allows 1 now, so some will wait"),
    ]
}
