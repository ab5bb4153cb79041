//! Outbox rows, newest first.

use maud::{Markup, html};
use shiponce_domain::{OutboxState, UnknownWord};
use shiponce_operations::{
    Paging, Result,
    outbox::{self, Message, MessageFilter, amounts},
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::rows::{Rows, fetch, period};
use crate::console::{
    actions,
    html::{
        badge::badge,
        describe::why,
        fields::Field,
        links,
        parts::{self, maybe, text, time},
    },
    params::Params,
    session::Session,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Only {
    Unacknowledged,
}

pub(super) fn filters() -> Vec<Field> {
    let mut fields = vec![
        Field::word("state", "State", Some("any"), OutboxState::VARIANTS),
        Field::word("only", "Only", Some("all"), Only::VARIANTS),
        Field::text("type", "Type"),
        Field::text("key", "Order, or ordering key"),
    ];
    fields.extend(period());
    fields
}

pub(super) async fn rows(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let mut filter = MessageFilter {
        tenant: session.tenant_in(params),
        dedupe_key: None,
        event_type: params.word("type")?,
        ordering_key: params.optional("key")?,
        state: params.word("state")?,
        unacknowledged: params.word("only")? == Some(Only::Unacknowledged),
        since: params.time("since")?,
        until: params.time("until")?,
    };
    let database = session.database();
    // An order's reference stands for its key.
    if filter.ordering_key.is_some()
        && outbox::list(database, &filter, Paging::first(1))
            .await?
            .items
            .is_empty()
    {
        filter.ordering_key = filter
            .ordering_key
            .map(|reference| format!("order:{reference}"));
    }
    let (messages, pager) = fetch(params, count, |paging| {
        outbox::list(database, &filter, paging)
    })
    .await?;
    Ok(Rows {
        table: table(session, &messages).await?,
        pager,
    })
}

pub(in crate::console) async fn table(session: &Session, messages: &[Message]) -> Result<Markup> {
    let amounts = amounts::of_messages(session.database(), messages).await?;
    let rows = messages.iter().map(|message| {
        [
            links::to_message(&message.dedupe_key),
            text(message.tenant.as_str()),
            maybe(amounts.get(&message.id)),
            html! { (badge(&message.state)) small { (why(message)) } },
            time(message.created_at),
            actions::message::buttons(session, message),
        ]
    });
    Ok(parts::table(
        ["Message", "Tenant", "Amount", "State", "Written (UTC)", ""],
        rows,
    ))
}
