//! The page that says what went wrong, and where to go from there.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::html;
use shiponce_operations::OperationError;
use shiponce_postgres::DatabaseError;

use super::html::{layout, parts::sentence};
use crate::{access::Denial, error::status_of};

pub(super) type PageResult = Result<Html<String>, ErrorPage>;

#[derive(Debug)]
pub(super) struct ErrorPage {
    status: StatusCode,
    problem: String,
}

impl ErrorPage {
    pub fn new(status: StatusCode, problem: impl Into<String>) -> Self {
        Self {
            status,
            problem: problem.into(),
        }
    }

    pub fn no_such_page() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "The console has no page at this address.",
        )
    }

    pub fn wrong_method() -> Self {
        let problem = "This address cannot be used in that way. Nothing was done.";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, problem)
    }

    fn title_and_advice(&self) -> (&'static str, &'static str) {
        match self.status {
            StatusCode::NOT_FOUND => (
                "Not found",
                "Search for its id above, or look through a list.",
            ),
            StatusCode::BAD_REQUEST => (
                "That is not quite right",
                "Go back and correct it. If you followed a link, it may have been cut short.",
            ),
            StatusCode::FORBIDDEN => (
                "Not allowed",
                "Go back and reload the page, or ask an admin for another token.",
            ),
            StatusCode::SERVICE_UNAVAILABLE => {
                ("A server cannot be reached", "Try again in a moment.")
            }
            _ => (
                "That did not work",
                "Look at how things stand before you try again.",
            ),
        }
    }
}

impl From<OperationError> for ErrorPage {
    fn from(error: OperationError) -> Self {
        Self::new(status_of(&error), error.to_string())
    }
}

impl From<DatabaseError> for ErrorPage {
    fn from(error: DatabaseError) -> Self {
        OperationError::from(error).into()
    }
}

impl From<Denial> for ErrorPage {
    fn from(Denial { status, problem }: Denial) -> Self {
        Self { status, problem }
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let (title, advice) = self.title_and_advice();
        let content = html! {
            h1 { (title) }
            p.notice.bad role="alert" { (sentence(&self.problem)) }
            p { (advice) " " a href="/" { "Go to the overview" } }
        };
        (self.status, layout::without_session(title, content)).into_response()
    }
}
