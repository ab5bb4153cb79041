//! A webhook's or a message's exact bytes, as one member of a line of JSON.
//!
//! Flatten it into the line. Bytes that are UTF-8 go under `body` as text, so that `zgrep` finds
//! them. Any others go under `body_base64`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StoredBody {
    #[serde(rename = "body")]
    Text(String),
    #[serde(rename = "body_base64")]
    Base64(String),
}

#[derive(Debug, thiserror::Error)]
#[error("body_base64: {0}")]
pub struct DamagedBody(base64::DecodeError);

impl From<Vec<u8>> for StoredBody {
    fn from(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Base64(BASE64_STANDARD.encode(error.as_bytes())),
        }
    }
}

impl StoredBody {
    pub fn bytes(&self) -> Result<Vec<u8>, DamagedBody> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Base64(text) => BASE64_STANDARD.decode(text).map_err(DamagedBody),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_readable_and_other_bytes_stay_exact() {
        for (bytes, stored) in [
            (b"a=1".to_vec(), json!({ "body": "a=1" })),
            (vec![0xff, 0], json!({ "body_base64": "/wA=" })),
        ] {
            let body = StoredBody::from(bytes.clone());
            assert_eq!(json!(body), stored);
            assert_eq!(body.bytes().expect("it was just encoded"), bytes);
        }
    }

    #[test]
    fn damaged_base64_names_its_member() {
        let error = StoredBody::Base64("!".to_owned()).bytes();
        assert!(error.is_err_and(|error| error.to_string().contains("body_base64")));
    }
}
