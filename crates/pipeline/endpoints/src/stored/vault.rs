//! ChaCha20-Poly1305 under the keys in `SHIPONCE_SECRETS_KEY`.
//!
//! A sealed text is its random nonce and then its ciphertext. The first key seals, and each is tried
//! for opening, so a key can be changed while everything runs.

use std::sync::Arc;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use secrecy::SecretSlice;

pub const KEY_VARIABLE: &str = "SHIPONCE_SECRETS_KEY";

/// With no key, it can do nothing.
#[derive(Clone, Default)]
pub struct Vault(Arc<[LessSafeKey]>);

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error("{KEY_VARIABLE} must be 64 hex digits, or several such keys with commas between")]
    InvalidKey,
    #[error("{KEY_VARIABLE} is not set; make one with `openssl rand -hex 32`")]
    NoKey,
    #[error("no key in {KEY_VARIABLE} opens its secrets, or its row has been altered")]
    WrongKey,
}

impl Vault {
    pub fn new(keys: &str) -> Result<Self, VaultError> {
        let key = |digits: &str| {
            let bytes = hex::decode(digits).map_err(|_| VaultError::InvalidKey)?;
            let key =
                UnboundKey::new(&CHACHA20_POLY1305, &bytes).map_err(|_| VaultError::InvalidKey)?;
            Ok(LessSafeKey::new(key))
        };
        let given = keys
            .split(',')
            .map(str::trim)
            .filter(|digits| !digits.is_empty());
        given.map(key).collect::<Result<_, _>>().map(Self)
    }

    pub fn has_key(&self) -> bool {
        !self.0.is_empty()
    }

    /// It opens only with the same `context`.
    pub(crate) fn seal(&self, context: &str, mut text: Vec<u8>) -> Result<Vec<u8>, VaultError> {
        let key = self.0.first().ok_or(VaultError::NoKey)?;
        let nonce: [u8; NONCE_LEN] = rand::random();
        key.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(context),
            &mut text,
        )
        .expect("a secret is far below the cipher's limit");
        Ok([&nonce[..], &text].concat())
    }

    pub(crate) fn open(&self, context: &str, sealed: &[u8]) -> Result<SecretSlice<u8>, VaultError> {
        if !self.has_key() {
            return Err(VaultError::NoKey);
        }
        let (nonce, ciphertext) = sealed.split_first_chunk().ok_or(VaultError::WrongKey)?;
        let open = |key: &LessSafeKey| {
            let mut buffer = ciphertext.to_vec();
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let length = key
                .open_in_place(nonce, Aad::from(context), &mut buffer)
                .ok()?
                .len();
            buffer.truncate(length);
            Some(buffer.into())
        };
        self.0.iter().find_map(open).ok_or(VaultError::WrongKey)
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn vault(digits: &[&str]) -> Vault {
        let keys: Vec<String> = digits.iter().map(|digit| digit.repeat(64)).collect();
        Vault::new(&keys.join(", ")).unwrap()
    }

    #[test]
    fn a_text_opens_under_its_own_key_and_context_only() {
        let sealed = vault(&["a"]).seal("one", b"text".to_vec()).unwrap();
        assert_eq!(
            vault(&["b", "a"])
                .open("one", &sealed)
                .unwrap()
                .expose_secret(),
            b"text"
        );
        assert!(vault(&["b"]).open("one", &sealed).is_err());
        assert!(vault(&["a"]).open("two", &sealed).is_err());
        assert!(vault(&["a"]).open("one", &sealed[..5]).is_err());
        assert!(Vault::new("abcd").is_err());
    }
}
