//! The key that the simulated PayPal signs with, made once for each run.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use ring::{rand::SystemRandom, rsa::KeyPair, signature::RSA_PKCS1_SHA256};
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};

static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
    let words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout -";
    let made = Command::new("openssl")
        .args(words.split(' '))
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    let path = crate::scratch().keep().join("paypal.pem");
    std::fs::write(&path, made.stdout).unwrap();
    path
});

static KEY: LazyLock<KeyPair> = LazyLock::new(|| {
    let key = PrivatePkcs8KeyDer::from_pem_file(certificate_file()).unwrap();
    KeyPair::from_pkcs8(key.secret_pkcs8_der()).unwrap()
});

/// It holds the certificate and its private key.
pub fn certificate_file() -> &'static Path {
    &FILE
}

pub(super) fn sign(message: &str) -> Vec<u8> {
    let mut signature = vec![0; KEY.public().modulus_len()];
    KEY.sign(
        &RSA_PKCS1_SHA256,
        &SystemRandom::new(),
        message.as_bytes(),
        &mut signature,
    )
    .unwrap();
    signature
}
