//! One outbox row.

use maud::{Markup, html};
use shiponce_operations::{
    outbox::{self, Message, MessageDetail},
    queues,
};

use crate::console::{
    actions,
    error_page::PageResult,
    html::{
        describe::whereabouts,
        layout, links,
        parts::{body_card, card, facts, maybe, text, time},
    },
    params::Params,
    session::Session,
};

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let id: String = params.required("id")?;
    let MessageDetail { message, body } =
        outbox::show_to(session.database(), &id, session.rights()).await?;
    let places =
        queues::whereabouts::of_messages(session.database(), std::slice::from_ref(&id)).await?;
    let content = html! {
        .title {
            h1 { "Message " span.id { (id) } }
            (actions::message::buttons(&session, &message))
        }
        (card("Where it is now", whereabouts(&message, &places)))
        .card { (facts(&[
            ("Routing key", html! { (message.tenant) "." (message.event_type) }),
            ("Ordering key", ordering_key(&message)),
            ("Sequence", maybe(message.sequence)),
            ("Attempts", text(message.attempts)),
            ("Written (UTC)", time(message.created_at)),
            ("Published (UTC)", message.published_at.map_or(text("not yet"), time)),
        ])) }
        (body_card("Body", body.as_ref().map(|body| body.get()), message.erased_at))
    };
    Ok(layout::page(&session, &id, content))
}

fn ordering_key(message: &Message) -> Markup {
    let Some(key) = &message.ordering_key else {
        return html! {};
    };
    let href = match key
        .strip_prefix("order:")
        .and_then(|reference| reference.parse().ok())
    {
        Some(reference) => links::order(&message.tenant, &reference),
        None => links::href(
            "/messages",
            &[("tenant", message.tenant.as_str()), ("key", key)],
        ),
    };
    html! { a.id href=(href) { (key) } }
}
