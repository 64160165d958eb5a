//! The figures of docs/performance.md: `cargo bench --bench figures -- [PART [NODES]]`.
//!
//! It runs the release binary on a real control plane, beside whichever peers are installed. Linux only.

#[path = "../../tests/e2e/harness/mod.rs"]
#[expect(unused_macros, reason = "`lab!` is for tests")]
pub mod harness;

mod churn;
mod consoles;
mod delay;
mod distance;
mod fleet;
mod objects;
mod planning;
mod playbook;
mod preflight;
mod process;
mod programs;
mod rollout;
mod table;
mod terminal;

use anyhow::{Context, Result, bail, ensure};

use fleet::Fleet;

const NODES: usize = 5000;
const USAGE: &str = "usage: cargo bench --bench figures -- [all | consoles | planning | preflight | churn | rollout | distance | playbook] [NODES]";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    ensure!(harness::programs::available(), "there is no control plane to measure on");
    let words: Vec<_> = arguments.iter().map(String::as_str).filter(|word| *word != "--bench").collect();
    let (part, nodes) = match words[..] {
        [] => ("all", NODES),
        [part] => (part, NODES),
        [part, nodes] => (part, nodes.parse().context(USAGE)?),
        _ => bail!(USAGE),
    };
    match part {
        "consoles" => consoles::measure(&Fleet::create(nodes)?),
        "planning" => planning::measure(&Fleet::create(nodes)?),
        "preflight" => preflight::measure(&Fleet::create(nodes)?),
        "churn" => churn::measure(&Fleet::create(nodes)?),
        "rollout" => rollout::measure(),
        "distance" => distance::measure(),
        "playbook" => playbook::measure(&Fleet::create(playbook::NODES)?),
        "all" => {
            distance::measure()?;
            playbook::measure(&Fleet::create(playbook::NODES)?)?;
            rollout::measure()?;
            let fleet = Fleet::create(nodes)?;
            [planning::measure, preflight::measure, consoles::measure, churn::measure]
                .iter()
                .try_for_each(|part| part(&fleet))
        }
        _ => bail!(USAGE),
    }
}
