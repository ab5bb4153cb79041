//! A gateway's signing certificate, for one that signs with RSA.

use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use x509_parser::pem::Pem;

#[derive(Clone, Debug)]
pub struct Certificate {
    public_key: Vec<u8>,
    /// In Unix seconds.
    valid: std::ops::RangeInclusive<i64>,
}

/// The DER bytes of the first block with this label.
pub(crate) fn pem_block(text: &[u8], label: &str) -> Option<Vec<u8>> {
    let mut blocks = Pem::iter_from_buffer(text).map_while(Result::ok);
    blocks
        .find(|block| block.label == label)
        .map(|block| block.contents)
}

impl Certificate {
    /// Reads the first certificate of a PEM file, which in a chain is the signer's own.
    pub fn from_pem(text: &[u8]) -> Option<Self> {
        let der = pem_block(text, "CERTIFICATE")?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
        let validity = certificate.validity();
        Some(Self {
            public_key: certificate.public_key().subject_public_key.data.to_vec(),
            valid: validity.not_before.timestamp()..=validity.not_after.timestamp(),
        })
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8], signed_at: i64) -> bool {
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
        self.valid.contains(&signed_at) && key.verify(message, signature).is_ok()
    }
}
