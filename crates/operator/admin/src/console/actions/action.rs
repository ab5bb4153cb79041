//! What each action of the console provides.

use maud::{Markup, html};
use shiponce_domain::{Currency, Money};
use shiponce_operations::{Actor, OperationError, Result, Role};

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

    fn perform(
        &self,
        session: &Session,
        entered: &Params,
        actor: &Actor,
    ) -> impl Future<Output = Result<Done>> + Send;
}

pub struct Done {
    /// What was done, in a sentence or two.
    pub outcome: String,
    /// The outcome is not what the person hoped for.
    pub is_trouble: bool,
    /// The page that shows the result.
    pub location: String,
    /// A secret that is shown this once, and not stored.
    pub secret: Option<String>,
}

impl Done {
    pub fn new(outcome: impl Into<String>, location: String) -> Self {
        Self {
            outcome: outcome.into(),
            is_trouble: false,
            location,
            secret: None,
        }
    }
}

/// A link to an action, shown only to the roles that may take it.
pub fn offer<A: Action>(session: &Session, label: &str, address: &[(&str, &str)]) -> Markup {
    html! { @if A::ROLES.contains(&session.rights().role) { a.button href=(href(A::PATH, address)) { (label) } } }
}

/// An amount as people write it, such as `499.00`.
pub fn money_in(entered: &Params, name: &str, currency: Currency) -> Result<Money> {
    let text: String = entered.filled(name)?;
    Money::parse_major(&text, currency).map_err(|cause| {
        OperationError::Invalid(format!("the amount {text:?} cannot be used: it {cause}"))
    })
}
