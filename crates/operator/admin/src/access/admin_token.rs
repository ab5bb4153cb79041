//! The admin token, and the seals that the console makes with it.

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Holds a digest, so that a comparison does not give away the token's length.
#[derive(Clone)]
pub(crate) struct AdminToken([u8; 32]);

impl AdminToken {
    pub fn new(token: &SecretString) -> Self {
        Self(Sha256::digest(token.expose_secret()).into())
    }

    pub fn is(&self, offered: &str) -> bool {
        Sha256::digest(offered).as_slice().ct_eq(&self.0).into()
    }

    /// Any replica can check a seal, and a new token voids them all.
    pub fn seal(&self, purpose: &str, text: &str) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        hex::encode(
            mac.chain_update(purpose)
                .chain_update([0])
                .chain_update(text)
                .finalize()
                .into_bytes(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_is_the_token() {
        let token = AdminToken::new(&"sesame".into());
        assert!(token.is("sesame"));
        for other in ["", "sesam", "sesame ", "SESAME"] {
            assert!(!token.is(other), "{other:?}");
        }
    }

    #[test]
    fn a_seal_holds_for_one_purpose_one_text_and_one_token() {
        let token = AdminToken::new(&"sesame".into());
        let seal = token.seal("session", "text");
        assert_eq!(token.seal("session", "text"), seal);
        assert_ne!(token.seal("csrf", "text"), seal);
        assert_ne!(token.seal("session", "other"), seal);
        assert_ne!(token.seal("sessiont", "ext"), seal);
        assert_ne!(AdminToken::new(&"new".into()).seal("session", "text"), seal);
    }
}
