//! The file of `--patch-file`.

use std::path::Path;

use serde_json::Value;

use super::{Error, parse_yaml, read_text};

/// An object is a merge patch or a whole manifest; an array is a JSON patch.
pub fn read_patch(path: &Path) -> Result<Value, Error> {
    parse(path, &read_text(path)?)
}

fn parse(path: &Path, text: &str) -> Result<Value, Error> {
    let mut documents = parse_yaml::<Value>(path, text)?;
    if documents.len() > 1 {
        let cause = format!("holds {} documents; keep only the one for this workload", documents.len());
        return Err(Error::new(path, cause));
    }
    match documents.pop() {
        Some(Value::Object(fields)) if !fields.is_empty() => Ok(fields.into()),
        Some(Value::Array(operations)) if !operations.is_empty() => {
            let patch = Value::Array(operations);
            match serde_json::from_value::<json_patch::Patch>(patch.clone()) {
                Ok(_) => Ok(patch),
                Err(error) => Err(Error::new(
                    path,
                    format!("a list must be a JSON patch of op, path and value: {error}"),
                )),
            }
        }
        None | Some(Value::Object(_) | Value::Array(_)) => Err(Error::new(path, "the patch is empty")),
        Some(_) => Err(Error::new(path, "not a patch; it should start with a field such as `spec:`")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patch(text: &str) -> Result<Value, String> {
        parse(Path::new("p.yaml"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn yaml_means_what_it_means_to_kubectl() {
        let text = "# why\n---\nbase: &base {a: 1, b: 2}\nmerged:\n  <<: *base\n  b: 3\nmode: 0644\nflag: yes\n\
                    tag: '1.10'\ngone: null\ntwice: 1\ntwice: 2\n---\n# nothing more\n";
        let expected = json!({"base": {"a": 1, "b": 2}, "merged": {"a": 1, "b": 3}, "mode": 420, "flag": true,
            "tag": "1.10", "gone": null, "twice": 2});
        assert_eq!(patch(text).unwrap(), expected);
    }

    #[test]
    fn line_ends_make_no_difference_even_in_a_block() {
        for end in ["\n", "\r\n", "\r"] {
            let text = "a: |\n  one\n  two\nb: c\n".replace('\n', end);
            assert_eq!(patch(&text).unwrap(), json!({"a": "one\ntwo\n", "b": "c"}));
        }
    }

    #[test]
    fn json_may_have_tabs_and_escapes() {
        let text = "{\n\t\"a\":\t[\"\\ud83d\\ude00\\/\", \"yes\", 1e3]\n}";
        assert_eq!(patch(text).unwrap(), serde_json::from_str::<Value>(text).unwrap());
    }

    #[test]
    fn a_list_is_a_json_patch() {
        assert_eq!(patch("- {op: remove, path: /a}").unwrap(), json!([{"op": "remove", "path": "/a"}]));
    }

    #[test]
    fn each_refusal_names_the_file_and_the_cause() {
        let laughs = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, n| {
            format!("{text}a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))
        });
        let cases = [
            ("", "p.yaml: the patch is empty"),
            ("# only this\n---\n", "p.yaml: the patch is empty"),
            ("{}", "p.yaml: the patch is empty"),
            ("a: 1\n---\nb: 2", "p.yaml: holds 2 documents"),
            ("```yaml\na: 1\n```", "line 1, column 1"),
            ("// why\n{\n\"a\": 1}", "line 3"),
            ("a:\u{a0}1\nb: 2", "line 2"),
            ("agent:v2", "p.yaml: not a patch"),
            ("- name: main", "p.yaml: a list must be a JSON patch"),
            ("a: 1\nb: c: d\n", "line 2"),
            (&format!("{}{}", "[".repeat(70), "]".repeat(70)), "nested more than 64 levels"),
            (&"[".repeat(100_000), "recursion limit"),
            (&"- ".repeat(100_000), "nested more than 64 levels"),
            (&laughs, "p.yaml: "),
        ];
        for (text, expected) in cases {
            let error = patch(text).unwrap_err();
            assert!(error.contains(expected), "{error:?} lacks {expected:?}");
        }
    }
}
