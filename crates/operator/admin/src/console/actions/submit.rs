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
    action::{Action, Done, Request},
    confirmation::{Confirmation, FormState, MAX_NOTE_CHARS},
    preview::Preview,
};
use crate::{
    console::{
        error_page::{ErrorPage, PageResult},
        html::{layout, links, parts::sentence},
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
    let action = A::load(&session, &address).await?;
    let mut confirmation = action.confirmation();
    let mut state = FormState::default();
    if confirmation.can_be_confirmed()
        && confirmation.is_previewed
        && confirmation.fields.is_empty()
    {
        let request = Request {
            session: &session,
            database: session.database(),
            entered: &Params::default(),
            actor: &session.actor(&session.csrf, None)?,
        };
        match Preview::of(&action, request).await {
            Ok(preview) => state.preview = Some(preview),
            Err(error) => {
                confirmation.obstacle =
                    Some(sentence(&format!("it cannot be done just now: {error}")))
            }
        }
    }
    Ok(confirmation.page(&session, &address, A::PATH, &state))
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

    match Box::pin(attempt::<A>(session, address, entered, actor)).await {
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
    let request = Request {
        session,
        database: session.database(),
        entered,
        actor,
    };
    let (seen, seen_preview) = entered
        .text("seen")
        .and_then(|seen| seen.split_once('.'))
        .unwrap_or_default();
    let action = A::load(session, address).await?;
    let confirmation = action.confirmation();

    let mut error = None;
    if confirmation.digest() == seen && confirmation.can_be_confirmed() {
        match check(&action, &confirmation, request, seen_preview).await {
            Ok(true) => match action.perform(request).await {
                Ok(mut done) => {
                    done.location = session.back.clone().unwrap_or(done.location);
                    return Ok(Attempt::Done(done));
                }
                Err(error @ (OperationError::Store(_) | OperationError::Broker(_))) => {
                    return Ok(Attempt::Unknown(error));
                }
                Err(refusal) => error = Some(refusal),
            },
            Ok(false) => {}
            Err(refusal) => error = Some(refusal),
        }
    }

    // A refusal may come of a change that was made since the load above, so it is loaded again.
    let action = A::load(session, address).await?;
    let fresh = action.confirmation();
    let mut state = FormState {
        entered: Some(entered),
        ..FormState::default()
    };
    if error.is_none() && fresh.can_be_confirmed() && fresh.is_previewed {
        state.preview = Preview::of(&action, request).await.ok();
    }
    let is_as_seen = fresh.digest() == seen;
    let status = match error {
        Some(error) if is_as_seen => {
            state.problem = Some(error.to_string());
            status_of(&error)
        }
        None if is_as_seen && state.preview.is_some() && !fresh.fields.is_empty() => StatusCode::OK,
        Some(_) | None => {
            state.problem = Some(format!(
                "The {} has changed since you opened this, so nothing was done. Here is how it stands now",
                A::SUBJECT
            ));
            StatusCode::CONFLICT
        }
    };
    let page = fresh.page(session, address, A::PATH, &state);
    Ok(Attempt::Refused((status, page).into_response()))
}

/// Whether the person has seen what the form would do now. An error is why it cannot be done.
async fn check<A: Action>(
    action: &A,
    confirmation: &Confirmation,
    request: Request<'_>,
    seen_preview: &str,
) -> Result<bool> {
    for field in &confirmation.fields {
        field.check_retyped(request.entered)?;
    }
    Ok(!confirmation.is_previewed || Preview::of(action, request).await?.digest() == seen_preview)
}

fn show_result(location: &str, once: &str) -> Response {
    Redirect::to(&links::with(location, "done", once)).into_response()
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
