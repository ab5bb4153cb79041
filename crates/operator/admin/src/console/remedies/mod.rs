//! Everything that the console can change.
//!
//! A remedy has one address. GET shows a [`Proposal`]: how things stand, and what will happen. Its
//! form posts to the same address with two hidden fields:
//!
//! - `seen` is a digest of how things stood. If they now stand otherwise, nothing is done, and the
//!   person gets a fresh look.
//! - `once` is random, and Postgres remembers it. A second click waits for the first, and shows its result.

pub(super) mod endpoint;
mod link_target;
pub(super) mod message;
pub(super) mod order;
mod proposal;
pub(super) mod queue;
pub(super) mod receipt;
pub(super) mod review;
pub(super) mod token;

use std::time::Duration;

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use maud::{Markup, html};
use shiponce_domain::{Currency, Money};
use shiponce_operations::{Actor, OperationError, Result};
use tokio::time::{Instant, sleep};

use self::proposal::{Proposal, Setback};
use super::{
    failure::{Failure, PageResult},
    layout,
    links::href,
    params::Params,
    session::Session,
};
use crate::{Admin, console::sent_forms, error::status_of};

const FIRST_CLICK_DEADLINE: Duration = Duration::from_secs(25);
const FIRST_CLICK_POLL: Duration = Duration::from_millis(100);
const MAX_NOTE_CHARS: usize = 500;

trait Remedy: Sized + Send + Sync + 'static {
    const PATH: &str;
    /// As in "The order has changed".
    const SUBJECT: &str;

    /// Reads how the thing that the address names stands now.
    fn load(visit: &Visit) -> impl Future<Output = Result<Self>> + Send;

    fn proposal(&self) -> Proposal;

    fn perform(
        &self,
        visit: &Visit,
        entered: &Params,
        actor: &Actor,
    ) -> impl Future<Output = Result<Done>> + Send;
}

struct Visit {
    admin: Admin,
    session: Session,
    address: Params,
}

struct Done {
    /// A sentence or two.
    outcome: String,
    /// The page that shows it.
    location: String,
    /// To be shown this once, and not stored.
    secret: Option<String>,
}

enum Attempt {
    Done(Done),
    Refused(Response),
    /// A server failed while it was being done.
    Unknown(OperationError),
}

impl Done {
    fn new(outcome: impl Into<String>, location: String) -> Self {
        Self {
            outcome: outcome.into(),
            location,
            secret: None,
        }
    }
}

pub(super) fn router() -> Router<Admin> {
    fn route<R: Remedy>() -> Router<Admin> {
        Router::new().route(R::PATH, get(propose::<R>).post(submit::<R>))
    }
    Router::new()
        .merge(route::<review::OnReview>())
        .merge(route::<order::OnOrder>())
        .merge(route::<receipt::OnReceipt>())
        .merge(route::<message::OnMessage>())
        .merge(route::<queue::OnQueue>())
        .merge(route::<endpoint::OnEndpoint>())
        .merge(route::<token::OnToken>())
}

async fn propose<R: Remedy>(
    State(admin): State<Admin>,
    session: Session,
    address: Params,
) -> PageResult {
    let visit = Visit {
        admin,
        session,
        address,
    };
    Ok(R::load(&visit)
        .await?
        .proposal()
        .page(&visit, R::PATH, None))
}

async fn submit<R: Remedy>(
    State(admin): State<Admin>,
    session: Session,
    address: Params,
    body: Bytes,
) -> std::result::Result<Response, Failure> {
    let entered = Params::read(&body)?;
    let note = entered
        .typed("note")
        .map(|note| note.chars().take(MAX_NOTE_CHARS).collect());
    let actor = session.actor(entered.text("csrf").unwrap_or_default(), note)?;
    let visit = Visit {
        admin,
        session,
        address,
    };
    // A task of its own, because a browser drops its first request at the second click.
    let task = tokio::spawn(async move { carry_out_once::<R>(&visit, &entered, &actor).await });
    let stopped = |_| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "It stopped half way.");
    task.await.map_err(stopped)?
}

async fn carry_out_once<R: Remedy>(
    visit: &Visit,
    entered: &Params,
    actor: &Actor,
) -> std::result::Result<Response, Failure> {
    let database = visit.session.database();
    let once: String = entered.required("once")?;
    let key = visit.session.form_key(&once);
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
            return Err(Failure::new(StatusCode::CONFLICT, problem));
        }
        sleep(FIRST_CLICK_POLL).await;
    }

    match attempt::<R>(visit, entered, actor).await {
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
            Err(Failure::new(status_of(&error), problem))
        }
        Ok(Attempt::Done(done)) => {
            sent_forms::finish(database, &key, &done.outcome, &done.location).await?;
            Ok(match &done.secret {
                Some(secret) => show_secret(&visit.session, &done, secret),
                None => show_result(&done.location, &once),
            })
        }
    }
}

async fn attempt<R: Remedy>(visit: &Visit, entered: &Params, actor: &Actor) -> Result<Attempt> {
    let remedy = R::load(visit).await?;
    let proposal = remedy.proposal();
    let is_as_seen = |proposal: &Proposal| entered.text("seen") == Some(proposal.digest().as_str());
    let mut error = None;
    if is_as_seen(&proposal) && proposal.obstacle.is_none() && !proposal.is_question {
        match remedy.perform(visit, entered, actor).await {
            Ok(done) => return Ok(Attempt::Done(done)),
            Err(error @ (OperationError::Store(_) | OperationError::Broker(_))) => {
                return Ok(Attempt::Unknown(error));
            }
            Err(refusal) => error = Some(refusal),
        }
    }
    // A refusal may come of a change that was made since the load above, so it is loaded again.
    let fresh = R::load(visit).await?.proposal();
    let (status, problem) = match error {
        Some(error) if is_as_seen(&fresh) => (status_of(&error), error.to_string()),
        Some(_) | None => (
            StatusCode::CONFLICT,
            format!(
                "The {} has changed since you opened this, so nothing was done. Here is how it stands now",
                R::SUBJECT
            ),
        ),
    };
    let page = fresh.page(visit, R::PATH, Some(Setback { problem, entered }));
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

/// A link to a remedy, for those who may act. The policy decides; this only spares the others a refusal.
fn offer<R: Remedy>(session: &Session, label: &str, address: &[(&str, &str)]) -> Markup {
    html! { @if session.rights().may_operate() { a.button href=(href(R::PATH, address)) { (label) } } }
}

/// An amount as people write it, such as `499.00`.
fn money_in(entered: &Params, name: &str, currency: Currency) -> Result<Money> {
    let text: String = entered.filled(name)?;
    Money::parse_major(&text, currency).map_err(|cause| {
        OperationError::Invalid(format!("the amount {text:?} cannot be used: it {cause}"))
    })
}
