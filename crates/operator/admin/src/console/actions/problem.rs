//! Taking a problem off the list.

use maud::{Markup, html};
use shiponce_operations::{
    OperationError, Paging, Result, Role,
    problems::{self, Problem, ProblemFilter},
};

use super::{
    action::{Action, Done, Request, offer},
    confirmation::Confirmation,
};
use crate::{
    access::OPERATORS,
    console::{
        html::parts::{facts, text, time},
        params::Params,
        session::Session,
    },
};

const LIST: &str = "/attention";

pub(super) struct ProblemAction {
    filter: ProblemFilter,
    problem: Problem,
}

pub(in crate::console) fn dismiss_button(session: &Session, problem: &Problem) -> Markup {
    let address = [
        ("kind", problem.kind.as_str()),
        ("subject", &problem.subject),
        ("tenant", problem.tenant.as_deref().unwrap_or_default()),
    ];
    // One tenant cannot dismiss what it shares with the others.
    html! { @if problem.tenant.is_some() || session.tenant().is_none() { (offer::<ProblemAction>(session, "Dismiss the problem", &address)) } }
}

impl Action for ProblemAction {
    const PATH: &str = "/act/problem";
    const ROLES: &[Role] = OPERATORS;
    const SUBJECT: &str = "problem";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        let filter = ProblemFilter {
            tenant: session.tenant_in(address),
            kind: Some(address.required("kind")?),
            subject: Some(address.required("subject")?),
        };
        let problem = problems::list(session.database(), &filter, Paging::first(1))
            .await?
            .items
            .pop();
        let problem = problem.ok_or_else(|| {
            OperationError::NotFound("that problem is not on the list".to_owned())
        })?;
        Ok(Self { filter, problem })
    }

    fn confirmation(&self) -> Confirmation {
        Confirmation {
            title: "Dismiss a problem".to_owned(),
            facts: facts(&[("Problem", text(&self.problem.summary)), ("Since (UTC)", time(self.problem.since))]),
            effect: "It leaves the list until something new happens to it. Nothing else changes, and nothing ships. The note must say why.".to_owned(),
            version: self.problem.since.to_rfc3339(),
            button: "Dismiss",
            back: LIST.to_owned(),
            ..Confirmation::default()
        }
    }

    async fn perform(
        &self,
        Request {
            database, actor, ..
        }: Request<'_>,
    ) -> Result<Done> {
        problems::dismiss(database, &self.filter, actor).await?;
        Ok(Done::new("The problem is dismissed.", LIST.to_owned()))
    }
}
