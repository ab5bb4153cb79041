//! The page that says what an action will do, and asks for a note.

use axum::response::Html;
use maud::{Markup, html};
use sha2::{Digest, Sha256};
use shiponce_operations::audit_log::AuditEntry;

use crate::console::{
    html::{
        fields::Field,
        layout,
        parts::{sentence, time},
    },
    params::Params,
    session::Session,
};

pub const MAX_NOTE_CHARS: usize = 500;

#[derive(Default)]
pub struct Confirmation {
    pub title: String,
    /// How things stand.
    pub facts: Markup,
    /// What will happen.
    pub effect: String,
    pub fields: Vec<Field>,
    pub button: &'static str,
    /// The form only adds its fields to the address, for a confirmation that can then say more.
    pub is_question: bool,
    /// Why it cannot be done as things stand.
    pub obstacle: Option<String>,
    /// Changes whenever the person should look again.
    pub version: String,
    pub last_action: Option<AuditEntry>,
    /// The page to go back to.
    pub back: String,
}

/// Why a form that was sent is shown again.
pub struct FormError<'a> {
    pub problem: String,
    pub entered: &'a Params,
}

impl Confirmation {
    pub fn digest(&self) -> String {
        let last_action = self.last_action.as_ref().map(|action| action.id);
        hex::encode(Sha256::digest(format!("{} {last_action:?}", self.version)))
    }

    pub fn page(
        &self,
        session: &Session,
        address: &Params,
        path: &str,
        form_error: Option<FormError<'_>>,
    ) -> Html<String> {
        let entered = form_error.as_ref().map(|form_error| form_error.entered);
        let content = html! {
            h1 { (self.title) }
            @if let Some(form_error) = &form_error { p.notice.bad role="alert" { (sentence(&form_error.problem)) } }
            @if !self.facts.0.is_empty() { .card { (self.facts) } }
            @if let Some(action) = &self.last_action {
                p.muted {
                    "The last action on it was " (action.action) ", by " (action.actor) " at " (time(action.at)) " UTC"
                    @if let Some(note) = &action.note { ": " (note) } @else { "." }
                }
            }
            @match &self.obstacle {
                Some(obstacle) => {
                    p.notice.warn { (obstacle) }
                    .buttons { a.button href=(self.back) { "Go back" } }
                }
                None if self.is_question => { (self.question( address, path)) }
                None => { (self.form(session, address, path, entered)) }
            }
        };
        layout::page(session, &self.title, content)
    }

    fn question(&self, address: &Params, path: &str) -> Markup {
        html! {
            form.card.confirm action=(path) {
                @for (name, value) in address.pairs() { input type="hidden" name=(name) value=(value); }
                p.effect { (self.effect) }
                @for field in &self.fields { (field.render(None)) }
                .buttons { button.primary { (self.button) } a.button href=(self.back) { "Cancel" } }
            }
        }
    }

    fn form(
        &self,
        session: &Session,
        address: &Params,
        path: &str,
        entered: Option<&Params>,
    ) -> Markup {
        html! {
            form.card.confirm method="post" action=(address.href(path)) {
                input type="hidden" name="csrf" value=(session.csrf);
                input type="hidden" name="seen" value=(self.digest());
                input type="hidden" name="once" value=(hex::encode(rand::random::<[u8; 16]>()));
                // The first button is the one that Enter presses, and Enter must not ship an order.
                button hidden disabled {}
                p.effect { (self.effect) }
                @for field in &self.fields { (field.render(entered)) }
                label {
                    span { "Note, for the record. Leave out the buyer's details." }
                    input name="note" maxlength=(MAX_NOTE_CHARS) autocomplete="off"
                        value=[entered.and_then(|entered| entered.text("note"))];
                }
                .buttons { button.primary { (self.button) } a.button href=(self.back) { "Cancel" } }
            }
        }
    }
}
