//! What PayU's payment forms and its JSON notices say.
//!
//! A form is about a payment, and a notice about a refund or a dispute. The payment's id is the
//! shop's `txnid`, because that is hashed. A dispute names only PayU's own `mihpayid`, which is
//! kept as the payment's alias. PayU sends no event id, so one is made from the ids and the status.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};
use shiponce_domain::{
    Claim, Dispute, DisputeResult, DisputeStage, EventId, Fact, PaymentEvent, PaymentId,
    PaymentLocator, Rank, Refund, RefundStatus, Releases, Time,
};

use super::{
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

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    if !json::looks_like_object(body) {
        return Ok(payment_form(settings, &Form::parse(body)));
    }
    let text = json::repair(body);
    let notice = Object::parse(&text)?;
    if notice.field("action").lowercase() == "refund" {
        Ok(refund_notice(settings, &notice))
    } else if notice.field("event").text() == "dispute" {
        Ok(dispute_notice(settings, &notice))
    } else {
        Ok(other_notice(&notice))
    }
}

pub(super) fn content(body: &[u8]) -> Vec<u8> {
    if !json::looks_like_object(body) {
        return hash::signed_content(&Form::parse(body));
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
    // PayU names no zone. Its times are taken to be India's.
    let added_on = format!("{}+05:30", form.field("addedon").text());
    Parsed {
        event_id: Some(derived_event_id(&[
            txnid.text(),
            mihpayid.text(),
            &status,
            &detail,
        ])),
        event_type: format!("payment.{status}"),
        gateway_time: Field::new("addedon", added_on).time(),
        meaning: payment(settings, form, &status, &detail)
            .map_err(|fault| fault.about(txnid.optional_id())),
    }
}

fn payment(
    settings: &Settings,
    form: &Form,
    status: &str,
    detail: &str,
) -> Result<Meaning, Unreadable> {
    let payment_id: PaymentId = form.field("txnid").id()?;
    let amount = || form.field("amount").major(settings.currency.clone());
    let fact = match (status, detail) {
        ("success", "captured" | "") => Fact::captured(amount()?),
        ("success", "auth") => Fact::authorized(amount()?),
        ("success" | "failure" | "failed", "cancelled") => Fact::Cancelled,
        ("failure" | "failed", _) => Fact::FAILED,
        ("pending", _) => Fact::Pending,
        _ => {
            let status = format!("{status} {detail}");
            return Ok(Meaning::unknown_status(&status, Some(payment_id)));
        }
    };
    let mut report = PaymentEvent::new(payment_id, fact);
    // The hash leaves out `mihpayid`, and the buyer sees the hash. Only the token vouches for it.
    if settings.url_token.is_some() {
        report.alias = form.field("mihpayid").optional_id();
    }
    report.claims = match &settings.reference_field {
        ReferenceField::Txnid => vec![Claim::new(Rank::Field, form.field("txnid").id()?)],
        ReferenceField::Udf(udf) => claims(&[
            (Rank::Key, form.field(udf)),
            (Rank::Field, form.field("txnid")),
        ])?,
    };
    Ok(report.into())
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
        other => return Ok(Meaning::unknown_status(other, Some(payment_id))),
    };
    let refund = Refund {
        currency: None,
        attempt: None,
        releases: Releases::Never,
        has_shared_id: false,
        is_folded: false,
        refund_id: notice.field("request_id").id()?,
        status,
        amount_minor: notice.field("amt").major(settings.currency.clone())?.minor,
        merchant_ref: notice.field("token").optional_id(),
        gateway_time: None,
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
    Parsed {
        event_id: notice_id("dispute", notice.field("cb_id"), &status),
        event_type: "dispute".to_owned(),
        gateway_time: notice_time(notice),
        meaning: dispute(settings, notice, &status),
    }
}

fn dispute(settings: &Settings, notice: &Object, status: &str) -> Result<Meaning, Unreadable> {
    let stage = notice.field("cb_type").lowercase().parse();
    let amount = notice.field("cb_amount").major(settings.currency.clone());
    let result = match status {
        "closed in merchant favour" => Some(DisputeResult::Won),
        "closed customer favour" | "closed under fraud liability" => Some(DisputeResult::Lost),
        other if other.starts_with("closed") => Some(DisputeResult::Closed),
        _ => None,
    };
    let dispute = Dispute {
        appealable_at: None,
        dispute_id: notice.field("cb_id").id()?,
        stage: stage.unwrap_or_else(|_| DisputeStage::fitting("chargeback")),
        amount_minor: amount.ok().map(|disputed| disputed.minor),
        result,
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
    Parsed {
        event_id: None,
        event_type: notice.field("action").or(notice.field("event")).lowercase(),
        gateway_time: None,
        meaning: Ok(Meaning::unhandled_type(None)),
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
