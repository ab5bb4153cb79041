//! The inputs of filters and actions.

use std::fmt::Display;

use maud::{Markup, html};

use crate::console::params::Params;

pub struct Field {
    name: String,
    label: String,
    kind: Kind,
    initial: String,
    is_required: bool,
}

enum Kind {
    /// With the input's `type`.
    Line(&'static str),
    Lines,
    /// What was typed may hold a secret, so a refused form has the initial text again.
    SecretLines,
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

    pub fn secret_lines(name: &str, label: &str) -> Self {
        Self::new(name, label, Kind::SecretLines)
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

    /// Renders the field, holding what was `entered` if the form has been sent before.
    pub fn render(&self, entered: Option<&Params>) -> Markup {
        let value = match entered {
            Some(entered) => entered.text(&self.name).unwrap_or_default(),
            None => &self.initial,
        };
        html! {
            label {
                span { (self.label) }
                @match &self.kind {
                    Kind::Line(kind) => {
                        input name=(self.name) type=(kind) value=(value) required[self.is_required] autocomplete="off";
                    }
                    Kind::Lines => { textarea name=(self.name) rows="6" spellcheck="false" { (value) } }
                    Kind::SecretLines => { textarea name=(self.name) rows="6" spellcheck="false" { (self.initial) } }
                    Kind::Secret => {
                        input name=(self.name) type="password" required[self.is_required] autocomplete="new-password";
                    }
                    Kind::Choice(options) => {
                        select name=(self.name) {
                            @for (option, label) in options {
                                option value=(option) selected[option == value] { (label) }
                            }
                        }
                    }
                }
            }
        }
    }
}
