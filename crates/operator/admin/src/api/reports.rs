//! The reports. They take turns, and each is written out as its reader takes it.

use std::{
    convert::Infallible,
    io::{self, BufWriter, Write},
    time::Duration,
};

use axum::{
    body::Body,
    extract::{Query, State},
    http::header,
    response::{IntoResponse, Response},
};
use chrono::Utc;
use futures_util::stream;
use serde::{Deserialize, Serialize};
use shiponce_domain::Time;
use shiponce_operations::{
    OperationError,
    reports::{
        Period,
        duplicates::{self, DuplicatesReport},
        money::{self, MoneyReport},
        shadow::{self, ShadowReport},
    },
};
use shiponce_postgres::DatabaseError;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, mpsc},
    time::{Instant, timeout, timeout_at},
};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::error::Result;
use crate::{
    access::{Allow, Caller, READERS},
    state::AppState,
};

const TURN_DEADLINE: Duration = Duration::from_secs(60);
const SENDING_DEADLINE: Duration = Duration::from_secs(120);
const CHUNK_BYTES: usize = 64 << 10;

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(report_duplicates).allow(READERS))
        .routes(routes!(report_money).allow(READERS))
        .routes(routes!(report_shadow).allow(READERS))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Month {
    /// YYYY-MM; by default this one.
    month: Option<String>,
    tenant: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Since {
    /// By default a week ago.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Time>,
    tenant: Option<String>,
}

/// A month's duplicates.
#[utoipa::path(get, path = "/reports/duplicates", params(Month), responses((status = 200, body = DuplicatesReport)))]
async fn report_duplicates(
    app: State<AppState>,
    caller: Caller,
    Query(query): Query<Month>,
) -> Result<Response> {
    let turn = take_turn(&app).await?;
    let tenant = caller.rights.narrow(query.tenant);
    let report = duplicates::report(&caller.database, tenant, query.month.as_deref()).await?;
    Ok(streamed(report, turn))
}

/// A month's captures, refunds and chargebacks, by gateway and currency.
#[utoipa::path(get, path = "/reports/money", params(Month), responses((status = 200, body = MoneyReport)))]
async fn report_money(
    app: State<AppState>,
    caller: Caller,
    Query(query): Query<Month>,
) -> Result<Response> {
    let turn = take_turn(&app).await?;
    let tenant = caller.rights.narrow(query.tenant);
    let report = money::report(&caller.database, tenant, query.month.as_deref()).await?;
    Ok(streamed(report, turn))
}

/// The shadow report, without the signature failures that only receivers count.
#[utoipa::path(get, path = "/reports/shadow", params(Since), responses((status = 200, body = ShadowReport)))]
async fn report_shadow(
    app: State<AppState>,
    caller: Caller,
    Query(Since { since, tenant }): Query<Since>,
) -> Result<Response> {
    let turn = take_turn(&app).await?;
    let period = Period::ending(Utc::now(), since, caller.rights.narrow(tenant));
    let report = shadow::report(&caller.database, period, None).await?;
    Ok(streamed(report, turn))
}

async fn take_turn(app: &AppState) -> Result<OwnedSemaphorePermit> {
    let Ok(Ok(turn)) = timeout(TURN_DEADLINE, app.reports.clone().acquire_owned()).await else {
        return Err(OperationError::Store(DatabaseError::GaveUp(
            "other reports are running; try again".to_owned(),
        ))
        .into());
    };
    Ok(turn)
}

fn streamed(report: impl Serialize + Send + 'static, turn: OwnedSemaphorePermit) -> Response {
    let (sender, mut chunks) = mpsc::channel(1);
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let pipe = Pipe {
            sender,
            deadline: Instant::now() + SENDING_DEADLINE,
        };
        if let Err(error) =
            serde_json::to_writer(BufWriter::with_capacity(CHUNK_BYTES, pipe), &report)
        {
            tracing::debug!(%error, "a report was not read to its end");
        }
    });
    let body = Body::from_stream(stream::poll_fn(move |task| chunks.poll_recv(task)));
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

/// Waits for the reader to take what it was last given.
struct Pipe {
    sender: mpsc::Sender<Result<Vec<u8>, Infallible>>,
    deadline: Instant,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = Handle::current().block_on(timeout_at(
            self.deadline,
            self.sender.send(Ok(bytes.to_vec())),
        ))?;
        sent.map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
