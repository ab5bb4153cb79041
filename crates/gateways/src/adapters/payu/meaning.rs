//! What PayU's payment forms and its JSON notices say.

use shiponce_domain::{
    Dispute, DisputeResult, Fact, Key, PaymentEvent, PaymentLocator, Refund, RefundStatus,
};

use crate::{
    EndpointSettings, Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, derived_id, references},
    form::Form,
    json::Object,
};

pub(super) fn payment(settings: &EndpointSettings, form: &Form) -> Parsed {
    let [status, detail] = ["status", "unmappedstatus"].map(|name| form.field(name).lowercase());
    // PayU names no zone. Its times are taken to be India's.
    let added_on = format!("{}+05:30", form.field("addedon").text());
    Parsed {
        event_id: Some(derived_id(&[
            form.field("txnid").text(),
            form.field("mihpayid").text(),
            &status,
            &detail,
        ])),
        event_type: format!("payment.{status}"),
        gateway_time: Field::new("addedon", added_on).time(),
        meaning: payment_meaning(settings, form, &status, &detail)
            .map_err(|fault| fault.about(form.field("txnid"))),
    }
}

fn payment_meaning(
    settings: &EndpointSettings,
    form: &Form,
    status: &str,
    detail: &str,
) -> Result<Meaning, Unreadable> {
    let txnid = form.field("txnid").id()?;
    let amount = || form.field("amount").major(settings.currency());
    let fact = match (status, detail) {
        ("success", "captured" | "") => Fact::captured(amount()?),
        ("success", "auth") => Fact::Authorized {
            figure: Some(amount()?),
        },
        ("success" | "failure" | "failed", "cancelled") => Fact::Cancelled,
        ("failure" | "failed", _) => Fact::Failed,
        ("pending", _) => Fact::Pending,
        _ => {
            return Ok(Meaning::unknown_status(
                &format!("{status} {detail}"),
                Some(txnid),
            ));
        }
    };
    // The hash leaves out `mihpayid`, and the buyer sees the hash. Only the token vouches for it.
    let alias = form
        .field("mihpayid")
        .optional_id()
        .filter(|_| settings.url_token.is_some());
    let references = match &settings.reference_key {
        Some(udf) => references(&[form.field(udf).or(form.field("txnid"))])?,
        None => vec![txnid.clone()],
    };
    Ok(PaymentEvent {
        alias,
        references,
        ..PaymentEvent::new(txnid, fact)
    }
    .into())
}

pub(super) fn notice(settings: &EndpointSettings, notice: &Object) -> Parsed {
    let (kind, id, status) = match (
        notice.field("action").lowercase().as_str(),
        notice.field("event").text(),
    ) {
        ("refund", _) => (
            "refund",
            notice.field("request_id"),
            notice.field("status").lowercase(),
        ),
        (_, "dispute") => (
            "dispute",
            notice.field("cb_id"),
            notice.field("cb_status").lowercase(),
        ),
        _ => {
            let event_type = notice.field("action").or(notice.field("event")).lowercase();
            return Parsed {
                event_id: None,
                event_type,
                gateway_time: None,
                meaning: Ok(Meaning::unhandled_type(None)),
            };
        }
    };
    let is_refund = kind == "refund";
    Parsed {
        event_id: id
            .is_present()
            .then(|| derived_id(&[kind, id.text(), &status])),
        event_type: if is_refund {
            format!("refund.{status}")
        } else {
            kind.to_owned()
        },
        gateway_time: notice
            .field("updated_at")
            .or(notice.field("created_at"))
            .time(),
        meaning: if is_refund {
            refund(settings, notice, &status)
                .map_err(|fault| fault.about(notice.field("merchantTxnId")))
        } else {
            dispute(settings, notice, &status)
        },
    }
}

fn refund(
    settings: &EndpointSettings,
    notice: &Object,
    status: &str,
) -> Result<Meaning, Unreadable> {
    let txnid = notice.field("merchantTxnId").id()?;
    let refund = Refund {
        status: match status {
            "success" => RefundStatus::Succeeded,
            "failure" | "failed" => RefundStatus::Failed,
            "pending" | "queued" | "requested" => RefundStatus::Pending,
            other => return Ok(Meaning::unknown_status(other, Some(txnid))),
        },
        refund_id: notice.field("request_id").id()?,
        amount_minor: notice.field("amt").major(settings.currency())?.minor,
        merchant_ref: notice.field("token").optional_id(),
        gateway_time: None,
    };
    // Where a udf holds the reference, a `txnid` that happens to equal some other order's is no match.
    let references = settings
        .reference_key
        .is_none()
        .then(|| txnid.clone())
        .into_iter()
        .collect();
    Ok(PaymentEvent {
        references,
        ..PaymentEvent::new(txnid, Fact::Refund(refund))
    }
    .into())
}

fn dispute(
    settings: &EndpointSettings,
    notice: &Object,
    status: &str,
) -> Result<Meaning, Unreadable> {
    let dispute = Dispute {
        dispute_id: notice.field("cb_id").id()?,
        stage: notice
            .field("cb_type")
            .lowercase()
            .parse()
            .unwrap_or_else(|_| Key::fitting("chargeback")),
        amount_minor: notice
            .field("cb_amount")
            .major(settings.currency())
            .ok()
            .map(|disputed| disputed.minor),
        result: match status {
            "closed in merchant favour" => Some(DisputeResult::Won),
            "closed customer favour" | "closed under fraud liability" => Some(DisputeResult::Lost),
            other => other.starts_with("closed").then_some(DisputeResult::Closed),
        },
    };
    let mihpayid = notice.field("txn_id").id()?;
    let payment = PaymentLocator::Alias(mihpayid.clone());
    Ok(PaymentEvent {
        payment,
        ..PaymentEvent::new(mihpayid, Fact::Dispute(dispute))
    }
    .into())
}
