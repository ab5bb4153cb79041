//! Which mode an endpoint is in.
//!
//! The settings file gives an endpoint one mode. An operator may override it for each class of
//! event, and the override wins until it is unset.

use std::collections::BTreeMap;

use crate::words;

words! {
    Mode {
        Shadow = "shadow",
        Dedupe = "dedupe",
        Enforce = "enforce",
    }
}

words! {
    /// The kinds of event that can change mode separately.
    Class {
        Payment = "payment",
        Refund = "refund",
        Dispute = "dispute",
        Other = "other",
    }
}

/// One endpoint's mode in the file, and the operators' overrides of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modes {
    pub file: Mode,
    pub overrides: BTreeMap<Class, Mode>,
}

impl Modes {
    /// The mode in force for this class of event.
    pub fn of(&self, class: Class) -> Mode {
        self.overrides.get(&class).copied().unwrap_or(self.file)
    }

    /// Whether any class is in this mode.
    pub fn has(&self, mode: Mode) -> bool {
        Class::ALL.iter().any(|class| self.of(*class) == mode)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_holds_for_its_own_class_only() {
        let modes = Modes {
            file: Mode::Shadow,
            overrides: [(Class::Refund, Mode::Dedupe)].into(),
        };
        assert_eq!(modes.of(Class::Refund), Mode::Dedupe);
        assert_eq!(modes.of(Class::Payment), Mode::Shadow);
        assert!(modes.has(Mode::Dedupe));
        assert!(!modes.has(Mode::Enforce));
    }
}
