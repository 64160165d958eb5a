//! The docs against the code: commands, flags, findings, examples and links.

#![cfg(test)]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const REFERENCE: &str = include_str!("../docs/reference.md");
/// The reference's word for `rollgate` with no command.
const CONSOLE: &str = "console";
const WRITES: [&str; 8] = ["start", "approve", "replace", "hold", "abort", "release", "drain", "uncordon"];

type Words = BTreeSet<String>;

#[test]
fn the_reference_has_exactly_the_commands() {
    let command = |row: &Vec<&str>| {
        let word = row[0].trim_matches('`').strip_prefix("rollgate ")?.split(' ').next()?;
        Some(if word.starts_with('[') { CONSOLE } else { word }.to_owned())
    };
    assert_same("commands", &rows("Commands").iter().filter_map(command).collect(), &commands());
}

#[test]
fn the_reference_has_exactly_each_commands_flags() {
    let mut documented: BTreeMap<String, Words> = BTreeMap::new();
    for row in rows("Flags") {
        let takers = row[1].split(", ").flat_map(|word| match word {
            "all" => commands(),
            "writes" => WRITES.map(String::from).into(),
            one => [one.to_owned()].into(),
        });
        takers.for_each(|command| documented.entry(command).or_default().extend(flags_in(row[0])));
    }
    assert_same("commands that take flags", &documented.keys().cloned().collect(), &commands());
    for (command, flags) in documented {
        assert_same(&format!("flags of {command}"), &flags, &flags_of(&command));
    }
}

#[test]
fn the_reference_has_exactly_the_finding_codes() {
    let (_, rest) = include_str!("../src/rollout/finding.rs").split_once("pub enum Code {").unwrap();
    let lines = rest.lines().map(str::trim).take_while(|line| *line != "}");
    let variants = lines.filter(|line| !line.starts_with("//")).filter_map(|line| line.strip_suffix(','));
    assert_same("finding codes", &severities().into_keys().collect(), &variants.map(kebab_case).collect());
}

/// A severity that is chosen at run time escapes this.
#[test]
fn the_reference_has_each_severity_that_the_source_spells_out() {
    let (documented, mut seen) = (severities(), 0);
    for file in files(&root().join("src"), "rs") {
        let source: String = fs::read_to_string(&file).unwrap().split_whitespace().collect();
        for severity in ["block", "confirm", "note"] {
            for rest in source.split(&format!("Finding::{severity}(Code::")).skip(1) {
                let code = kebab_case(rest.split(',').next().unwrap());
                let listed = documented.get(&code).is_some_and(|listed| listed.contains(severity));
                assert!(listed, "{} raises {code} as a {severity}", file.display());
                seen += 1;
            }
        }
    }
    assert!(seen > documented.len() / 2, "only {seen} findings were recognised in the source");
}

#[test]
fn completion_offers_exactly_the_codes_that_can_be_accepted() {
    let offered = printed(&["--", "rollgate", "drain", "--accept", ""], &[("ROLLGATE_COMPLETE", "fish")]);
    let confirms = severities().into_iter().filter(|(_, severities)| severities.contains("confirm"));
    let confirms = confirms.map(|(code, _)| code).collect();
    assert_same("codes to accept", &confirms, &offered.lines().map(String::from).collect());
}

#[test]
fn the_man_page_has_every_flag_exit_code_and_variable() {
    let page = printed(&["man"], &[]).replace("\\-", "-").replace("\\fB", "").replace("\\fR", "");
    let section = |title: &str| {
        let mut sections = page.split("\n.SH ").map(|section| section.trim_start_matches('"'));
        sections.find(|section| section.starts_with(title)).unwrap_or_else(|| panic!("there is no {title}"))
    };
    let options: Words =
        page.replace("\\fI", "").split(['\n', ' ', ',', '[', '.', '=']).map(String::from).collect();
    let flags: Words = commands().iter().flat_map(|command| flags_of(command)).collect();
    assert_eq!(&flags - &options, Words::new());
    assert!(section("ROLLGATE START").contains("--yes\nDo not ask\n."), "a switch lists no values");
    let (_, codes) = REFERENCE.split_once("## Exit codes").unwrap();
    for row in codes.lines().skip(4).take_while(|line| !line.is_empty()) {
        let entry = row.trim_matches(['|', ' ']).replace(" | ", "\n").replace('`', "");
        assert!(section("EXIT STATUS").contains(&entry), "the man page lacks {entry:?}");
    }
    let rows = [rows("Environment"), rows("Commands that rollgate runs")].concat();
    let variables = rows.iter().flat_map(|row| row[0].split(", ")).map(|name| name.trim_matches('`'));
    for variable in variables.filter(|name| !name.starts_with('-')) {
        assert!(section("ENVIRONMENT").contains(variable), "the man page lacks {variable}");
    }
    assert!(section("FILES").contains("journal.jsonl"));
}

#[test]
fn every_commands_help_has_an_example_of_it() {
    for command in commands().iter().filter(|command| *command != CONSOLE) {
        let help = help(command);
        let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("rollgate {command}")), "{command} has no example");
    }
}

#[test]
fn examples_use_flags_and_codes_that_exist() {
    let flags: BTreeMap<_, _> = commands().iter().map(|name| (name.clone(), flags_of(name))).collect();
    let codes = severities();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let examples = lines(&text).filter(|(is_code, line)| *is_code && line.starts_with("rollgate "));
        for (_, example) in examples {
            let words = shlex::split(example).unwrap();
            let known = flags.get(&words[1]).unwrap_or(&flags[CONSOLE]);
            let unknown = words
                .iter()
                .take_while(|word| !["--", "|"].contains(&word.as_str()))
                .find(|word| word.starts_with('-') && !known.contains(*word));
            assert_eq!(unknown, None, "in {}: {example}", page.display());
        }
        for rest in text.split("--accept ").skip(1).filter(|rest| !rest.starts_with("CODE")) {
            let code = rest.split(|c: char| c != '-' && !c.is_alphabetic()).next().unwrap();
            let can_be_accepted = codes.get(code).is_some_and(|listed| listed.contains("confirm"));
            assert!(can_be_accepted, "{} has --accept {code}", page.display());
        }
    }
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose = lines(&text).filter(|(is_code, _)| !is_code);
        let links =
            prose.flat_map(|(_, line)| line.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).contains(anchor) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_leads_to_every_page() {
    for page in files(&root().join("docs"), "md") {
        let link = format!("]({})", page.strip_prefix(root()).unwrap().display());
        assert!(include_str!("../README.md").contains(&link), "the README lacks {}", page.display());
    }
}

#[test]
fn the_operator_role_holds_the_viewers_rules() {
    let rules = |role| serde_saphyr::from_str::<serde_json::Value>(role).unwrap()["rules"].take();
    let viewer = rules(include_str!("../docs/rbac/viewer.yaml"));
    let operator = rules(include_str!("../docs/rbac/operator.yaml"));
    assert!(operator.as_array().unwrap().starts_with(viewer.as_array().unwrap()));
}

fn assert_same(what: &str, documented: &Words, real: &Words) {
    let [missing, extra] = [real - documented, documented - real];
    assert!(documented == real, "{what}: docs/reference.md lacks {missing:?}, and should not have {extra:?}");
}

fn printed(words: &[&str], environment: &[(&str, &str)]) -> String {
    let mut rollgate = Command::new(env!("CARGO_BIN_EXE_rollgate"));
    let output = rollgate.args(words).envs(environment.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{words:?} failed");
    String::from_utf8(output.stdout).unwrap()
}

fn help(command: &str) -> String {
    let words: Vec<_> = [command, "--help"].into_iter().filter(|word| *word != CONSOLE).collect();
    printed(&words, &[("NO_COLOR", "1")])
}

fn commands() -> Words {
    let help = help(CONSOLE);
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).chain([CONSOLE]).map(String::from).collect()
}

/// A flag's description is indented further than the flag, or follows it after two spaces.
fn flags_of(command: &str) -> Words {
    let help = help(command);
    let heads = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    heads.filter_map(|line| line.trim().split("  ").next()).flat_map(flags_in).collect()
}

fn flags_in(text: &str) -> impl Iterator<Item = String> {
    text.split([' ', ',', '`', '[']).filter(|word| word.starts_with('-')).map(String::from)
}

fn severities() -> BTreeMap<String, &'static str> {
    rows("Findings").iter().map(|row| (row[0].trim_matches('`').to_owned(), row[1])).collect()
}

/// The cells of each table row that begins with code, in one chapter of the reference.
fn rows(chapter: &str) -> Vec<Vec<&'static str>> {
    let lines = REFERENCE.lines().skip_while(|line| line.strip_prefix("## ") != Some(chapter)).skip(1);
    let rows = lines.take_while(|line| !line.starts_with("## ")).filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(str::trim).collect()).collect()
}

fn kebab_case(name: &str) -> String {
    let letters =
        name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain(c.to_lowercase()));
    letters.skip(1).collect()
}

/// Each line, and whether it is in a code block.
fn lines(markdown: &str) -> impl Iterator<Item = (bool, &str)> {
    markdown.lines().scan(false, |is_code, line| {
        *is_code ^= line.trim_start().starts_with("```");
        Some((*is_code, line))
    })
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> Words {
    let text = fs::read_to_string(page).unwrap();
    let headings = lines(&text).filter(|(is_code, line)| !is_code && line.starts_with('#'));
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    headings.map(|(_, heading)| anchor(heading)).collect()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    [files(&root().join("docs"), "md"), vec![root().join("README.md")]].concat()
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}
