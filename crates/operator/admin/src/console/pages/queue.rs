//! One queue: its dead letters, and what `deliver` has failed to post.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    queues::posts::{self, FailingPost},
};

use crate::console::{
    actions::queue::{Verb, button, named},
    error_page::PageResult,
    html::{
        layout, links,
        parts::{card, facts, maybe, sentence, table, text, time},
    },
    lists::rows::{PAGE_ROWS, pager},
    params::Params,
    session::Session,
};

/// A queue has no cursor, so each page reads the letters of those before it.
const MAX_DEAD_LETTERS: i64 = 5000;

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
    let skip = params
        .number("skip")?
        .unwrap_or(0)
        .clamp(0, MAX_DEAD_LETTERS);
    let letters = match dead_letters(&session, name, skip).await {
        Ok(letters) => letters,
        Err(error) => html! { p.notice.warn { (sentence(&error.to_string())) } },
    };

    let of_broker = |count: i64| maybe(tenant.is_none().then_some(count));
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

async fn dead_letters(session: &Session, name: &str, skip: i64) -> Result<Markup> {
    let tenant = session.tenant();
    let broker = session.app.broker.reach()?;
    let end = (skip + PAGE_ROWS) as usize;
    let list = broker
        .queues(session.database(), tenant.as_deref())
        .dead(name, end + 1)
        .await?;
    if list.items.is_empty() {
        return Ok(html! { p.muted { "There are none." } });
    }
    let rows = list
        .items
        .iter()
        .take(end)
        .skip(skip as usize)
        .map(|letter| {
            let id = letter.message_id.as_deref();
            [
                id.map_or(text("not a message of shiponce's"), links::to_message),
                maybe(letter.reason.as_ref()),
                html! { .buttons {
                    @if id.is_some() { (button(session, Verb::Redrive, name, id)) }
                    (button(session, Verb::Discard, name, id))
                } },
            ]
        });
    let next = links::href("/queue", &[("name", name), ("skip", &end.to_string())]);
    Ok(html! {
        (table(["Message", "Why", ""], rows))
        .buttons.pager {
            (button(session, Verb::RedriveAll, name, None))
            @if list.items.len() > end && skip < MAX_DEAD_LETTERS { a.button href=(next) { "Next page" } }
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
