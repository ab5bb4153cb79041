//! What was fetched from PayU of one `txnid`: the `payment` as `verify_payment` gives it, the
//! `attempts` that its list shows, and its `refunds`.
//!
//! Each attempt is put in the words of a payment form. `verify_payment` says more than the list, so
//! the list's row counts only for another attempt.

use shiponce_domain::{Fact, PaymentEvent, Refund, RefundStatus};

use super::{read, settings::Settings};
use crate::{Meaning, Unreadable, fetched::Parts, fields::Field, form::Form, json::Object};

pub(super) fn read(settings: &Settings, evidence: &Object) -> Parts {
    let verified = evidence.object("payment");
    let mut forms = Vec::new();
    if !verified.is_empty() {
        forms.push(verified_form(&verified));
    }
    for row in evidence.objects("attempts") {
        if row.text("id") != verified.text("mihpayid") {
            forms.push(listed_form(&row));
        }
    }
    // A capture first, so that its time and its `mihpayid` are the payment's.
    forms.sort_by_key(|form| form.get("status") != b"success");

    let mut parts = Parts::default();
    let Some(first) = forms.first() else {
        return parts;
    };
    parts.made_at = first.field("addedon").indian_time();
    for form in &forms {
        parts.meanings.push(attempt(settings, form));
    }
    for row in evidence.objects("refunds") {
        let refund = refund(settings, first.field("txnid"), &row);
        parts.meanings.push(refund);
    }
    parts
}

/// `transaction_amount` is what the shop asked for, and `amt` what is left after a discount.
fn verified_form(record: &Object) -> Form {
    let mut form = Form::from_json(record);
    let asked = record.field("transaction_amount").or(record.field("amt"));
    form.set("amount", asked.text());
    form.set("status", &record.field("status").lowercase());
    form
}

/// The list's `status` is the form's `unmappedstatus`.
fn listed_form(row: &Object) -> Form {
    let detail = row.field("status").lowercase();
    let status = match detail.as_str() {
        "captured" | "auth" => "success",
        "failed" | "bounced" | "dropped" | "usercancelled" | "cancelled" | "autorefund" => {
            "failure"
        }
        "initiated" | "in progress" | "pending" => "pending",
        unknown => unknown,
    };
    let mut form = Form::from_json(row);
    form.set("mihpayid", &row.text("id"));
    form.set("status", status);
    form.set("unmappedstatus", &detail);
    form.set("net_amount_debit", &row.text("amount"));
    let has_discount = row
        .field("discount")
        .scaled(2)
        .is_ok_and(|minor| minor.get() > 0);
    if has_discount {
        let asked = row.field("transaction_fee").or(row.field("amount"));
        form.set("amount", asked.text());
    }
    form
}

fn attempt(settings: &Settings, form: &Form) -> Result<Meaning, Unreadable> {
    let status = form.field("status").lowercase();
    let detail = form.field("unmappedstatus").lowercase();
    let detail = match (status.as_str(), detail.as_str()) {
        ("pending", _) => return Ok(Meaning::ignored("no money has moved yet", None)),
        // Its refunds are read by themselves.
        ("success", detail) if detail.contains("refund") => "captured",
        (_, detail) => detail,
    };
    read::payment(settings, form, &status, detail)
}

fn refund(settings: &Settings, txnid: Field, row: &Object) -> Result<Meaning, Unreadable> {
    let status = match row.field("Status").lowercase().as_str() {
        "success" => RefundStatus::Succeeded,
        "failure" | "failed" => RefundStatus::Failed,
        "pending" | "queued" | "requested" | "in progress" | "od_hit" => RefundStatus::Pending,
        _ => return Err(row.field("Status").unknown().about(txnid.optional_id())),
    };
    let amount = row.field("Amount").major(settings.currency.clone())?;
    let refund = Refund {
        attempt: row.field("PayuID").optional_id(),
        merchant_ref: row.field("RefundToken").optional_id(),
        gateway_time: row.field("RefundCreationDate").indian_time(),
        ..Refund::new(row.field("RequestID").id()?, status, amount)
    };
    Ok(PaymentEvent::new(txnid.id()?, Fact::Refund(refund)).into())
}
