//! Fetches a whole list.

use std::time::Duration;

use tokio::time::timeout;

use super::{Fault, open, read};
use crate::{
    cluster::{
        Call,
        call::{JSON, ReplySize},
        connection::Connection,
        lines::next_chunk,
    },
    model::{
        Name, Object, Resource, WatchKey,
        wire::{ListDecoder, Page},
    },
};

const PROTOBUF_OR_JSON: &str = "application/vnd.kubernetes.protobuf, application/json";
/// Each page is a round trip, and waits for the one before. This many pods are some 30 MB for the server to hold.
const PAGE_SIZE: &str = "5000";

#[derive(Clone, Copy)]
pub enum ListFrom {
    /// As new as the last write.
    Storage,
    /// As new as a watch would be.
    Cache,
}

/// Which first lists may come from the server's cache.
#[derive(Clone, Copy, PartialEq)]
pub enum Cached {
    Nothing,
    Only(Resource),
    Everything,
}

impl Cached {
    pub fn first_list(self, watch_key: &WatchKey) -> ListFrom {
        // Only the cache finds a node's pods by an index. From storage, the server would read every pod of the cluster.
        let needs_index = watch_key.fields.starts_with("spec.nodeName=");
        let is_allowed = [Self::Everything, Self::Only(watch_key.resource)].contains(&self);
        if needs_index || is_allowed { ListFrom::Cache } else { ListFrom::Storage }
    }
}

pub struct ListRequest<'a> {
    pub connection: &'a Connection,
    pub watch_key: &'a WatchKey,
    pub from: ListFrom,
    pub protobuf: bool,
    /// For each wait, so that a long list on a slow line still arrives.
    pub request_timeout: Duration,
}

impl ListRequest<'_> {
    /// The objects, and the resource version to watch from.
    pub async fn fetch(self) -> Result<(Vec<Object>, Name), Fault> {
        let mut page = match self.from {
            ListFrom::Storage => self.page(&[("limit", PAGE_SIZE)]).await?,
            ListFrom::Cache => self.page(&[("resourceVersion", "0")]).await?,
        };
        while !page.meta.next.is_empty() {
            let Page { objects, meta } =
                self.page(&[("limit", PAGE_SIZE), ("continue", &page.meta.next)]).await?;
            page.objects.extend(objects);
            page.meta = meta;
        }
        Ok((page.objects, page.meta.resource_version.into()))
    }

    fn reply_size(&self) -> ReplySize {
        let is_bulky = [Resource::NODES, Resource::PODS].contains(&self.watch_key.resource);
        if is_bulky && self.watch_key.namespace.is_empty() { ReplySize::Large } else { ReplySize::Usual }
    }

    async fn page(&self, parameters: &[(&str, &str)]) -> Result<Page, Fault> {
        let late = |_| self.connection.timed_out(self.request_timeout);
        let accept = if self.protobuf { PROTOBUF_OR_JSON } else { JSON };
        let call = Call { reply_size: self.reply_size(), ..read(self.watch_key, parameters) };
        let opening = open(self.connection, call, accept);
        let mut body = timeout(self.request_timeout, opening).await.map_err(late)??.into_body();
        let mut decoder = ListDecoder::new(self.watch_key.resource);
        while let Some(chunk) = timeout(self.request_timeout, next_chunk(&mut body)).await.map_err(late)?? {
            decoder.feed(&chunk)?;
        }
        Ok(decoder.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_resource_is_listed_from_the_cache() {
        let is_cached = |resource| {
            matches!(Cached::Only(Resource::NODES).first_list(&WatchKey::all(resource)), ListFrom::Cache)
        };
        assert_eq!([Resource::NODES, Resource::PODS].map(is_cached), [true, false]);
    }
}
