//! Kubernetes versions, as operators type them and as kubelets report them.

use super::Name;

/// "v1.34.3", from that or "1.34.3".
pub fn parse_version(text: &str) -> Result<Name, String> {
    let bare = text.trim().trim_start_matches('v');
    let release = bare.split(['-', '+']).next().unwrap_or_default();
    let numbers = release.split('.').map(|part| part.parse::<u32>().ok()).collect::<Option<Vec<_>>>();
    if numbers.is_some_and(|numbers| matches!(numbers[..], [1, _, _])) {
        Ok(format!("v{bare}").into())
    } else {
        Err(format!("{text:?} is not a Kubernetes version such as v1.34.3"))
    }
}

/// [major, minor, patch], with zeroes for what is not a number.
pub fn version_numbers(version: &str) -> [u32; 3] {
    let mut parts =
        version.trim_start_matches('v').split(['.', '-', '+']).map(|part| part.parse().unwrap_or(0));
    [(); 3].map(|()| parts.next().unwrap_or(0))
}

/// The 34 of v1.34.3. `None` for what is not a version of Kubernetes 1.
pub fn minor_of(version: &str) -> Option<u32> {
    let [major, minor, _] = version_numbers(version);
    (major == 1).then_some(minor)
}

/// Whether a kubelet is at `wanted`, or at a later patch of that minor. Providers add suffixes, as in
/// v1.34.3-eks-1 and v1.34.3+k3s1; one that is part of `wanted` must match at that patch.
pub fn is_version(kubelet: &str, wanted: &str) -> bool {
    let ([major, minor, patch], [wanted_major, wanted_minor, wanted_patch]) =
        (version_numbers(kubelet), version_numbers(wanted));
    let is_later = (major, minor) == (wanted_major, wanted_minor) && patch > wanted_patch;
    is_later
        || kubelet.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '+']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_suffix_or_a_later_patch_matches_and_another_minor_does_not() {
        assert_eq!(parse_version(" 1.34.3"), Ok("v1.34.3".into()));
        assert!(parse_version("1.34").is_err() && parse_version("v2.34.0").is_err());
        let kubelets = ["v1.34.3-eks-1", "v1.34.30", "v1.34.2", "v1.35.3", "v1.33.9", ""];
        assert_eq!(
            kubelets.map(|kubelet| is_version(kubelet, "v1.34.3")),
            [true, true, false, false, false, false]
        );
        assert!(!is_version("v1.34.3+k3s1", "v1.34.3+k3s2"));
    }
}
