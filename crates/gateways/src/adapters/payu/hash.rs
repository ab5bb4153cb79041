//! PayU's reverse hash: SHA-512 over the salt and some of the form's fields, joined by pipes.

use sha2::{Digest, Sha512};

use crate::{EndpointSettings, Rejection, form::Form, signature::any_match};

const LATER_UDFS: [&str; 5] = ["udf10", "udf9", "udf8", "udf7", "udf6"];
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
    parts.extend(LATER_UDFS.map(|name| {
        if variant.has_later_udfs {
            form.get(name)
        } else {
            &[]
        }
    }));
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
        variants.extend(variants.clone().into_iter().map(|variant| Variant {
            split: Some(split),
            ..variant
        }));
    }
    if LATER_UDFS.iter().any(|name| !form.get(name).is_empty()) {
        variants.extend(variants.clone().into_iter().map(|variant| Variant {
            has_later_udfs: true,
            ..variant
        }));
    }
    variants
}

pub(super) fn verify(settings: &EndpointSettings, form: &Form) -> Result<(), Rejection> {
    if form.get("hash").is_empty() {
        return Err(Rejection::Missing);
    }
    // The formula has no escaping, and two readers of a repeated field may each take another copy.
    let is_ambiguous = ["status", "amount", "txnid"]
        .iter()
        .any(|name| form.get(name).contains(&b'|'))
        || TAIL
            .iter()
            .chain(&OTHERS)
            .any(|name| form.all(name).count() > 1);
    if is_ambiguous {
        return Err(Rejection::Malformed);
    }
    if Some(form.get("key")) != settings.merchant_key.as_ref().map(String::as_bytes) {
        return Err(Rejection::Mismatch);
    }
    let expected = settings.keys().flat_map(|salt| {
        variants(form)
            .into_iter()
            .map(move |v| digest(form, salt, v))
    });
    any_match(expected, &Vec::from_iter(hex::decode(form.get("hash"))))
}

pub(super) fn sign(settings: &EndpointSettings, form: &mut Form) {
    form.fields
        .retain(|(name, _)| name != "hash" && name != "key");
    form.fields.push((
        "key".to_owned(),
        settings
            .merchant_key
            .clone()
            .unwrap_or_default()
            .into_bytes(),
    ));
    let is_filled = |value: &&[u8]| !value.is_empty();
    let (charges, split) = (
        charges(form).filter(is_filled),
        form.all("splitInfo").find(is_filled),
    );
    let hash = hex::encode(digest(
        form,
        settings.signing_key(),
        Variant {
            charges,
            split,
            has_later_udfs: false,
        },
    ));
    form.fields.push(("hash".to_owned(), hash.into_bytes()));
}

/// The fields that every hash covers.
pub(super) fn signed_content(form: &Form) -> Vec<u8> {
    TAIL.map(|name| form.get(name)).join(&b'|')
}
