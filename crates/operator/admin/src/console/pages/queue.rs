//! One queue: its dead letters, and what `deliver` has failed to post.

use maud::{Markup, html};
use shiponce_operations::{
    Paging, Result,
    queues::{
        dead_letters,
        posts::{self, FailingPost},
    },
};

use crate::console::{
    actions::queue::{Verb, button, named},
    error_page::PageResult,
    html::{
        layout, links,
        parts::{card, facts, maybe, table, text, time},
    },
    lists::rows::{PAGE_ROWS, pager},
    params::Params,
    session::Session,
};

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let params = params.without("done");
    let queue = named(&session, &params).await?;
    let name = queue.name.as_str();
    let tenant = session.tenant();
    let failing = posts::failing(
        session.database(),
        name,
        tenant.as_deref(),
        params.paging(PAGE_ROWS)?,
    )
    .await?;
    let letters = dead_letters(&session, name, params.number("after_letter")?).await?;

    let of_broker = |count: i64| maybe(queue.counted_at.map(|_| count));
    let unacknowledged = links::href("/messages", &[("only", "unacknowledged")]);
    let content = html! {
        .title {
            h1 { "Queue " span.id { (name) } }
            .buttons {
                @if queue.unacknowledged > 0 { (button(&session, Verb::Unwatch, name, None)) }
                @if queue.undelivered > 0 { (button(&session, Verb::Abandon, name, None)) }
            }
        }
        .card { (facts(&[
            ("Messages", of_broker(queue.messages)),
            ("Consumers", of_broker(queue.consumers)),
            ("Counted (UTC)", maybe(queue.counted_at.map(time))),
            ("Unacknowledged", html! { a href=(unacknowledged) { (queue.unacknowledged) } }),
            ("Undelivered", text(queue.undelivered)),
        ])) }
        (card("Dead letters", letters))
        @if !failing.items.is_empty() {
            (card("Posts that have failed", html! {
                (failing_posts(&session, name, &failing.items))
                (pager("/queue", &params, failing.next.map(|next| next.to_string())))
            }))
        }
    };
    Ok(layout::page(&session, name, content))
}

async fn dead_letters(session: &Session, name: &str, after: Option<i64>) -> Result<Markup> {
    let paging = Paging {
        after,
        limit: Some(PAGE_ROWS),
    };
    let page = dead_letters::list(
        session.database(),
        name,
        session.tenant().as_deref(),
        paging,
    )
    .await?;
    if page.items.is_empty() {
        return Ok(html! { p.muted { "There are none." } });
    }
    let rows = page.items.iter().map(|letter| {
        let id = letter.message_id.as_deref();
        [
            id.map_or(text("not a message of shiponce's"), links::to_message),
            maybe(letter.reason.as_ref()),
            time(letter.died_at),
            html! { .buttons {
                @if letter.is_redriven { span.muted { "A relay is to send it back." } }
                @else if id.is_some() { (button(session, Verb::Redrive, name, id)) }
                (button(session, Verb::Discard, name, id))
            } },
        ]
    });
    Ok(html! {
        (table(["Message", "Why", "Since (UTC)", ""], rows))
        .buttons.pager {
            (button(session, Verb::RedriveAll, name, None))
            @if let Some(next) = page.next {
                a.button href=(links::href("/queue", &[("name", name), ("after_letter", &next.to_string())])) { "Next page" }
            }
        }
    })
}

fn failing_posts(session: &Session, name: &str, posts: &[FailingPost]) -> Markup {
    let rows = posts.iter().map(|post| {
        [
            links::to_message(&post.message_id),
            text(post.tries),
            maybe(post.last_answer.as_ref()),
            post.retry_at.map_or(text("none"), time),
            text(post.holds_back),
            html! { .buttons { (button(session, Verb::Discard, name, Some(&post.message_id))) } },
        ]
    });
    table(
        [
            "Message",
            "Tries",
            "Last answer",
            "Next try (UTC)",
            "Holds back",
            "",
        ],
        rows,
    )
}
