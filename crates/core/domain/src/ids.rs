//! A type for each kind of id, so that one cannot be passed for another.
//!
//! Each is text that has been checked to be safe to store, index and put in an AMQP short string.
//! Names are the operator's, and are short and plain. Keys come from a shop or a gateway, and may
//! hold nearly anything.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{Decode, Postgres, error::BoxDynError, postgres::PgValueRef};

#[derive(Debug, thiserror::Error)]
#[error("must be {0}")]
pub struct InvalidName(&'static str);

struct Rule {
    max_bytes: usize,
    allows: fn(u8) -> bool,
    in_words: &'static str,
}

const NAME: Rule = Rule {
    max_bytes: 40,
    allows: |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'),
    in_words: "1 to 40 characters of a-z, 0-9, _ and -",
};
const KEY: Rule = Rule {
    max_bytes: 128,
    allows: |byte| byte != 0,
    in_words: "1 to 128 bytes with no NUL",
};
const TYPE: Rule = Rule {
    max_bytes: 80,
    allows: |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'),
    in_words: "1 to 80 characters of A-Z, a-z, 0-9, _, . and -",
};

impl Rule {
    fn accepts(&self, text: &str) -> bool {
        (1..=self.max_bytes).contains(&text.len()) && text.bytes().all(self.allows)
    }
}

fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The text itself where it is a key, else its digest, so that distinct texts stay distinct.
pub(crate) fn fitting_key(text: &str) -> String {
    if KEY.accepts(text) {
        text.to_owned()
    } else {
        sha256_hex(text.as_bytes())
    }
}

macro_rules! ids {
    ($rule:ident: $($(#[$doc:meta])* $name:ident,)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                if $rule.accepts(&text) {
                    Ok(Self(text))
                } else {
                    Err(InvalidName($rule.in_words))
                }
            }
        }

        impl Decode<'_, Postgres> for $name {
            fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                Ok(<String as Decode<Postgres>>::decode(value)?.try_into()?)
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                Self::try_from(text.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )+};
}

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident,)+) => {$(
        ids! { KEY: $(#[$doc])* $name, }

        impl $name {
            /// The text itself where it fits, else its SHA-256.
            pub fn fitting(text: &str) -> Self {
                Self(fitting_key(text))
            }
        }
    )+};
}

ids! { NAME:
    /// One merchant among several.
    Tenant,
    /// A space of ids: a gateway, or the name of a `standard` sender.
    GatewayName,
    EndpointName,
}

ids! { TYPE:
    /// The `type` of a message.
    EventType,
}

keys! {
    /// The shop's name for an order.
    Reference,
    PaymentId,
    RefundId,
    DisputeId,
    /// Such as `chargeback`.
    DisputeStage,
    EventId,
    /// A gateway's own name for a kind of event.
    GatewayEventType,
    /// Any id of a gateway's that can be linked to an order, such as a Stripe session's.
    GatewayRef,
    /// The shop's name for a refund.
    MerchantRef,
}

impl Default for Tenant {
    /// The tenant of a shop that names none.
    fn default() -> Self {
        Self("default".to_owned())
    }
}

impl EventId {
    /// The id of an event that has none.
    pub fn digest(body: &[u8]) -> Self {
        Self(sha256_hex(body))
    }
}

impl PaymentId {
    /// The shop may link an order to a payment's own id, as to any other of the gateway's.
    pub fn to_gateway_ref(&self) -> GatewayRef {
        GatewayRef(self.0.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct OrderKey {
    pub tenant: Tenant,
    pub reference: Reference,
}

/// One payment among a tenant's. It is written `gateway:id`.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
pub struct PaymentKey {
    pub gateway: GatewayName,
    #[serde(rename = "payment_id")]
    pub id: PaymentId,
}

impl fmt::Display for PaymentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.gateway, self.id)
    }
}

impl FromStr for PaymentKey {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let (gateway, id) = text.split_once(':').ok_or(InvalidName("gateway:id"))?;
        Ok(Self {
            gateway: gateway.parse()?,
            id: id.parse()?,
        })
    }
}

/// A message's dedupe key: `tenant:type:key`.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
pub struct MessageId(String);

impl MessageId {
    /// A key of over 128 bytes is replaced by its SHA-256.
    pub fn new(tenant: &Tenant, event_type: &str, key: &str) -> Self {
        Self(format!("{tenant}:{event_type}:{}", fitting_key(key)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payment_key_reads_back_even_with_colons_in_the_id() {
        let key: PaymentKey = "payu:a:b".parse().unwrap();
        assert_eq!(key.id.as_str(), "a:b");
        assert_eq!(key.to_string(), "payu:a:b");
    }

    #[test]
    fn keys_that_are_too_long_stay_distinct() {
        let id = |last| MessageId::new(&Tenant::default(), "t", &format!("{:0128}{last}", 0));
        assert_ne!(id('a'), id('b'));
        assert_eq!(id('a').as_str().len(), "default:t:".len() + 64);
    }
}
