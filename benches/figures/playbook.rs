//! The memory of a playbook's console over many clusters. Each context is a connection of its own to the one fleet.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::harness::reaper;
use crate::process::peak_memory;
use crate::programs::{self, ROLLGATE};
use crate::terminal::Terminal;

pub const NODES: usize = 500;
const CONTEXTS: usize = 20;

pub fn measure(fleet: &Fleet) -> Result<()> {
    let names: Vec<_> = (0..CONTEXTS).map(|number| format!("region-{number}")).collect();
    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(fleet.kubeconfig())?)?;
    let context = kubeconfig["contexts"][0]["context"].take();
    kubeconfig["contexts"] = names.iter().map(|name| json!({"name": name, "context": context})).collect();
    let (config, file) = (reaper::folder().join("regions.json"), reaper::folder().join("playbook.yaml"));
    fs::write(&config, kubeconfig.to_string())?;

    println!("\n| {CONTEXTS} contexts | Peak memory, MiB |\n|---|--:|");
    for (name, tag) in [("no step under way", "v3"), ("a DaemonSet under way in every one", "v2")] {
        let steps = json!([
            {"target": "ds/agent", "namespace": "system", "image": {"main": format!("registry.example/agent:{tag}")}},
            {"target": "deploy/app-000", "namespace": "apps", "image": {"main": "registry.example/app-000:v2"}},
            {"target": "nodes", "version": "v1.34.3"},
        ]);
        let playbook = json!({"version": 1, "name": "regions", "steps": steps, "stages": [{"name": "all", "contexts": names}]});
        fs::write(&file, playbook.to_string())?;
        let mut terminal = Terminal::start(
            ROLLGATE.as_ref(),
            &["-f", &file.to_string_lossy()],
            &programs::environment(&config)?,
        )?;
        terminal.until(|screen| screen.contains("region-19") && screen.contains("● live"))?;
        terminal.rest(Duration::from_secs(20))?;
        println!("| {name} | {:.0} |", peak_memory(terminal.pid()?)?);
    }
    Ok(())
}
