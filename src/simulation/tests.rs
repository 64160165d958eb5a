use std::{
    collections::BTreeMap,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Instant,
};

use super::{command::Verb, faults::Fault, schedule::Schedule, workload::Kind};

/// A schedule spends a quarter of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USUAL_SEEDS: Range<u64> = 0..96;
/// Each of these finds a fault that the usual seeds miss.
const ONCE_FAILED: &[u64] = &[
    251, 273, 284, 408, 429, 523, 1092, 2835, 3199, 3757, 5262, 5514, 6014, 6812, 7944, 8037, 8666, 10979,
    15409, 15454, 16592, 40413, 42871, 48915, 62282, 63074, 75735, 79819, 87967, 97155,
];

/// `ROLLGATE_SEEDS` lists seeds and ranges, such as `17` or `0..1000,4711`.
pub fn chosen_seeds() -> Option<Vec<u64>> {
    let number = |text: &str| text.parse::<u64>().expect("ROLLGATE_SEEDS is like 17 or 0..1000,4711");
    let range = |text: &str| match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(text)..number(text) + 1,
    };
    Some(std::env::var("ROLLGATE_SEEDS").ok()?.split(',').flat_map(range).collect())
}

/// The schedule as it ended, and the promise that it broke. A panic in the planner breaks one too.
fn play(seed: u64) -> (Schedule, Option<String>) {
    let mut schedule = Schedule::new(seed);
    let verdict = panic::catch_unwind(AssertUnwindSafe(|| schedule.run()));
    (schedule, verdict.unwrap_or(Err("it panicked".into())).err())
}

#[derive(Default)]
struct Results {
    tally: BTreeMap<String, usize>,
    breaches: BTreeMap<u64, String>,
}

fn play_on_every_core(seeds: &[u64]) -> Results {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Results::default()));
    let work = || {
        while let Some(&seed) = seeds.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (schedule, breach) = play(seed);
            let mut results = results.lock().unwrap();
            schedule.tally().for_each(|(what, count)| *results.tally.entry(what).or_default() += count);
            if let Some(breach) = breach {
                println!("seed {seed} ({:?}): {breach}", Kind::of_seed(seed));
                results.breaches.insert(seed, breach);
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    results.into_inner().unwrap()
}

#[test]
fn the_promises_hold() {
    let seeds = chosen_seeds().unwrap_or_else(|| USUAL_SEEDS.chain(ONCE_FAILED.iter().copied()).collect());
    let (count, began) = (seeds.len(), Instant::now());
    let Results { tally, breaches } = play_on_every_core(&seeds);
    tally.iter().filter(|_| count > 1).for_each(|(what, count)| println!("{count:>9}  {what}"));
    println!("{count} schedules in {:.1?}; {} broke a promise", began.elapsed(), breaches.len());
    if let Some(seed) = breaches.keys().next().or(seeds.first().filter(|_| count == 1)) {
        println!("\n{}", play(*seed).0.transcript());
    }
    if let Some((seed, breach)) = breaches.first_key_value() {
        panic!("{breach}\nTo see it again: ROLLGATE_SEEDS={seed} cargo test --lib the_promises_hold");
    }

    // A run in which nothing happens would keep every promise.
    let has_usual_seeds = seeds.starts_with(&Vec::from_iter(USUAL_SEEDS));
    let verbs = Verb::NAMES.map(|verb| format!("approved {verb}"));
    let faults = Fault::ALL.map(|fault| format!("fault {fault:?}"));
    let work = Kind::ALL.map(|kind| format!("replaced units of {kind:?}"));
    let others = ["remedies accepted", "fault LostReply", "fault ServerError"].map(String::from);
    for what in verbs.iter().chain(&faults).chain(&work).chain(&others).filter(|_| has_usual_seeds) {
        assert!(tally.get(what).is_some_and(|count| *count > 0), "no schedule had this: {what}");
    }
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    for seed in 0..6 {
        assert_eq!(play(seed).0.transcript(), play(seed).0.transcript());
    }
}

#[test]
fn these_stories_are_as_they_were() {
    let stories = [("daemon_set", 6), ("deployment", 7), ("stateful_set", 8), ("machines", 4), ("nodes", 5)];
    for (name, seed) in stories {
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, play(seed).0.transcript());
        });
    }
}
