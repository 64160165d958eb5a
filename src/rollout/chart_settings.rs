//! What a chart says of the gate's fields. It waits in an annotation while the gate has them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Settings;
use crate::model::DynamicObject;

pub const CHART_ANNOTATION: &str = "rollgate/chart-settings";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChartSettings {
    version: u32,
    /// In the manifest that this annotation came with.
    pub chart: Settings,
    /// In the manifest from before the upgrade.
    pub former: Settings,
}

impl ChartSettings {
    pub fn new(chart: Settings, former: Settings) -> Self {
        Self { version: VERSION, chart, former }
    }

    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok().filter(|settings: &Self| settings.version == VERSION)
    }

    pub fn on(object: &DynamicObject) -> Option<Self> {
        Self::parse(object.meta.annotations.get(CHART_ANNOTATION)?)
    }

    pub fn to_annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// What a plain upgrade would have made of these fields of `ungated`.
    pub fn merged_into(&self, ungated: &Value) -> Settings {
        let merged = |(pointer, chart): (&String, &Value)| {
            let former = self.former.get(pointer).unwrap_or_default();
            (pointer.clone(), merge(ungated.pointer(pointer).unwrap_or_default(), former, chart))
        };
        Settings(self.chart.0.iter().map(merged).collect())
    }
}

/// Helm's three-way merge: what the chart names wins, what it has stopped naming goes, and the rest stays.
fn merge(live: &Value, former: &Value, chart: &Value) -> Value {
    // The fields of one type of strategy are invalid in another.
    let changes_type =
        chart["type"] != live["type"] && !(chart["type"].is_null() && former["type"].is_null());
    match (live, chart) {
        _ if chart.is_null() && former.is_null() => live.clone(),
        (Value::Object(fields), Value::Object(named)) if !changes_type => {
            let keys = fields.keys().chain(named.keys());
            let merged = keys.map(|key| (key.clone(), merge(&live[key], &former[key], &chart[key])));
            Value::Object(merged.filter(|(_, value)| !value.is_null()).collect())
        }
        _ => chart.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_chart_wins_where_it_speaks_and_a_setting_made_by_hand_stays() {
        let rolling = |fields| json!({"type": "RollingUpdate", "rollingUpdate": fields});
        let (live, none) = (rolling(json!({"maxSurge": 5, "maxUnavailable": 2})), Value::Null);
        let (two, three) = (rolling(json!({"maxUnavailable": 2})), rolling(json!({"maxUnavailable": 3})));
        assert_eq!(merge(&live, &two, &three), rolling(json!({"maxSurge": 5, "maxUnavailable": 3})));
        assert_eq!(merge(&live, &none, &none), live);
        assert_eq!(merge(&live, &two, &none), none);
        assert_eq!(merge(&live, &two, &json!({"type": "Recreate"})), json!({"type": "Recreate"}));
    }

    #[test]
    fn format_1_opens_whole() {
        let stored = r#"{"version":1,"chart":{"/spec/paused":null},"former":{"/spec/paused":false}}"#;
        assert_eq!(ChartSettings::parse(stored).unwrap().to_annotation(), stored);
    }
}
