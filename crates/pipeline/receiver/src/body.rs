//! Reading a request's body within limits of time and memory.
//!
//! Nothing is known of a sender until its body is whole, so all uploads share one budget. When that
//! runs out, the upload that began first is dropped, or the first large one if those hold most of it.
//! A gateway's body is small and comes at once, so uploads that stall cannot keep it out.

use std::{collections::BTreeMap, time::Duration};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, request::Parts};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

use crate::answer::Answer;

const MAX_BYTES: usize = 1 << 20;
const DEADLINE: Duration = Duration::from_secs(10);
const DISCARD_DEADLINE: Duration = Duration::from_millis(500);
const LARGE_BYTES: usize = 64 << 10;
const BUDGET_BYTES: usize = 6 << 20;
/// What a request holds besides its headers and its body: its tasks, and what is read from it.
const OVERHEAD_BYTES: usize = 10 << 10;

#[derive(Default)]
pub(crate) struct Uploads(Mutex<Buffers>);

#[derive(Default)]
struct Buffers {
    /// By the order in which they began.
    open: BTreeMap<u64, Buffer>,
    begun: u64,
    used_bytes: usize,
}

struct Buffer {
    bytes: Vec<u8>,
    overhead_bytes: usize,
    /// Dropping it tells the upload.
    _keeper: oneshot::Sender<()>,
}

/// Frees its buffer when dropped.
struct Upload<'a> {
    uploads: &'a Uploads,
    number: u64,
}

impl Uploads {
    pub async fn read(&self, head: Parts, mut body: Body) -> Result<(Parts, Bytes), Answer> {
        let (keeper, dropped) = oneshot::channel();
        let number = self.0.lock().open(keeper, overhead_bytes(&head));
        let upload = Upload {
            uploads: self,
            number,
        };
        let collected = tokio::select! {
            biased;
            _ = dropped => Err(Answer::Overloaded),
            collected = timeout(DEADLINE, upload.collect(&mut body)) => collected.unwrap_or(Err(Answer::TooSlow)),
        };
        let read = collected.map(|bytes| (head, bytes));
        if matches!(read, Err(Answer::TooLarge | Answer::Overloaded)) {
            discard(body).await;
        }
        read
    }
}

/// The headers keep the buffer that they came in, which may be twice their size.
pub(crate) fn overhead_bytes(head: &Parts) -> usize {
    let size = |(name, value): (&HeaderName, &HeaderValue)| name.as_str().len() + value.len();
    let target = head
        .uri
        .path_and_query()
        .map_or(0, |target| target.as_str().len());
    OVERHEAD_BYTES + 2 * (target + head.headers.iter().map(size).sum::<usize>())
}

impl Upload<'_> {
    async fn collect(self, body: &mut Body) -> Result<Bytes, Answer> {
        if body.size_hint().lower() > MAX_BYTES as u64 {
            return Err(Answer::TooLarge);
        }
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Answer::Truncated)?;
            let chunk = frame.into_data().unwrap_or_default();
            self.uploads.0.lock().append(self.number, &chunk)?;
        }
        let mut bytes = self
            .uploads
            .0
            .lock()
            .close(self.number)
            .ok_or(Answer::Overloaded)?;
        bytes.shrink_to_fit();
        Ok(bytes.into())
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.uploads.0.lock().close(self.number);
    }
}

impl Buffers {
    fn open(&mut self, keeper: oneshot::Sender<()>, overhead_bytes: usize) -> u64 {
        self.begun += 1;
        let buffer = Buffer {
            bytes: Vec::new(),
            overhead_bytes,
            _keeper: keeper,
        };
        self.open.insert(self.begun, buffer);
        self.spend(overhead_bytes);
        self.begun
    }

    fn append(&mut self, number: u64, chunk: &[u8]) -> Result<(), Answer> {
        let bytes = &mut self.open.get_mut(&number).ok_or(Answer::Overloaded)?.bytes;
        if bytes.len() + chunk.len() > MAX_BYTES {
            return Err(Answer::TooLarge);
        }
        let before = bytes.capacity();
        bytes.extend_from_slice(chunk);
        let grown = bytes.capacity() - before;
        self.spend(grown);
        Ok(())
    }

    fn spend(&mut self, bytes: usize) {
        self.used_bytes += bytes;
        while self.used_bytes > BUDGET_BYTES
            && let Some(number) = self.first_to_go()
        {
            self.close(number);
        }
    }

    fn first_to_go(&self) -> Option<u64> {
        let large = || {
            self.open
                .iter()
                .filter(|(_, buffer)| buffer.bytes.len() > LARGE_BYTES)
        };
        let large_bytes: usize = large().map(|(_, buffer)| buffer.bytes.capacity()).sum();
        let first = if large_bytes > BUDGET_BYTES / 2 {
            large().next()
        } else {
            self.open.first_key_value()
        };
        first.map(|(number, _)| *number)
    }

    fn close(&mut self, number: u64) -> Option<Vec<u8>> {
        let buffer = self.open.remove(&number)?;
        self.used_bytes -= buffer.overhead_bytes + buffer.bytes.capacity();
        Some(buffer.bytes)
    }
}

/// Reads on for a moment, because closing on a client that is still writing resets the connection
/// before it can read the answer.
async fn discard(mut body: Body) {
    let rest = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = timeout(DISCARD_DEADLINE, rest).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_over_the_limit_is_refused_and_neither_keeps_its_memory() {
        let uploads = Uploads::default();
        let read = |bytes| {
            uploads.read(
                http::Request::new(()).into_parts().0,
                Body::from(vec![b'x'; bytes]),
            )
        };
        assert!(read(MAX_BYTES).await.is_ok());
        assert!(matches!(read(MAX_BYTES + 1).await, Err(Answer::TooLarge)));
        assert_eq!(uploads.0.lock().used_bytes, 0);
    }

    #[test]
    fn the_oldest_large_uploads_make_room_and_a_small_one_stays() {
        let mut buffers = Buffers::default();
        buffers.open(oneshot::channel().0, OVERHEAD_BYTES);
        for _ in 0..20 {
            let number = buffers.open(oneshot::channel().0, OVERHEAD_BYTES);
            assert!(buffers.append(number, &vec![0; MAX_BYTES]).is_ok());
            assert!(buffers.used_bytes <= BUDGET_BYTES);
        }
        assert!(buffers.open.keys().copied().eq([1, 17, 18, 19, 20, 21]));
    }
}
