//! Splits a streamed body into lines.

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use kube::client::Body;

use super::RequestError;

/// The body's next bytes, or `None` at its end.
pub async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, RequestError> {
    let frame = body.frame().await.transpose().map_err(|error| RequestError::cut(&error))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

pub struct Lines {
    body: Body,
    chunk: Bytes,
    /// Kept here, so that a call of `next` that is dropped loses nothing.
    line: Vec<u8>,
    longest: usize,
}

impl Lines {
    /// A line is cut after `longest` bytes.
    pub fn new(body: Body, longest: usize) -> Self {
        Self { body, chunk: Bytes::new(), line: Vec::new(), longest }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, RequestError> {
        let line = &mut self.line;
        loop {
            let end = memchr::memchr(b'\n', &self.chunk);
            let kept = end.unwrap_or(self.chunk.len()).min(self.longest - line.len());
            line.extend_from_slice(&self.chunk[..kept]);
            if let Some(end) = end {
                self.chunk.advance(end + 1);
                return Ok(Some(std::mem::take(line)));
            }
            self.chunk.clear();
            match next_chunk(&mut self.body).await? {
                Some(chunk) => self.chunk = chunk,
                None => return Ok(Some(std::mem::take(line)).filter(|line| !line.is_empty())),
            }
        }
    }
}
