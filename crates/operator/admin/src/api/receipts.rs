//! The routes for receipts.

use axum::{Json, extract::Path};
use shiponce_operations::{
    Changed, Page, Paging,
    receipts::{
        self, Receipt, ReceiptDetail, ReceiptFilter,
        change::{self, Change},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    error::Result,
    extract::{Bulk, Input, Paged},
};
use crate::{
    access::{Allow, Caller, OPERATORS, READERS},
    state::AppState,
};

pub(super) fn router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_receipts).allow(READERS))
        .routes(routes!(show_receipt).allow(READERS))
        .routes(routes!(replay_receipts).allow(OPERATORS))
        .routes(routes!(dismiss_receipts).allow(OPERATORS))
        .routes(routes!(acknowledge_receipts).allow(OPERATORS))
}

/// Receipts, newest first.
#[utoipa::path(get, path = "/receipts", params(ReceiptFilter, Paging), responses((status = 200, body = Page<Receipt>)))]
async fn list_receipts(
    caller: Caller,
    Paged(mut filter, paging): Paged<ReceiptFilter>,
) -> Result<Json<Page<Receipt>>> {
    filter.tenant = caller.rights.narrow(filter.tenant);
    let page = receipts::list(&caller.database, &filter, paging).await?;
    Ok(Json(page))
}

/// One receipt with its body, its deliveries and any conflicts.
#[utoipa::path(get, path = "/receipts/{id}", params(("id" = i64, Path)), responses((status = 200, body = ReceiptDetail)))]
async fn show_receipt(caller: Caller, Path(id): Path<i64>) -> Result<Json<ReceiptDetail>> {
    let detail = receipts::show_to(&caller.database, id, &caller.rights).await?;
    Ok(Json(detail))
}

/// Has the receivers try the matching receipts again.
#[utoipa::path(post, path = "/receipts/replay", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn replay_receipts(
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    change_receipts(&caller, bulk, Change::Replay).await
}

/// Closes the matching receipts that are unfinished.
#[utoipa::path(post, path = "/receipts/dismiss", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn dismiss_receipts(
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    change_receipts(&caller, bulk, Change::Dismiss).await
}

/// Records that the matching receipts' conflicts have been looked at.
#[utoipa::path(post, path = "/receipts/acknowledge", request_body = Bulk<ReceiptFilter>,
    responses((status = 200, body = Changed)))]
async fn acknowledge_receipts(
    caller: Caller,
    Input(bulk): Input<Bulk<ReceiptFilter>>,
) -> Result<Json<Changed>> {
    change_receipts(&caller, bulk, Change::Acknowledge).await
}

async fn change_receipts(
    caller: &Caller,
    mut bulk: Bulk<ReceiptFilter>,
    change: Change,
) -> Result<Json<Changed>> {
    bulk.filter.tenant = caller.rights.narrow(bulk.filter.tenant);
    let change = bulk.of(change);
    let actor = caller.actor(bulk.note);
    let changed = change::run(&caller.database, change, &actor, drop).await?;
    Ok(Json(changed))
}
