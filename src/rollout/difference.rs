//! How two templates differ, as lines of YAML.

use serde_json::Value;

use super::revision::tidy;
use crate::model::text::printable;

/// Lists whose order means nothing, although changing it restarts every pod.
const UNORDERED: [&str; 10] = [
    "tolerations",
    "volumes",
    "nodeSelectorTerms",
    "matchExpressions",
    "matchFields",
    "values",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "preferredDuringSchedulingIgnoredDuringExecution",
    "topologySpreadConstraints",
    "imagePullSecrets",
];

fn sort_unordered(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, inner)| {
            sort_unordered(inner);
            if let (true, Value::Array(items)) = (UNORDERED.contains(&key.as_str()), inner) {
                items.sort_by_cached_key(Value::to_string);
            }
        }),
        Value::Array(items) => items.iter_mut().for_each(sort_unordered),
        _ => {}
    }
}

/// How two templates differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    None,
    /// No real change: only lists whose order means nothing were reordered.
    OrderOnly,
    Lines(Vec<Line>),
}

/// A line of a YAML diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    Same(String),
    Removed(String),
    Added(String),
    /// Where the lines that follow are: "spec › containers › main".
    Place(String),
}

impl Difference {
    pub fn between(old: &Value, new: &Value) -> Self {
        let (mut old, mut new) = (tidy(old), tidy(new));
        if old == new {
            return Self::None;
        }
        sort_unordered(&mut old);
        sort_unordered(&mut new);
        if old == new {
            return Self::OrderOnly;
        }
        let yaml =
            |template: &Value| serde_saphyr::to_string(template).unwrap_or_else(|_| format!("{template:#}"));
        let (old, new) = (yaml(&old), yaml(&new));
        let diff = similar::TextDiff::from_lines(&old, &new);
        let mut lines = Vec::new();
        let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
        let place_of = |change: &similar::Change<&str>| match (change.old_index(), change.new_index()) {
            (Some(at), None) => Some(place(&old, at)),
            (None, Some(at)) => Some(place(&new, at)),
            _ => None,
        };
        for group in diff.grouped_ops(2) {
            let changes = || group.iter().flat_map(|operation| diff.iter_changes(operation));
            let mut heading = changes().find_map(|change| place_of(&change)).unwrap_or_default();
            lines.push(Line::Place(heading.clone()));
            for change in changes() {
                if let Some(place) = place_of(&change).filter(|place| !place.starts_with(&heading)) {
                    heading = place;
                    lines.push(Line::Place(heading.clone()));
                }
                let text = printable(change.value().trim_end()).into_owned();
                lines.push(match change.tag() {
                    similar::ChangeTag::Equal => Line::Same(text),
                    similar::ChangeTag::Delete => Line::Removed(text),
                    similar::ChangeTag::Insert => Line::Added(text),
                });
            }
        }
        Self::Lines(lines)
    }
}

/// The keys above a line, and the name of each list item that it is in. At the top, its own key.
fn place(yaml: &[&str], mut at: usize) -> String {
    let content = |at: usize| yaml[at].trim_start_matches([' ', '-']);
    let column = |at: usize| yaml[at].len() - content(at).len();
    let begins_item = |at: usize| yaml[at].trim_start().starts_with("- ");
    let mut path = Vec::new();
    while let Some(parent) = (0..at).rfind(|above| column(*above) < column(at) && !content(*above).is_empty())
    {
        if let Some(first) = (parent + 1..=at).rfind(|it| column(*it) == column(at) && begins_item(*it)) {
            let is_within =
                |it: &usize| column(*it) > column(at) || column(*it) == column(at) && !begins_item(*it);
            let item = [first].into_iter().chain((first + 1..yaml.len()).take_while(is_within));
            path.extend(
                item.filter(|it| column(*it) == column(at)).find_map(|it| content(it).strip_prefix("name: ")),
            );
        }
        path.extend(content(parent).split_once(':').map(|(key, _)| key));
        at = parent;
    }
    if path.is_empty() {
        path.extend(content(at).split(':').next());
    }
    path.reverse();
    printable(&path.join(" › ")).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reordered_tolerations_are_no_change_but_reordered_variables_are() {
        let with =
            |list: &str, names: [&str; 2]| json!({"spec": {list: names.map(|name| json!({"name": name}))}});
        let swap = |list| Difference::between(&with(list, ["a", "b"]), &with(list, ["b", "a"]));
        assert_eq!(swap("tolerations"), Difference::OrderOnly);
        assert!(matches!(swap("env"), Difference::Lines(_)));
    }

    #[test]
    fn each_change_says_where_it_is() {
        let with = |tag: &str| {
            let main =
                json!({"env": [{"name": "A", "value": "1"}, {"name": "MODE", "value": tag}], "name": "main"});
            json!({"spec": {"containers": [main, {"args": ["-v"], "image": tag, "name": "proxy"}]}})
        };
        let Difference::Lines(lines) = Difference::between(&with("a"), &with("b")) else {
            panic!("no lines")
        };
        let places: Vec<_> = lines.into_iter().filter(|line| matches!(line, Line::Place(_))).collect();
        let expected = ["spec › containers › main › env › MODE", "spec › containers › proxy"];
        assert_eq!(places, expected.map(|place| Line::Place(place.into())));
    }

    #[test]
    fn a_change_at_the_top_is_headed_by_its_own_key() {
        let with = |tag: &str| json!({"class": tag, "infrastructureRef": {"name": tag}});
        let Difference::Lines(lines) = Difference::between(&with("a"), &with("b")) else {
            panic!("no lines")
        };
        let places: Vec<_> = lines.into_iter().filter(|line| matches!(line, Line::Place(_))).collect();
        assert_eq!(places, ["class", "infrastructureRef"].map(|place| Line::Place(place.into())));
    }
}
