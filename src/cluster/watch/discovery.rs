//! Finds the version and plural under which the server serves a kind.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde::de::DeserializeOwned;

use super::Fault;
use crate::{
    cluster::{Call, Status, connection::Connection},
    model::{Resource, wire::DecodeError},
};

/// The group's preferred version comes first, but not every kind of a group is in every version.
pub async fn resolve(
    connection: &Connection,
    wanted: Resource,
    timeout: Duration,
) -> Result<Resource, Fault> {
    let not_served = || Fault::Refused { code: 404, status: Status::default() };
    // The group comes from an object in the cluster, and goes into a URL path.
    if !wanted.group.contains(char::is_alphanumeric) || !is_path_segment(wanted.group) {
        return Err(not_served());
    }
    let group: APIGroup = get(connection, format!("/apis/{}", wanted.group), timeout).await?;
    let others = group.versions.iter().filter(|version| Some(*version) != group.preferred_version.as_ref());
    for version in group.preferred_version.iter().chain(others) {
        let path = format!("/apis/{}/{}", wanted.group, version.version);
        let list: APIResourceList = get(connection, path, timeout).await?;
        // A subresource, such as `machines/status`, has its parent's kind.
        if let Some(found) =
            list.resources.iter().find(|it| it.kind == wanted.kind && is_path_segment(&it.name))
        {
            return Ok(wanted.discovered(&version.version, &found.name));
        }
    }
    Err(not_served())
}

fn is_path_segment(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
}

async fn get<T: DeserializeOwned>(
    connection: &Connection,
    path: String,
    timeout: Duration,
) -> Result<T, Fault> {
    let reply = connection.send(Call::get(path), timeout).await?;
    if !reply.is_success() {
        return Err(Fault::Refused { code: reply.code, status: reply.status() });
    }
    Ok(serde_json::from_slice(&reply.body).map_err(DecodeError::from)?)
}
