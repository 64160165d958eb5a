//! The file of `--analysis`.

use std::path::Path;

use serde::Deserialize;

use super::{Error, read_text, yaml::parse_strict_yaml};
use crate::model::{Analysis, AnalysisDocument};

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

pub fn read_analysis(path: &Path) -> Result<Analysis, Error> {
    parse(path, &read_text(path)?)
}

fn parse(path: &Path, text: &str) -> Result<Analysis, Error> {
    // A later version has keys that this one lacks, and its version makes the clearer error.
    let versions = parse_strict_yaml::<Versioned>(path, text)?.into_iter().filter_map(|it| it.version);
    if let Some(other) = versions.into_iter().find(|version| *version != Analysis::VERSION) {
        let cause =
            format!("this rollgate reads version {}, not {other}; upgrade rollgate", Analysis::VERSION);
        return Err(Error::new(path, cause));
    }
    let mut documents = parse_strict_yaml::<AnalysisDocument>(path, text)?;
    match (documents.pop(), documents.is_empty()) {
        (Some(document), true) => document.try_into().map_err(|cause| Error::new(path, cause)),
        (Some(_), false) => Err(Error::new(path, "it has several documents; put every metric in one")),
        (None, _) => Err(Error::new(path, "it is empty; an analysis has `metrics` or `alerts`")),
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::model::Direction;

    fn read(text: &str) -> Result<Analysis, String> {
        parse(Path::new("health.yaml"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn every_key_is_read_and_survives_the_record() {
        let analysis = read(
            "version: 1\nwarmUp: 0\ninterval: 30s\nalerts: '{a=\"b\"}'\nmetrics:\n\
             - {name: served, query: 'rate(x[1m])', worse: lower, tolerance: 2}\n\
             - name: queue\n  query: |\n    max(depth)\n  min: -0.1\n  max: 1e3\n- name: memory\n",
        )
        .unwrap();
        assert_eq!(
            (analysis.warm_up, analysis.interval),
            (SignedDuration::ZERO, SignedDuration::from_secs(30))
        );
        let [served, queue, memory] = &analysis.metrics[..] else { panic!("{analysis:?}") };
        assert_eq!((served.worse, served.tolerance), (Some(Direction::Lower), Some(2.0)));
        assert_eq!(
            (queue.query.as_deref(), queue.min, queue.max),
            (Some("max(depth)"), Some(-0.1), Some(1e3))
        );
        assert_eq!((served.compares(), queue.compares(), &memory.query), (true, false, &None));
        let stored = serde_json::to_string(&analysis).unwrap();
        assert_eq!(serde_json::from_str::<Analysis>(&stored).unwrap(), analysis);
    }

    #[test]
    fn each_mistake_is_named() {
        let long = format!("metrics: [{{name: a, query: {}}}]", "x".repeat(9000));
        let many = format!("metrics: [{}]", "{name: cpu},".repeat(21));
        let cases = [
            ("alrets: '{}'", "unknown field `alrets`"),
            ("metrics:\n- {name: a, query: x, tolerence: 2}", "unknown field `tolerence`"),
            ("metrics:\n- {name: a, query: x, worse: sideways}", r#""a": worse: "sideways""#),
            ("metrics:\n- {name: a, query: x, tolerance: 0.5}", "tolerance: give a ratio above 1"),
            ("metrics:\n- {name: a, query: x, tolerance: 50%}", r#"tolerance: "50%" is not a number"#),
            ("metrics:\n- name: a\n  query: x\n  max:\n", r#"max: "" is not a number"#),
            ("metrics:\n- {name: a, query: x, min: 2, max: 1}", "min is above max"),
            ("metrics:\n- name: cpu\n  query:\n", "query: it is empty"),
            ("metrics:\n- {name: latency}", "needs a query, or the name of a built-in signal"),
            ("metrics:\n- {name: node, max: 1}", "takes no tolerance"),
            ("metrics: [{name: cpu}, {name: cpu}]", "two have the name"),
            ("metrics: [{name: alerts, query: x}]", "is taken"),
            ("metrics: [{name: cpu}]\nmetrics: []", "duplicate"),
            ("warmUp: soon", "warmUp: \"soon\" is not a duration"),
            ("interval: 500ms", "interval: give whole seconds"),
            ("interval: 0", "interval: give whole seconds"),
            ("alerts: {severity=\"critical\"}", "alerts: give label matchers in braces and quotes"),
            ("alerts:", "alerts: give label matchers"),
            ("version: 2\nnovel: 1", "reads version 1, not 2"),
            ("# nothing yet", "it is empty"),
            ("metrics: []\n---\nmetrics: []", "several documents"),
            (&long, "at most 8 KiB"),
            (&many, "the most is 20"),
        ];
        for (text, expected) in cases {
            let error = read(text).unwrap_err();
            assert!(
                error.starts_with("health.yaml") && error.contains(expected),
                "{error:?} lacks {expected:?}"
            );
        }
    }

    #[test]
    fn the_shipped_examples_are_valid() {
        for example in ["http-service", "node-agent"] {
            let analysis = read_analysis(Path::new(&format!("examples/analyses/{example}.yaml"))).unwrap();
            assert!(analysis.needs_prometheus());
        }
    }
}
