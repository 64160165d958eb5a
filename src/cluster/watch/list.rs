//! Fetches a whole list.

use std::time::Duration;

use tokio::time::timeout;

use super::{Fault, open, read};
use crate::{
    cluster::{call::JSON, connection::Connection, lines::next_chunk},
    model::{
        Name, Object, WatchKey,
        wire::{ListDecoder, Page},
    },
};

const PROTOBUF_OR_JSON: &str = "application/vnd.kubernetes.protobuf, application/json";
const PAGE_SIZE: &str = "1000";

#[derive(Clone, Copy)]
pub enum ListFrom {
    /// As new as the last write.
    Storage,
    /// As new as a watch would be.
    Cache,
}

/// Only the cache finds a node's pods by an index. From storage, the server would read every pod of the cluster.
pub fn needs_index(watch_key: &WatchKey) -> bool {
    watch_key.fields.starts_with("spec.nodeName=")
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

    async fn page(&self, parameters: &[(&str, &str)]) -> Result<Page, Fault> {
        let late = |_| self.connection.timed_out(self.request_timeout);
        let accept = if self.protobuf { PROTOBUF_OR_JSON } else { JSON };
        let opening = open(self.connection, read(self.watch_key, parameters), accept);
        let mut body = timeout(self.request_timeout, opening).await.map_err(late)??.into_body();
        let mut decoder = ListDecoder::new(self.watch_key.resource);
        while let Some(chunk) = timeout(self.request_timeout, next_chunk(&mut body)).await.map_err(late)?? {
            decoder.feed(&chunk)?;
        }
        Ok(decoder.finish()?)
    }
}
