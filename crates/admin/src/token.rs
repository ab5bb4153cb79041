//! The admin token, and the seals that the console makes with it.

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Holds a digest, so that a comparison does not give away the token's length.
#[derive(Clone)]
pub(crate) struct Token([u8; 32]);

impl Token {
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

    pub fn has_sealed(&self, purpose: &str, text: &str, seal: &str) -> bool {
        self.seal(purpose, text)
            .as_bytes()
            .ct_eq(seal.as_bytes())
            .into()
    }
}
