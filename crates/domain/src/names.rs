//! Text that is safe to store, index and put in an AMQP short string.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Debug, thiserror::Error)]
#[error("must be {0}")]
pub struct InvalidName(&'static str);

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $rule:literal, $max_bytes:literal, $allows:expr) => {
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
                let fits = (1..=$max_bytes).contains(&text.len()) && text.bytes().all($allows);
                if fits { Ok(Self(text)) } else { Err(InvalidName($rule)) }
            }
        }

        impl std::str::FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                Self::try_from(text.to_owned())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_text!(
    /// A tenant, a gateway or an endpoint.
    Name,
    "1 to 40 characters of a-z, 0-9, _ and -",
    40,
    |b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-')
);

checked_text!(
    /// The shop's reference, or an id chosen by a gateway.
    Key,
    "1 to 128 bytes with no NUL",
    128,
    |b| b != 0
);

checked_text!(
    /// The `type` of a message.
    EventType,
    "1 to 80 characters of A-Z, a-z, 0-9, _, . and -",
    80,
    |b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'.' | b'-')
);

impl Name {
    /// The tenant of a shop that names none.
    pub fn default_tenant() -> Self {
        Self("default".to_owned())
    }
}

impl Key {
    /// The SHA-256 of `bytes` in hex.
    pub fn digest(bytes: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// The text itself where it fits, else its digest, so that distinct texts stay distinct.
    pub fn fitting(text: &str) -> Self {
        text.parse()
            .unwrap_or_else(|_| Self::digest(text.as_bytes()))
    }
}

pub type Tenant = Name;
pub type GatewayName = Name;
pub type EndpointName = Name;
pub type Reference = Key;
pub type PaymentId = Key;
pub type RefundId = Key;
pub type DisputeId = Key;
pub type DisputeStage = Key;
pub type EventId = Key;
pub type GatewayEventType = Key;
pub type GatewayRef = Key;
pub type MerchantRef = Key;

/// One payment among a tenant's. It is written `gateway:id` in a message's id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PaymentKey {
    pub gateway: GatewayName,
    pub id: PaymentId,
}

impl std::fmt::Display for PaymentKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.gateway, self.id)
    }
}

impl std::str::FromStr for PaymentKey {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let (gateway, id) = text.split_once(':').ok_or(InvalidName("gateway:id"))?;
        Ok(Self {
            gateway: gateway.parse()?,
            id: id.parse()?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OrderKey {
    pub tenant: Tenant,
    pub reference: Reference,
}

/// A message's dedupe key: `tenant:type:key`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MessageId(String);

impl MessageId {
    /// A key of over 128 bytes is replaced by its digest.
    pub fn new(tenant: &Tenant, event_type: &str, key: &str) -> Self {
        Self(format!("{tenant}:{event_type}:{}", Key::fitting(key)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PaymentId {
    /// The shop may link an order to a payment's own id, as to any other of the gateway's.
    pub fn to_gateway_ref(&self) -> GatewayRef {
        self.clone()
    }
}
