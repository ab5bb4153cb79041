//! PayU's reverse hash: SHA-512 over the salt and some of the form's fields, joined by pipes.
//!
//! Some fields are hashed only by some of PayU's SDKs. Verifying works out the digest of each
//! variant that the form allows, and accepts any of them.

use sha2::{Digest, Sha512};

use super::settings::Settings;
use crate::{Rejection, form::Form, signature::any_match};

const LATER_UDFS: [&str; 5] = ["udf10", "udf9", "udf8", "udf7", "udf6"];
/// The fields that end every hash, in order.
const TAIL: [&str; 11] = [
    "udf5",
    "udf4",
    "udf3",
    "udf2",
    "udf1",
    "email",
    "firstname",
    "productinfo",
    "amount",
    "txnid",
    "key",
];
/// With `TAIL`, the fields that may not be repeated.
const OTHERS: [&str; 7] = [
    "status",
    "hash",
    "mihpayid",
    "unmappedstatus",
    "additionalCharges",
    "additional_charges",
    "splitInfo",
];

/// Which optional parts a hash includes. PayU's own SDKs disagree, so each possible one is tried.
#[derive(Clone, Copy, Default)]
struct Variant<'a> {
    charges: Option<&'a [u8]>,
    split: Option<&'a [u8]>,
    has_later_udfs: bool,
}

fn digest(form: &Form, salt: &[u8], variant: Variant) -> Vec<u8> {
    let mut parts = Vec::from_iter(variant.charges);
    parts.extend([salt, form.get("status")]);
    parts.extend(variant.split);
    for name in LATER_UDFS {
        parts.push(if variant.has_later_udfs {
            form.get(name)
        } else {
            &[]
        });
    }
    parts.extend(TAIL.map(|name| form.get(name)));
    Sha512::digest(parts.join(&b'|')).to_vec()
}

fn charges(form: &Form) -> Option<&[u8]> {
    form.all("additionalCharges")
        .chain(form.all("additional_charges"))
        .next()
}

fn variants(form: &Form) -> Vec<Variant<'_>> {
    let mut variants = vec![Variant::default()];
    if let Some(charges) = charges(form) {
        variants.push(Variant {
            charges: Some(charges),
            ..Variant::default()
        });
    }
    if let Some(split) = form.all("splitInfo").next() {
        for mut variant in variants.clone() {
            variant.split = Some(split);
            variants.push(variant);
        }
    }
    if LATER_UDFS.iter().any(|name| !form.get(name).is_empty()) {
        for mut variant in variants.clone() {
            variant.has_later_udfs = true;
            variants.push(variant);
        }
    }
    variants
}

/// The formula has no escaping, and two readers of a repeated field may each take another copy.
fn is_ambiguous(form: &Form) -> bool {
    let has_pipe = |name: &&str| form.get(name).contains(&b'|');
    let is_repeated = |name: &&str| form.all(name).count() > 1;
    ["status", "amount", "txnid"].iter().any(has_pipe)
        || TAIL.iter().chain(&OTHERS).any(is_repeated)
}

pub(super) fn verify(settings: &Settings, form: &Form) -> Result<(), Rejection> {
    if form.get("hash").is_empty() {
        return Err(Rejection::Missing);
    }
    if is_ambiguous(form) {
        return Err(Rejection::Malformed);
    }
    if form.get("key") != settings.merchant_key.as_bytes() {
        return Err(Rejection::Mismatch);
    }
    let offered = hex::decode(form.get("hash")).map_err(|_| Rejection::Malformed)?;
    let variants = variants(form);
    let salt = settings.secret.key();
    let expected = variants.iter().map(|variant| digest(form, salt, *variant));
    any_match(expected, &[offered])
}

pub(super) fn sign(settings: &Settings, form: &mut Form) {
    form.set("key", &settings.merchant_key);
    let variant = Variant {
        charges: charges(form).filter(|value| !value.is_empty()),
        split: form.all("splitInfo").find(|value| !value.is_empty()),
        has_later_udfs: false,
    };
    let hash = digest(form, settings.secret.key(), variant);
    form.set("hash", &hex::encode(hash));
}

/// The fields that every hash covers.
pub(super) fn signed_content(form: &Form) -> Vec<u8> {
    TAIL.map(|name| form.get(name)).join(&b'|')
}
