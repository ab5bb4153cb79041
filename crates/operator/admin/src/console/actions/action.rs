//! What each action of the console provides.

use maud::{Markup, html};
use shiponce_domain::OrderKey;
use shiponce_operations::{Actor, Result, Role};
use shiponce_postgres::Database;

use super::confirmation::Confirmation;
use crate::console::{html::links::href, params::Params, session::Session};

pub trait Action: Sized + Send + Sync + 'static {
    const PATH: &str;
    const ROLES: &[Role];
    /// What the action is on, as in "The order has changed".
    const SUBJECT: &str;

    /// Reads how the thing that the address names stands now.
    fn load(session: &Session, address: &Params) -> impl Future<Output = Result<Self>> + Send;

    fn confirmation(&self) -> Confirmation;

    fn perform(&self, request: Request<'_>) -> impl Future<Output = Result<Done>> + Send;
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub session: &'a Session,
    /// The one to change. For a preview it is a rehearsal's, and not the session's.
    pub database: &'a Database,
    pub entered: &'a Params,
    pub actor: &'a Actor,
}

#[derive(Default)]
pub struct Done {
    /// A sentence or two in the present tense, so that a preview can show it too.
    pub outcome: String,
    /// The outcome is not what the person hoped for.
    pub is_trouble: bool,
    /// What a person should know before confirming it.
    pub warnings: Vec<String>,
    /// The orders that it may have changed.
    pub orders: Vec<OrderKey>,
    /// The page that shows the result.
    pub location: String,
    /// A secret that is shown this once, and not stored.
    pub secret: Option<String>,
}

impl Done {
    pub fn new(outcome: impl Into<String>, location: String) -> Self {
        Self {
            outcome: outcome.into(),
            location,
            ..Self::default()
        }
    }
}

/// A link to an action, shown only to the roles that may take it.
pub fn offer<A: Action>(session: &Session, label: &str, address: &[(&str, &str)]) -> Markup {
    let address = session.and_back(href(A::PATH, address));
    html! { @if A::ROLES.contains(&session.rights().role) { a.button href=(address) { (label) } } }
}
