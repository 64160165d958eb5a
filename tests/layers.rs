//! Each module imports only from those before it, and the pure ones reach for no I/O and no clock.

use std::{fs, path::Path};

const LAYERS: [&str; 15] = [
    "model",
    "files",
    "rollout",
    "safety",
    "write",
    "kinds",
    "plan",
    "playbook",
    "cluster",
    "helm",
    "apply",
    "engine",
    "conductor",
    "ui",
    "cli",
];
const PURE: [&str; 7] = ["model", "rollout", "safety", "write", "kinds", "plan", "playbook"];

/// Each source file's path and its code, without its tests.
fn sources(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        return entries.flat_map(|entry| sources(&entry.path())).collect();
    }
    let (name, text) = (path.display().to_string(), fs::read_to_string(path).unwrap_or_default());
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default().to_owned();
    let is_test = path.iter().any(|part| part == "tests" || part == "tests.rs");
    if name.ends_with(".rs") && !is_test { vec![(name, code)] } else { Vec::new() }
}

/// The first name of each path after `crate::`, through one level of braces.
fn imports(code: &str) -> Vec<&str> {
    let first_name =
        |text| str::split(str::trim_start(text), |c: char| !c.is_alphanumeric() && c != '_').next();
    let mut found = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut depth = 0;
        found.extend(first_name(path));
        for (at, c) in path.char_indices().filter(|_| path.starts_with('{')) {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => found.extend(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|name| !name.is_empty());
    found
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    assert_eq!(imports("use crate::{a::{b, c}, d}; crate::e::f()"), ["a", "d", "e"]);
    let allowed = (0..LAYERS.len()).map(|at| &LAYERS[..=at]).chain([&["demo"][..]]);
    for allowed in allowed {
        let files = sources(&Path::new("src").join(allowed[allowed.len() - 1]));
        assert!(!files.is_empty());
        for (file, code) in files {
            let strays: Vec<_> = imports(&code).into_iter().filter(|name| !allowed.contains(name)).collect();
            assert!(strays.is_empty(), "{file} imports {strays:?}");
        }
    }
}

#[test]
fn pure_modules_are_handed_the_time_and_do_no_io() {
    for (file, code) in PURE.iter().flat_map(|module| sources(&Path::new("src").join(module))) {
        for word in ["tokio", "std::fs", "std::process", "std::net", "::now()", "crate::files"] {
            assert!(!code.contains(word), "{file} uses {word}");
        }
    }
}
