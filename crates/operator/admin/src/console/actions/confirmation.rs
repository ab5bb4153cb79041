//! The page that says what an action will do, and asks for a note.

use axum::response::Html;
use maud::{Markup, html};
use sha2::{Digest, Sha256};
use shiponce_operations::audit_log::AuditEntry;

use super::preview::Preview;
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
    /// What the action is. Only a preview says what the judge makes of it.
    pub effect: String,
    /// It is done only after the person has seen its preview.
    pub is_previewed: bool,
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

/// What the page has besides the confirmation itself.
#[derive(Default)]
pub struct FormState<'a> {
    /// Present if the form has been sent.
    pub entered: Option<&'a Params>,
    /// Why nothing was done.
    pub problem: Option<String>,
    pub preview: Option<Preview>,
}

impl Confirmation {
    pub fn can_be_confirmed(&self) -> bool {
        self.obstacle.is_none() && !self.is_question
    }

    pub fn digest(&self) -> String {
        let last_action = self.last_action.as_ref().map(|action| action.id);
        hex::encode(Sha256::digest(format!("{} {last_action:?}", self.version)))
    }

    pub fn page(
        &self,
        session: &Session,
        address: &Params,
        path: &str,
        state: &FormState<'_>,
    ) -> Html<String> {
        let content = html! {
            h1 { (self.title) }
            @if let Some(problem) = &state.problem {
                p.notice.bad role="alert" { (sentence(problem)) }
            } @else if state.entered.is_some() {
                p.notice.warn role="status" { "Nothing has been done yet. Check the outcome below, and confirm it." }
            }
            @if !self.facts.0.is_empty() { .card { (self.facts) } }
            @if let Some(action) = &self.last_action {
                p.muted {
                    "The last action on it was " (action.action) ", by " (action.who()) " at " (time(action.at)) " UTC"
                    @if let Some(note) = &action.note { ": " (note) } @else { "." }
                }
            }
            @match &self.obstacle {
                Some(obstacle) => {
                    p.notice.warn { (obstacle) }
                    .buttons { a.button href=(session.and_back(self.back.clone())) { "Go back" } }
                }
                None if self.is_question => { (self.question(session, address, path)) }
                None => { (self.form(session, address, path, state)) }
            }
        };
        layout::page(session, &self.title, content)
    }

    fn way_back<'a>(&'a self, session: &'a Session) -> &'a str {
        session.back.as_deref().unwrap_or(&self.back)
    }

    fn question(&self, session: &Session, address: &Params, path: &str) -> Markup {
        html! {
            form.card.confirm action=(path) {
                @for (name, value) in address.pairs() { input type="hidden" name=(name) value=(value); }
                p.effect { (self.effect) }
                @for field in &self.fields { (field.render(None)) }
                .buttons { button.primary { (self.button) } a.button href=(self.way_back(session)) { "Cancel" } }
            }
        }
    }

    fn form(
        &self,
        session: &Session,
        address: &Params,
        path: &str,
        state: &FormState<'_>,
    ) -> Markup {
        let FormState {
            entered, preview, ..
        } = state;
        let seen = format!(
            "{}.{}",
            self.digest(),
            preview.as_ref().map(Preview::digest).unwrap_or_default()
        );
        let button = match preview {
            None if self.is_previewed => "Show what it would do".to_owned(),
            Some(preview) if preview.has_warnings => format!("{} anyway", self.button),
            Some(_) | None => self.button.to_owned(),
        };
        html! {
            form.card.confirm method="post" action=(address.href(path)) {
                input type="hidden" name="csrf" value=(session.csrf);
                input type="hidden" name="seen" value=(seen);
                input type="hidden" name="once" value=(hex::encode(rand::random::<[u8; 16]>()));
                // The first button is the one that Enter presses, and Enter must not ship an order.
                button hidden disabled {}
                p.effect { (self.effect) }
                @for field in &self.fields { (field.render_in_form(*entered)) }
                @if let Some(preview) = preview { (preview.content) }
                label {
                    span { "Note, for the record. Leave out the buyer's details." }
                    input name="note" maxlength=(MAX_NOTE_CHARS) autocomplete="off"
                        value=[entered.and_then(|entered| entered.text("note"))];
                }
                .buttons { button.primary { (button) } a.button href=(self.way_back(session)) { "Cancel" } }
            }
        }
    }
}
