//! What it costs to walk an upgrade of every node on paper.

use std::path::Path;

use anyhow::Result;

use crate::fleet::Fleet;
use crate::process::run_to_end;
use crate::programs::ROLLGATE;
use crate::table::median;

const ROUNDS: usize = 3;

pub fn measure(fleet: &Fleet) -> Result<()> {
    println!("\n| Preflight | Seconds | Peak memory, MiB |\n|---|--:|--:|");
    for width in ["1", "10%"] {
        let arguments =
            ["preflight", "--version", "v1.35.0", "--width", width, "--accept", "empty-dir", "-o", "json"];
        let run = |_| run_to_end(Path::new(ROLLGATE), &arguments, fleet);
        let (seconds, memory): (Vec<_>, Vec<_>) = (0..ROUNDS).map(run).collect::<Result<_>>()?;
        println!("| `--width {width}` | {:.1} | {:.0} |", median(&seconds), median(&memory));
    }
    Ok(())
}
