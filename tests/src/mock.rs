//! An HTTP server that keeps what it is sent: an old handler, or a trace collector.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::Request,
    http::HeaderMap,
    response::IntoResponse,
};
use tokio::{net::TcpListener, task::JoinHandle};

#[derive(Clone, Debug)]
pub struct Seen {
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    task: JoinHandle<()>,
}

impl Mock {
    pub async fn start<Reply>(
        answer: impl Fn(Seen) -> Reply + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Reply: Future<Output: IntoResponse> + Send,
    {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let all = seen.clone();
        let mut mock = Self::forgetful(move |one| {
            all.lock().unwrap().push(one.clone());
            answer(one)
        })
        .await;
        mock.seen = seen;
        mock
    }

    /// For a long run. It keeps nothing.
    pub async fn forgetful<Reply>(
        answer: impl Fn(Seen) -> Reply + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Reply: Future<Output: IntoResponse> + Send,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let router = Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
            let seen = Seen {
                target: head.uri.to_string(),
                headers: head.headers,
                body,
            };
            answer(seen).await.into_response()
        });
        Self {
            url,
            seen: Arc::default(),
            task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    pub async fn accepting() -> Self {
        Self::start(|_| async { "thanks" }).await
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}
