//! Pods whose owners would not want them evicted unasked. The eviction API heeds none of this.

use super::DrainSnapshot;
use crate::model::{DynamicObject, Pod, text::printable};

const DEFAULT_BACKOFF_LIMIT: usize = 6;

impl DrainSnapshot<'_> {
    /// What the pod has, or is, that asks for it to be left running. `siblings` of the same owner are evicted
    /// before it.
    pub fn objection(&self, pod: &Pod, siblings: usize) -> Option<String> {
        let by_annotation = Pod::KEEP_OFF.iter().find_map(|(key, harmless)| {
            let value = pod.meta.annotations.get(key).filter(|value| value != harmless)?;
            Some(format!("has the annotation {key}: {}", printable(value)))
        });
        by_annotation.or_else(|| {
            let owner = pod.meta.controller.as_ref().filter(|owner| owner.kind == "Job")?;
            let job = self.jobs.as_ref().ok()?.get(pod.meta.namespace(), &owner.name)?;
            (!would_retry(job, pod, siblings)).then(|| {
                format!("belongs to Job {}, which would have no retry left and fail for good", owner.name)
            })
        })
    }
}

/// An evicted pod counts as failed, unless the Job's policy for the condition `DisruptionTarget` says otherwise.
fn would_retry(job: &DynamicObject, pod: &Pod, siblings: usize) -> bool {
    let is_about_evictions = |rule: &&serde_json::Value| {
        let mut conditions = rule["onPodConditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == "DisruptionTarget" && condition["status"] != "False")
    };
    let rule = job.list("/spec/podFailurePolicy/rules").iter().find(is_about_evictions);
    let index_failures = pod.meta.annotations.get(Pod::INDEX_FAILURES).and_then(|count| count.parse().ok());
    match rule.and_then(|rule| rule["action"].as_str()) {
        Some("Ignore") => true,
        Some("FailJob" | "FailIndex") => false,
        _ => {
            job.status_count("failed").saturating_add(siblings)
                < job.count("/spec/backoffLimit").unwrap_or(DEFAULT_BACKOFF_LIMIT)
                && job
                    .count("/spec/backoffLimitPerIndex")
                    .is_none_or(|limit| index_failures.unwrap_or(0) < limit)
        }
    }
}
