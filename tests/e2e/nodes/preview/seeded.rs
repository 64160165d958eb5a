//! Small, tight clusters from seeds. The scheduler breaks ties at random, so this is a measurement, and not for CI.

use std::{collections::BTreeMap, sync::Mutex, thread};

use fastrand::Rng;

use super::*;

const SIDE_BY_SIDE: u64 = 4;
const CORES: u32 = 8;

fn app(rng: &mut Rng, lab: &Lab, number: usize) -> App {
    let name = format!("app{number}");
    let mut app = App::new(&name, rng.usize(1..=4)).requests("cpu", rng.u32(1..=3));
    let (other, key) = (format!("app{}", rng.usize(0..=number)), [HOST, ZONE][rng.usize(0..2)]);
    app = match rng.u32(0..16) {
        0 => app.requests("example.com/gpu", 1),
        1 => app.requests("ephemeral-storage", "6Gi"),
        2 => app.requests("memory", "100Gi"),
        3 => app.container(json!({"ports": [{"containerPort": 80, "hostPort": 80}]})),
        4 | 5 => app.beside("podAntiAffinity", &other, key),
        6 => app.beside("podAffinity", &other, key),
        7 => app.spread(key, "Ignore"),
        8 => app.spread(key, "Honor"),
        9 => app.with_volume_in(lab, "zone-a"),
        10 => app.pod(json!({"nodeSelector": {ZONE: "zone-b"}})),
        11 => app.container(json!({"image": "app:crash"})),
        _ => app,
    };
    if rng.u32(0..5) == 0 {
        app = app.important(lab);
    }
    let policy = ["IfHealthyBudget", "AlwaysAllow"][rng.usize(0..2)];
    match rng.u32(0..8) {
        0..=2 => app.budget(json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": policy})),
        3 => app.budget(json!({"minAvailable": "50%", "unhealthyPodEvictionPolicy": policy})),
        _ => app,
    }
}

/// The prediction, and what happened.
fn play(seed: u64) -> Option<(Ending, Ending)> {
    let (mut rng, lab) = (Rng::with_seed(seed), Lab::shared(0)?);
    let size = rng.usize(3..=6);
    for index in 0..size {
        let gpus = rng.u32(0..=2).to_string();
        let room = json!({"cpu": CORES.to_string(), "ephemeral-storage": "10Gi", "example.com/gpu": gpus});
        lab.register_node(index, json!({"status": {"capacity": room, "allocatable": room}}));
    }
    lab.await_taints();
    let apps: Vec<_> = (0..rng.usize(2..=5)).map(|number| app(&mut rng, &lab, number)).collect();
    let pods = settle(&lab, &apps);
    let nodes: Vec<_> =
        rng.choose_multiple(0..size, 1 + seed as usize % 2).into_iter().map(|at| lab.node(at)).collect();
    let (prediction, preview) = predicted(&lab, &nodes);
    let ending = drained(&lab, &nodes);
    if prediction != ending {
        let places: Vec<_> = pods.iter().map(|pod| format!("{} on {}", pod.name(), pod.node())).collect();
        println!(
            "seed {seed}: predicted {prediction:?}, and it was {ending:?}\n{apps:?}\n{places:#?}\n{preview}"
        );
    }
    Some((prediction, ending))
}

#[test]
#[ignore = "a measurement; docs/nodes.md has its command"]
fn the_preview_agrees_with_real_drains() {
    let range = std::env::var("ROLLGATE_SEEDS").unwrap_or("0..100".into());
    let [first, end] = range.split("..").map(|it| it.parse().unwrap()).collect::<Vec<u64>>()[..] else {
        panic!("{range}")
    };
    let (seeds, counts) = (Mutex::new(first..end), Mutex::new(BTreeMap::<_, usize>::new()));
    let next = || seeds.lock().unwrap().next();
    let work = || {
        for endings in std::iter::from_fn(next).filter_map(play) {
            *counts.lock().unwrap().entry(endings).or_default() += 1;
        }
    };
    thread::scope(|scope| (0..SIDE_BY_SIDE).for_each(|_| drop(scope.spawn(work))));
    let counts = counts.into_inner().unwrap();
    counts.iter().for_each(|((prediction, ending), count)| {
        println!("predicted {prediction:?}, was {ending:?}: {count}")
    });
    assert!(!counts.is_empty() && !counts.contains_key(&(Ending::Clean, Ending::Hangs)));
}
