//! Showing an action's confirmation, and carrying the action out once.

use std::time::Duration;

use axum::{
    body::Bytes,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use shiponce_operations::{Actor, OperationError, Result};
use tokio::time::{Instant, sleep};

use super::{
    action::{Action, Done},
    confirmation::{Confirmation, FormError, MAX_NOTE_CHARS},
};
use crate::{
    console::{
        error_page::{ErrorPage, PageResult},
        html::layout,
        params::Params,
        sent_forms,
        session::Session,
    },
    error::status_of,
};

const FIRST_CLICK_DEADLINE: Duration = Duration::from_secs(25);
const FIRST_CLICK_POLL: Duration = Duration::from_millis(100);

enum Attempt {
    Done(Done),
    Refused(Response),
    /// A server failed while it was being done.
    Unknown(OperationError),
}

pub(super) async fn confirm<A: Action>(session: Session, address: Params) -> PageResult {
    Ok(A::load(&session, &address)
        .await?
        .confirmation()
        .page(&session, &address, A::PATH, None))
}

pub(super) async fn submit<A: Action>(
    session: Session,
    address: Params,
    body: Bytes,
) -> std::result::Result<Response, ErrorPage> {
    let entered = Params::read(&body)?;
    let note = entered
        .typed("note")
        .map(|note| note.chars().take(MAX_NOTE_CHARS).collect());
    let actor = session.actor(entered.text("csrf").unwrap_or_default(), note)?;

    // A task of its own, because a browser drops its first request at the second click.
    let task =
        tokio::spawn(
            async move { carry_out_once::<A>(&session, &address, &entered, &actor).await },
        );
    let stopped = |_| ErrorPage::new(StatusCode::INTERNAL_SERVER_ERROR, "It stopped half way.");
    task.await.map_err(stopped)?
}

async fn carry_out_once<A: Action>(
    session: &Session,
    address: &Params,
    entered: &Params,
    actor: &Actor,
) -> std::result::Result<Response, ErrorPage> {
    let database = session.database();
    let once: String = entered.required("once")?;
    let key = session.form_key(&once);
    let deadline = Instant::now() + FIRST_CLICK_DEADLINE;
    loop {
        let form = sent_forms::claim(database, &key, &actor.name).await?;
        if !form.is_repeated {
            break;
        }
        if let Some(location) = form.location {
            return Ok(show_result(&location, &once));
        }
        if Instant::now() > deadline {
            let problem = format!(
                "{} has sent this form already, and it has not finished.",
                form.actor
            );
            return Err(ErrorPage::new(StatusCode::CONFLICT, problem));
        }
        sleep(FIRST_CLICK_POLL).await;
    }

    match attempt::<A>(session, address, entered, actor).await {
        Err(error) => {
            sent_forms::release(database, &key).await?;
            Err(error.into())
        }
        Ok(Attempt::Refused(page)) => {
            sent_forms::release(database, &key).await?;
            Ok(page)
        }
        // The claim stays, so that a second click does not do it again.
        Ok(Attempt::Unknown(error)) => {
            let problem =
                format!("It may or may not have been done, so look before you try again: {error}");
            Err(ErrorPage::new(status_of(&error), problem))
        }
        Ok(Attempt::Done(done)) => {
            sent_forms::finish(
                database,
                &key,
                &done.outcome,
                done.is_trouble,
                &done.location,
            )
            .await?;
            Ok(match &done.secret {
                Some(secret) => show_secret(session, &done, secret),
                None => show_result(&done.location, &once),
            })
        }
    }
}

async fn attempt<A: Action>(
    session: &Session,
    address: &Params,
    entered: &Params,
    actor: &Actor,
) -> Result<Attempt> {
    let action = A::load(session, address).await?;
    let confirmation = action.confirmation();
    let is_as_seen =
        |confirmation: &Confirmation| entered.text("seen") == Some(confirmation.digest().as_str());
    let mut error = None;
    if is_as_seen(&confirmation) && confirmation.obstacle.is_none() && !confirmation.is_question {
        match action.perform(session, entered, actor).await {
            Ok(done) => return Ok(Attempt::Done(done)),
            Err(error @ (OperationError::Store(_) | OperationError::Broker(_))) => {
                return Ok(Attempt::Unknown(error));
            }
            Err(refusal) => error = Some(refusal),
        }
    }
    // A refusal may come of a change that was made since the load above, so it is loaded again.
    let fresh = A::load(session, address).await?.confirmation();
    let (status, problem) = match error {
        Some(error) if is_as_seen(&fresh) => (status_of(&error), error.to_string()),
        Some(_) | None => (
            StatusCode::CONFLICT,
            format!(
                "The {} has changed since you opened this, so nothing was done. Here is how it stands now",
                A::SUBJECT
            ),
        ),
    };
    let page = fresh.page(
        session,
        address,
        A::PATH,
        Some(FormError { problem, entered }),
    );
    Ok(Attempt::Refused((status, page).into_response()))
}

fn show_result(location: &str, once: &str) -> Response {
    let separator = if location.contains('?') { '&' } else { '?' };
    let once: String = form_urlencoded::byte_serialize(once.as_bytes()).collect();
    Redirect::to(&format!("{location}{separator}done={once}")).into_response()
}

fn show_secret(session: &Session, done: &Done, secret: &str) -> Response {
    let content = html! {
        h1 { "Copy it now" }
        p.notice.good role="status" { (done.outcome) }
        .card { pre.secret { (secret) } }
        .buttons { a.button href=(done.location) { "I have copied it" } }
    };
    layout::page(session, "Copy it now", content).into_response()
}
