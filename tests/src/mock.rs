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
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let all = seen.clone();
        let router = Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
            let seen = Seen {
                target: head.uri.to_string(),
                headers: head.headers,
                body,
            };
            all.lock().unwrap().push(seen.clone());
            answer(seen).await.into_response()
        });
        Self {
            url,
            seen,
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
