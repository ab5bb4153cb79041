//! Which of PayU's shapes a body has.
//!
//! Verifying and reading both start here. So a body that was accepted on a payment's hash is never
//! read as a refund or a dispute, which no hash covers.

use crate::{
    form::Form,
    json::{self, Object},
};

/// Any of these marks a payment, at the top of a JSON body or one level down.
const PAYMENT_ID_FIELDS: [&str; 3] = ["txnid", "merchantTransactionId", "mihpayid"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JsonShape {
    Refund,
    Dispute,
    /// The payment form's fields, with their hash.
    HashedPayment,
    /// A payment with no hash, or in a layout that is not known.
    OtherPayment,
    Other,
}

impl JsonShape {
    pub fn of(object: &Object) -> Self {
        if object.field("action").lowercase() == "refund" {
            Self::Refund
        } else if object.field("event").text() == "dispute" {
            Self::Dispute
        } else if object.field("txnid").is_present() && object.field("hash").is_present() {
            Self::HashedPayment
        } else if !object.field("action").is_present() && holds_payment(object) {
            Self::OtherPayment
        } else {
            Self::Other
        }
    }
}

fn holds_payment(object: &Object) -> bool {
    let mut members = object.members().iter();
    names_payment(object)
        || members.any(|member| Object::parse(member.raw).is_ok_and(|inner| names_payment(&inner)))
}

fn names_payment(object: &Object) -> bool {
    PAYMENT_ID_FIELDS
        .iter()
        .any(|name| object.field(name).is_present())
}

/// The fields of a hashed payment, whether it came as a form or as JSON.
pub(super) fn hashed_payment(body: &[u8]) -> Option<Form> {
    if !json::looks_like_object(body) {
        return Some(Form::parse(body));
    }
    let text = json::repair(body);
    let object = Object::parse(&text).ok()?;
    if JsonShape::of(&object) != JsonShape::HashedPayment {
        return None;
    }
    Some(Form::from_json(&object))
}
