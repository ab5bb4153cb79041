//! Which mode an endpoint is in.
//!
//! The settings file gives an endpoint one mode. An operator may override it for each class of
//! event, and the override wins until it is unset.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::UnknownWord;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Mode {
    Shadow,
    Dedupe,
    Enforce,
}

/// The kinds of event that can change mode separately.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Class {
    Payment,
    Refund,
    Dispute,
    Other,
}

/// One endpoint's mode in the file, and the operators' overrides of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modes {
    pub file: Mode,
    overrides: BTreeMap<Class, Mode>,
    /// One is `dedupe`, which with no old handler would leave payments to nobody. It is not followed.
    pub has_refused_override: bool,
}

impl Modes {
    pub fn new(
        file: Mode,
        has_old_handler: bool,
        overrides: impl IntoIterator<Item = (Class, Mode)>,
    ) -> Self {
        let can_follow = |(_, mode): &(Class, Mode)| has_old_handler || *mode != Mode::Dedupe;
        let (overrides, refused): (BTreeMap<_, _>, _) = overrides.into_iter().partition(can_follow);
        Self {
            file,
            overrides,
            has_refused_override: !refused.is_empty(),
        }
    }

    /// The mode in force for this class of event.
    pub fn of(&self, class: Class) -> Mode {
        self.overrides.get(&class).copied().unwrap_or(self.file)
    }

    /// Whether any class is in this mode.
    pub fn has(&self, mode: Mode) -> bool {
        Class::VARIANTS.iter().any(|class| self.of(*class) == mode)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_holds_for_its_own_class_only() {
        let modes = Modes::new(Mode::Shadow, true, [(Class::Refund, Mode::Dedupe)]);
        assert_eq!(modes.of(Class::Refund), Mode::Dedupe);
        assert_eq!(modes.of(Class::Payment), Mode::Shadow);
        assert!(modes.has(Mode::Dedupe));
        assert!(!modes.has(Mode::Enforce));
    }
}
