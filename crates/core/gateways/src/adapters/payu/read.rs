//! What PayU's payment forms and its JSON notices say.
//!
//! A form is about a payment, and a notice about a refund or a dispute. The payment's id is the
//! shop's `txnid`, because that is hashed. A dispute names only PayU's own `mihpayid`, which is
//! kept as the payment's alias. Each try of one `txnid` has a `mihpayid` of its own, so that is also
//! the attempt. PayU sends no event id, so one is made from the ids and the status.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};
use shiponce_domain::{
    Capture, Claim, Dispute, DisputeResult, EventId, Fact, GatewayRef, Minor, PaymentEvent,
    PaymentId, PaymentLocator, Rank, Refund, RefundStatus, Time,
};

use super::{
    body::{JsonShape, hashed_payment},
    hash,
    settings::{ReferenceField, Settings},
};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims, derived_event_id},
    form::Form,
    json::{self, Object},
};

/// The stage at which a dispute begins.
const FIRST_STAGE: &str = "chargeback";

/// The statuses of a dispute that is not decided.
const OPEN_STATUSES: [&str; 7] = [
    "new",
    "pending response",
    "pending doc review",
    "insufficient document",
    "submitted to bank",
    "bank comm sent",
    "under review",
];
/// A notice that has one of these is about a payment.
const PAYMENT_FIELDS: [&str; 6] = [
    "txnid",
    "merchantTxnId",
    "mihpayid",
    "txn_id",
    "request_id",
    "cb_id",
];

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    if !json::looks_like_object(body) {
        return Ok(payment_form(settings, &Form::parse(body)));
    }
    let text = json::repair(body);
    let notice = Object::parse(&text)?;
    match JsonShape::of(&notice) {
        JsonShape::Refund => Ok(refund_notice(settings, &notice)),
        JsonShape::Dispute => Ok(dispute_notice(settings, &notice)),
        JsonShape::HashedPayment => Ok(payment_form(settings, &Form::from_json(&notice))),
        JsonShape::OtherPayment => {
            let problem = "is a payment as JSON, without `txnid` and `hash` at its top level";
            Err(Unreadable::new("the body", problem).about(notice.field("txnid").optional_id()))
        }
        JsonShape::Other => Ok(other_notice(&notice)),
    }
}

pub(super) fn content(body: &[u8]) -> Vec<u8> {
    if let Some(form) = hashed_payment(body) {
        return hash::signed_content(&form);
    }
    json::canonical(body, |name| {
        matches!(name, "merchantTxnId" | "amt" | "txn_id" | "cb_amount")
    })
}

/// A form becomes an object of strings.
pub(super) fn payload(body: &[u8]) -> Result<Box<RawValue>, Unreadable> {
    if json::looks_like_object(body) {
        return json::payload(body);
    }
    let form = Form::parse(body);
    let mut object = BTreeMap::new();
    for entry in &form.entries {
        object.insert(&entry.name, String::from_utf8_lossy(&entry.value));
    }
    to_raw_value(&object).map_err(|_| Unreadable::not_json())
}

fn payment_form(settings: &Settings, form: &Form) -> Parsed {
    let txnid = form.field("txnid");
    let mihpayid = form.field("mihpayid");
    let status = form.field("status").lowercase();
    let detail = form.field("unmappedstatus").lowercase();
    Parsed {
        event_id: Some(derived_event_id(&[
            txnid.text(),
            mihpayid.text(),
            &status,
            &detail,
        ])),
        event_type: format!("payment.{status}"),
        gateway_time: form.field("addedon").indian_time(),
        meaning: payment(settings, form, &status, &detail)
            .map_err(|fault| fault.about(txnid.optional_id())),
    }
}

pub(super) fn payment(
    settings: &Settings,
    form: &Form,
    status: &str,
    detail: &str,
) -> Result<Meaning, Unreadable> {
    let payment_id: PaymentId = form.field("txnid").id()?;
    let amount = || form.field("amount").major(settings.currency.clone());
    let mihpayid: Option<GatewayRef> = form.field("mihpayid").optional_id();
    let fact = match (status, detail) {
        ("success", "captured") => Fact::Captured(Capture {
            attempt: mihpayid.clone(),
            ..capture(settings, form)?
        }),
        ("success", "auth") => Fact::authorized(amount()?),
        ("success" | "failure" | "failed", "cancelled") => Fact::Cancelled,
        ("success", _) | ("failure" | "failed", "captured" | "auth") => {
            return Err(Unreadable::unknown("`unmappedstatus`", detail));
        }
        ("failure" | "failed", _) => Fact::Failed {
            attempt: mihpayid.clone(),
        },
        ("pending", _) => Fact::Pending,
        _ => return Err(Unreadable::unknown("`status`", status)),
    };
    let mut report = PaymentEvent::new(payment_id, fact);
    report.alias = mihpayid;
    report.claims = match &settings.reference_field {
        ReferenceField::Udf(udf) if form.field(udf).is_present() => {
            claims(&[(Rank::Key, form.field(udf))])?
        }
        ReferenceField::Udf(_) | ReferenceField::Txnid => {
            vec![Claim::new(Rank::Field, form.field("txnid").id()?)]
        }
    };
    Ok(report.into())
}

/// `amount` is what the shop asked for. After a discount, the buyer pays and gets back less.
fn capture(settings: &Settings, form: &Form) -> Result<Capture, Unreadable> {
    let amount = form.field("amount").major(settings.currency.clone())?;
    let mut capture = Capture::of(amount);
    let debited = form.field("net_amount_debit");
    if let Some(debited) = debited.if_present(|field| field.major(settings.currency.clone()))?
        && debited.minor > Minor::ZERO
        && debited.minor < capture.charged.minor
    {
        capture.charged = debited;
    }
    Ok(capture)
}

fn refund_notice(settings: &Settings, notice: &Object) -> Parsed {
    let status = notice.field("status").lowercase();
    let txnid = notice.field("merchantTxnId");
    Parsed {
        event_id: notice_id("refund", notice.field("request_id"), &status),
        event_type: format!("refund.{status}"),
        gateway_time: notice_time(notice),
        meaning: refund(settings, notice, &status)
            .map_err(|fault| fault.about(txnid.optional_id())),
    }
}

fn refund(settings: &Settings, notice: &Object, status: &str) -> Result<Meaning, Unreadable> {
    let txnid = notice.field("merchantTxnId");
    let payment_id: PaymentId = txnid.id()?;
    let status = match status {
        "success" => RefundStatus::Succeeded,
        "failure" | "failed" => RefundStatus::Failed,
        "pending" | "queued" | "requested" => RefundStatus::Pending,
        other => return Err(Unreadable::unknown("`status`", other)),
    };
    let refund_id = notice.field("request_id").id()?;
    let amount = notice.field("amt").major(settings.currency.clone())?;
    let refund = Refund {
        attempt: notice.field("mihpayid").optional_id(),
        merchant_ref: notice.field("token").optional_id(),
        ..Refund::new(refund_id, status, amount)
    };
    let mut report = PaymentEvent::new(payment_id, Fact::Refund(refund));
    report.claims = match settings.reference_field {
        ReferenceField::Txnid => vec![Claim::new(Rank::Field, txnid.id()?)],
        // A notice has no udf, and a `txnid` that happens to equal some reference is no match.
        ReferenceField::Udf(_) => Vec::new(),
    };
    Ok(report.into())
}

fn dispute_notice(settings: &Settings, notice: &Object) -> Parsed {
    let status = notice.field("cb_status").lowercase();
    // Each stage goes through the same statuses, under one `cb_id`.
    let step = match notice.field("cb_type").lowercase().as_str() {
        "" | FIRST_STAGE => status.clone(),
        stage => format!("{stage}:{status}"),
    };
    Parsed {
        event_id: notice_id("dispute", notice.field("cb_id"), &step),
        event_type: "dispute".to_owned(),
        gateway_time: notice_time(notice),
        meaning: dispute(settings, notice, &status),
    }
}

fn dispute(settings: &Settings, notice: &Object, status: &str) -> Result<Meaning, Unreadable> {
    let amount = notice.field("cb_amount").major(settings.currency.clone())?;
    let result = match status {
        "closed in merchant favour" => Some(DisputeResult::Won),
        "closed customer favour" | "closed under fraud liability" => Some(DisputeResult::Lost),
        open if OPEN_STATUSES.contains(&open) => None,
        other => return Err(Unreadable::unknown("`cb_status`", other)),
    };
    let stage = notice.field("cb_type").lowercase();
    let stage = if stage.is_empty() {
        FIRST_STAGE
    } else {
        &stage
    };
    let dispute = Dispute {
        decided_at: notice.field("updated_at").time(),
        ..Dispute::new(notice.field("cb_id").id()?, stage, result).of(Some(amount))
    };
    let report = PaymentEvent {
        payment: PaymentLocator::Alias(notice.field("txn_id").id()?),
        facts: vec![Fact::Dispute(dispute)],
        links: Vec::new(),
        claims: Vec::new(),
        alias: None,
    };
    Ok(report.into())
}

fn other_notice(notice: &Object) -> Parsed {
    let kind = notice.field("action").or(notice.field("event"));
    let is_about_money = PAYMENT_FIELDS
        .iter()
        .any(|name| notice.field(name).is_present());
    let txnid = notice.field("merchantTxnId").or(notice.field("txnid"));
    Parsed {
        event_id: None,
        event_type: kind.lowercase(),
        gateway_time: None,
        meaning: if is_about_money {
            Err(kind.unknown().about(txnid.optional_id()))
        } else {
            Ok(Meaning::unhandled_type(None))
        },
    }
}

fn notice_id(family: &str, id: Field, status: &str) -> Option<EventId> {
    if !id.is_present() {
        return None;
    }
    Some(derived_event_id(&[family, id.text(), status]))
}

fn notice_time(notice: &Object) -> Option<Time> {
    let time = notice.field("updated_at").or(notice.field("created_at"));
    time.time()
}
