//! A target as the operator types it.

use super::profiles;
use crate::{
    model::text,
    rollout::{Addressing, Profile, Target},
};

/// Reads `KIND/NAME` in any of kubectl's spellings, or `nodes`.
pub fn parse_target(text: &str, namespace: &str, selector: Option<&str>) -> Result<Target, String> {
    let (spelling, name) = text.split_once('/').unwrap_or((text, ""));
    // `daemonsets.apps` and `daemonsets.v1.apps` name the group as well.
    let bare = spelling.split('.').next().unwrap_or_default().to_lowercase();
    let Some(profile) = profiles().find(|profile| profile.aliases.contains(&bare.as_str())) else {
        let known = profiles().map(Profile::short_name).collect::<Vec<_>>().join(", ");
        let spelling = text::printable(spelling);
        return Err(format!(
            "{spelling:?} is not a command or a kind; a target is KIND/NAME, and the kinds are {known}"
        ));
    };
    let short = profile.short_name();
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    match (profile.addressing, name, selector) {
        (Addressing::Selector, "", selector) => {
            Ok(Target::new(profile, "", selector.unwrap_or_default().trim()))
        }
        (Addressing::Selector, name, _) => {
            Err(format!("a pool is chosen by label: {short} -l kubernetes.io/hostname={name}"))
        }
        (Addressing::Name, _, Some(_)) => {
            Err(format!("-l chooses nodes; name a {} as {short}/NAME", profile.name))
        }
        (Addressing::Name, name, None) if !name.is_empty() && name.chars().all(is_name) => {
            Ok(Target::new(profile, namespace, name))
        }
        (Addressing::Name, _, None) => Err(format!("name the {}, as in {short}/NAME", profile.name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectls_spellings_name_the_same_target() {
        for text in ["ds/agent", "daemonset/agent", "DaemonSets/agent", "daemonsets.v1.apps/agent"] {
            assert_eq!(parse_target(text, "ops", None).unwrap().arguments(), "ds/agent -n ops");
        }
        assert_eq!(parse_target("no", "ops", Some("a in (b)")).unwrap().arguments(), "nodes -l 'a in (b)'");
    }

    #[test]
    fn a_bad_target_says_what_a_good_one_looks_like() {
        let error = |text, selector| parse_target(text, "ops", selector).unwrap_err();
        assert!(error("pods/a", None).contains("ds, deploy, sts, lws, md, nodes"));
        assert!(error("ds", None).contains("ds/NAME") && error("ds/a/../b", None).contains("ds/NAME"));
        assert!(error("ds/a", Some("x=y")).contains("-l chooses nodes"));
    }
}
