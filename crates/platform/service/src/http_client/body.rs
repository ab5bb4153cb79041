//! A request's body: bytes at hand, or chunks that are sent as a stream yields them.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;

pub(crate) type Frames = UnsyncBoxBody<Bytes, Infallible>;

#[derive(Default)]
pub struct Body(pub(crate) Frames);

impl Body {
    /// It goes with chunked encoding, unless the request has a `Content-Length`.
    pub fn streamed(chunks: impl Stream<Item = Bytes> + Send + 'static) -> Self {
        let frames = chunks.map(|chunk| Ok(Frame::data(chunk)));
        Self(StreamBody::new(frames).boxed_unsync())
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self(Full::new(bytes).boxed_unsync())
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}
