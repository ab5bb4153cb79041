//! One queue: its dead letters, and what `deliver` has failed to post.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    queues::{dead_letters, posts},
};

use crate::console::{
    actions::queue::{Verb, button, named},
    error_page::PageResult,
    html::{
        layout, links,
        parts::{card, facts, maybe, table, text, time},
    },
    lists::rows::{PAGE_ROWS, fetch, first_page},
    params::Params,
    session::Session,
};

const PATH: &str = "/queue";

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let params = params.without("done");
    let queue = named(&session, &params).await?;
    let name = queue.name.as_str();
    let tenant = session.tenant_in(&params);
    let tenant = tenant.as_deref();
    let letters = letters(&session, name, tenant, &paging_of("letters", &params)).await?;
    let failing = failing_posts(&session, name, tenant, &paging_of("posts", &params)).await?;

    let of_broker = |count: i64| maybe(queue.counted_at.map(|_| count));
    let unacknowledged = params
        .only_tenant()
        .with("only", "unacknowledged")
        .href("/messages");
    let content = html! {
        .title {
            h1 { "Queue " span.id { (name) } }
            .buttons {
                @if queue.dead_letters > 0 { (button(&session, Verb::RedriveAll, name, tenant, None)) }
                @if queue.unacknowledged > 0 { (button(&session, Verb::Unwatch, name, tenant, None)) }
                @if queue.undelivered > 0 { (button(&session, Verb::Abandon, name, tenant, None)) }
            }
        }
        .card { (facts(&[
            ("Tenant", maybe(tenant)),
            ("Messages", of_broker(queue.messages)),
            ("Consumers", of_broker(queue.consumers)),
            ("Counted (UTC)", maybe(queue.counted_at.map(time))),
            ("Unacknowledged", html! { a href=(unacknowledged) { (queue.unacknowledged) } }),
            ("Undelivered", text(queue.undelivered)),
        ])) }
        (card("Dead letters", letters))
        (card("Posts that have failed", failing))
    };
    Ok(layout::page(&session, name, content))
}

/// The page has two lists, and its address says which one the cursor is for.
fn paging_of(list: &str, params: &Params) -> Params {
    if params.text("list") == Some(list) {
        params.clone()
    } else {
        first_page(params).with("list", list)
    }
}

async fn letters(
    session: &Session,
    name: &str,
    tenant: Option<&str>,
    params: &Params,
) -> Result<Markup> {
    let list = |paging| dead_letters::list(session.database(), name, tenant, paging);
    let (letters, pager) = fetch(params, PAGE_ROWS, list).await?;
    let rows = letters.iter().map(|letter| {
        let id = letter.message_id.as_deref();
        [
            id.map_or(text("not a message of shiponce's"), links::to_message),
            maybe(letter.reason.as_ref()),
            time(letter.died_at),
            html! { .buttons {
                @if letter.is_redriven { span.muted { "A relay is to send it back." } }
                @else if id.is_some() { (button(session, Verb::Redrive, name, tenant, id)) }
                (button(session, Verb::Discard, name, tenant, id))
            } },
        ]
    });
    Ok(html! {
        @if letters.is_empty() { p.muted { "There are none." } }
        (table(["Message", "Why", "Since (UTC)", ""], rows))
        (pager.render(PATH, params))
    })
}

async fn failing_posts(
    session: &Session,
    name: &str,
    tenant: Option<&str>,
    params: &Params,
) -> Result<Markup> {
    let (posts, pager) = fetch(params, PAGE_ROWS, |paging| {
        posts::failing(session.database(), name, tenant, paging)
    })
    .await?;
    let rows = posts.iter().map(|post| {
        [
            links::to_message(&post.message_id),
            text(post.tries),
            maybe(post.last_answer.as_ref()),
            post.retry_at.map_or(text("none"), time),
            text(post.holds_back),
            html! { .buttons { (button(session, Verb::Discard, name, tenant, Some(&post.message_id))) } },
        ]
    });
    let headings = [
        "Message",
        "Tries",
        "Last answer",
        "Next try (UTC)",
        "Holds back",
        "",
    ];
    Ok(html! { @if !posts.is_empty() { (table(headings, rows)) (pager.render(PATH, params)) } })
}
