//! The inputs of filters and actions.

use std::fmt::Display;

use maud::{Markup, html};
use shiponce_operations::{OperationError, Result, redact};

use crate::console::params::Params;

pub struct Field {
    name: String,
    label: String,
    hint: String,
    kind: Kind,
    initial: String,
    is_required: bool,
}

enum Kind {
    /// With the input's `type`.
    Line(&'static str),
    Lines,
    /// It is never sent back to the browser.
    Secret,
    /// Each value, and its label.
    Choice(Vec<(String, String)>),
}

impl Field {
    fn new(name: &str, label: &str, kind: Kind) -> Self {
        Self {
            name: name.to_owned(),
            label: label.to_owned(),
            hint: String::new(),
            kind,
            initial: String::new(),
            is_required: false,
        }
    }

    pub fn text(name: &str, label: &str) -> Self {
        Self::new(name, label, Kind::Line("text"))
    }

    pub fn time(name: &str, label: &str) -> Self {
        Self::new(name, label, Kind::Line("datetime-local"))
    }

    pub fn lines(name: &str, label: &str) -> Self {
        Self::new(name, label, Kind::Lines)
    }

    pub fn secret(name: &str, label: &str) -> Self {
        Self::new(name, label, Kind::Secret)
    }

    pub fn choice(name: &str, label: &str, options: &[(&str, &str)]) -> Self {
        let owned = |(value, label): &(&str, &str)| ((*value).to_owned(), (*label).to_owned());
        Self::new(
            name,
            label,
            Kind::Choice(options.iter().map(owned).collect()),
        )
    }

    /// A choice among these words. `none` is the label for choosing no word, if that is allowed.
    pub fn word(name: &str, label: &str, none: Option<&str>, words: &[impl Display]) -> Self {
        let none = none.map(|label| (String::new(), label.to_owned()));
        let words = words
            .iter()
            .map(|word| (word.to_string(), word.to_string()));
        Self::new(
            name,
            label,
            Kind::Choice(none.into_iter().chain(words).collect()),
        )
    }

    pub fn starting_at(self, initial: Option<impl Display>) -> Self {
        Self {
            initial: initial.map(|value| value.to_string()).unwrap_or_default(),
            ..self
        }
    }

    pub fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    pub fn hinted(self, hint: impl Into<String>) -> Self {
        Self {
            hint: hint.into(),
            ..self
        }
    }

    /// Renders a filter or a question, holding what was `entered`.
    pub fn render(&self, entered: Option<&Params>) -> Markup {
        let value = entered.map_or(self.initial.as_str(), |entered| {
            entered.text(&self.name).unwrap_or_default()
        });
        self.input(value, self.is_required, html! {})
    }

    /// Renders a field of an action's form. If the form has been sent, the field keeps what the person changed, and
    /// otherwise shows how things stand now. So a second try neither loses their change nor undoes another person's.
    pub fn render_in_form(&self, entered: Option<&Params>) -> Markup {
        let sent = |name: &str| {
            entered
                .and_then(|entered| entered.text(name))
                .unwrap_or_default()
        };
        let (typed, was) = (sent(&self.name), sent(&self.was_name()));
        if matches!(self.kind, Kind::Secret) {
            let is_lost = !typed.trim().is_empty() || !was.is_empty();
            return html! {
                @if is_lost { input type="hidden" name=(self.was_name()) value="typed"; }
                (self.input("", self.is_required || is_lost, html! {
                    @if is_lost { small.alert { "Type it again: a secret is never sent back to the browser." } }
                }))
            };
        }
        let is_misplaced = typed != was && redact::holds_secret(typed);
        let value = if typed == was || is_misplaced {
            &self.initial
        } else {
            typed
        };
        html! {
            input type="hidden" name=(self.was_name()) value=(self.initial);
            (self.input(value, self.is_required, html! {
                @if is_misplaced { small.alert { "What was typed here looks like a secret, so it is not shown again." } }
                @if entered.is_some() && was != self.initial {
                    small.alert {
                        "Someone has changed this meanwhile. It is now "
                        @if self.initial.is_empty() { "empty" } @else { (self.initial) } "."
                    }
                }
            }))
        }
    }

    /// Refuses a form that had a secret the first time that it was sent, and now has none.
    pub fn check_retyped(&self, entered: &Params) -> Result<()> {
        let was_typed =
            matches!(self.kind, Kind::Secret) && entered.text(&self.was_name()).is_some();
        if was_typed && entered.typed(&self.name).is_none() {
            return Err(OperationError::Invalid(format!(
                "“{}” must be typed again, so nothing was saved; to do without it, cancel and begin again",
                self.label
            )));
        }
        Ok(())
    }

    /// The hidden field that says what this one held when the page was made.
    fn was_name(&self) -> String {
        format!("was.{}", self.name)
    }

    fn input(&self, value: &str, is_required: bool, remark: Markup) -> Markup {
        html! {
            label {
                span { (self.label) }
                @if !self.hint.is_empty() { small { (self.hint) } }
                @match &self.kind {
                    Kind::Line(kind) => {
                        input name=(self.name) type=(kind) value=(value) required[is_required] autocomplete="off";
                    }
                    Kind::Lines => { textarea name=(self.name) rows="6" spellcheck="false" { (value) } }
                    Kind::Secret => {
                        input name=(self.name) type="password" required[is_required] autocomplete="new-password";
                    }
                    Kind::Choice(options) => {
                        select name=(self.name) {
                            @for (option, label) in options {
                                option value=(option) selected[option.eq_ignore_ascii_case(value)] { (label) }
                            }
                        }
                    }
                }
                (remark)
            }
        }
    }
}
