//! What operators have done, newest first.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    audit_log::{self, AuditEntry, AuditFilter},
};

use super::rows::{Rows, fetch, period};
use crate::console::{
    html::{
        fields::Field,
        links,
        parts::{self, id, maybe, text, time},
    },
    params::Params,
    session::Session,
};

pub(super) fn filters() -> Vec<Field> {
    let mut fields = vec![
        Field::text("actor", "Who"),
        Field::text("action", "Action begins with"),
        Field::text("target", "On"),
    ];
    fields.extend(period());
    fields
}

pub(super) async fn rows(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let target: Option<String> = params.optional("target")?;
    let filter = AuditFilter {
        tenant: tenant.as_deref(),
        targets: target.as_ref().map(std::slice::from_ref),
        action: params.typed("action"),
        actor: params.typed("actor"),
        since: params.time("since")?,
        until: params.time("until")?,
    };
    let (actions, pager) = fetch(params, count, |paging| {
        audit_log::list(session.database(), filter, paging)
    })
    .await?;
    let amounts = audit_log::amounts(session.database(), &actions).await?;
    let rows = actions.iter().map(|action| {
        [
            time(action.at),
            text(action.who()),
            html! { (action.action) @for change in action.changes_in_words() { small { (change) } } },
            target_of(action),
            maybe(action.tenant.as_ref().map(ToString::to_string)),
            maybe(amounts.get(&action.id)),
            maybe(action.note.as_ref()),
        ]
    });
    let headings = [
        "When (UTC)",
        "Who",
        "Action",
        "On",
        "Tenant",
        "Amount",
        "Note",
    ];
    Ok(Rows {
        table: parts::table(headings, rows),
        pager,
    })
}

fn target_of(action: &AuditEntry) -> Markup {
    let target = &action.target;
    let subject = action.action.split('.').next().unwrap_or_default();
    match (subject, &action.tenant, target.split_once(':')) {
        ("orders", Some(tenant), _) if let Ok(reference) = target.parse() => {
            links::to_order(tenant, &reference)
        }
        ("receipts", _, Some((_, event_id))) => {
            html! { a.id href=(links::search(event_id)) { (target) } }
        }
        ("outbox" | "queues", _, Some(_)) => {
            html! { a.id href=(links::search(target)) { (target) } }
        }
        _ => id(target),
    }
}
