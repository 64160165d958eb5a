//! The flags of `helm upgrade` that cannot be passed on.

use crate::kinds::release::HelmArguments;

const REFUSED: [(&[&str], &str); 8] = [
    (
        &["--atomic", "--rollback-on-failure"],
        "its rollback would open the gates; use --abort-on-failure, or `abort`",
    ),
    (&["--force", "--force-replace"], "it replaces each object, which drops rollgate's record"),
    (&["--wait"], "it would wait for pods that the gate holds back; rollgate does the waiting"),
    (&["--recreate-pods"], "it deletes every pod, past the gate; use rollgate's --restart"),
    (
        &["--post-renderer", "--post-renderer-args"],
        "Helm takes one post-renderer, and rollgate's keeps the gates closed",
    ),
    (&["--dry-run"], "give it before the `--`, where it is rollgate's"),
    (
        &["--namespace", "-n", "--kubeconfig", "--kube-"],
        "Helm is told rollgate's own cluster, user and namespace; choose those before the `--`",
    ),
    (&["--output", "-o", "--debug", "--hide-secret", "--help", "-h"], "rollgate reads what Helm prints"),
];

const PIPES: [&str; 3] = ["/dev/fd/", "/dev/stdin", "/proc/self/fd/"];

/// All but `--history-max`, whose pruning could take the revision that an abort needs.
pub(super) fn passed_on(HelmArguments(words): &HelmArguments) -> impl Iterator<Item = &String> {
    const PRUNING: &str = "--history-max";
    let is_its_value = |at: usize| at > 0 && words[at - 1] == PRUNING;
    words
        .iter()
        .enumerate()
        .filter(move |(at, word)| !word.starts_with(PRUNING) && !is_its_value(*at))
        .map(|(_, word)| word)
}

/// The error names the flag, and never a value.
pub fn check_arguments(HelmArguments(words): &HelmArguments) -> Result<(), String> {
    for word in words {
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        let is = |name: &&&str| {
            let takes_more = name.ends_with('-') || !name.starts_with("--");
            flag == **name || takes_more && flag.starts_with(**name)
        };
        let refusal = REFUSED.iter().find_map(|(names, why)| Some((names.iter().find(is)?, why)));
        if let Some((name, why)) =
            refusal.filter(|_| flag == "--dry-run" || !matches!(value, "false" | "hookOnly"))
        {
            let name = if name.ends_with('-') { flag } else { name };
            return Err(format!("leave Helm's {name} out: {why}"));
        }
        let is_pipe = |path: &str| PIPES.iter().any(|pipe| path.starts_with(pipe));
        if ["-", "-f-", "--values=-"].contains(&word.as_str()) || word.split(['=', ',']).any(is_pipe) {
            return Err("Helm reads its values twice, for the plan and for the upgrade; give them as a file, not a pipe".into());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(line: &str) -> Result<(), String> {
        check_arguments(&HelmArguments(line.split(' ').map(String::from).collect()))
    }

    #[test]
    fn a_flag_that_would_defeat_the_gate_is_refused_in_every_spelling() {
        for flag in [
            "--atomic",
            "--dry-run=false",
            "--wait=true",
            "--wait=watcher",
            "--force-replace",
            "-nprod",
            "--kube-token=hunter2",
            "-f -",
            "-f /dev/fd/63",
        ] {
            let refusal = checked(&format!("chart {flag}")).unwrap_err();
            assert!(!refusal.contains("hunter2"), "{refusal}");
        }
        assert_eq!(
            checked("chart --force-conflicts --wait=false --wait-for-jobs --set a=- -f v.yaml"),
            Ok(())
        );
    }
}
