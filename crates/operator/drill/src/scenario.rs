//! The ways in which gateways deliver. `sender` acts each of them out.

use serde::Serialize;
use shiponce_domain::UnknownWord;
use strum::{EnumString, IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Scenario {
    Sequence,
    Concurrent,
    Changed,
    Shuffled,
    Stalled,
}

impl Scenario {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Sequence => "each event twice, one after the other",
            Self::Concurrent => "two copies of each event at once",
            Self::Changed => "each event, and then its id again with other amounts",
            Self::Shuffled => "two copies of each event, all in a random order",
            Self::Stalled => {
                "a retry while the first attempt hangs halfway through its body. It proves that a \
                 slow upload neither blocks the retry for good nor ships again when it ends. The \
                 two do not race inside the handler: `concurrent` tests that"
            }
        }
    }
}
