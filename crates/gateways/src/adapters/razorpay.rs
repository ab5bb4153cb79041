//! Razorpay. The signature covers the body alone, so the event id is a convenience and the
//! payment's facts are what stop a replay.

use serde_json::json;
use shiponce_domain::{
    Dispute, DisputeResult, Fact, Key, PaymentEvent, Refund, RefundStatus, Time,
};

use crate::{
    EndpointSettings, Meaning, Outgoing, Rejection, Request, Sample, SampleKind, Unreadable,
    adapter::{Adapter, Parsed, Proof},
    fields::references,
    json::{self, Object},
    signature::{any_match, hmac_sha256},
};

const SIGNATURE: &str = "x-razorpay-signature";
const EVENT_ID: &str = "x-razorpay-event-id";

pub struct Razorpay;

impl Adapter for Razorpay {
    fn name(&self) -> &'static str {
        "razorpay"
    }

    fn verify(&self, settings: &EndpointSettings, request: Request) -> Result<Proof, Rejection> {
        let offered = Vec::from_iter(hex::decode(request.header(SIGNATURE)?));
        any_match(
            settings.keys().map(|key| hmac_sha256(key, &[request.body])),
            &offered,
        )?;
        let event_id = request
            .header(EVENT_ID)
            .ok()
            .filter(|id| !id.is_empty())
            .map(Key::fitting);
        Ok(Proof {
            signed_at: None,
            event_id,
        })
    }

    fn parse(&self, settings: &EndpointSettings, body: &[u8]) -> Result<Parsed, Unreadable> {
        let text = json::repair(body);
        let event = Object::parse(&text)?;
        let payload = event.object("payload");
        let event_type = event.field("event").text().to_owned();
        let gateway_time = event
            .field("created_at")
            .or(payload.field("created_at"))
            .time();
        let payment_id = payload.object("payment").object("entity").field("id");
        let meaning =
            meaning(settings, &event_type, &payload).map_err(|fault| fault.about(payment_id));
        Ok(Parsed {
            event_id: None,
            meaning,
            event_type,
            gateway_time,
        })
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        json::canonical(body, |_| true)
    }

    fn sign(
        &self,
        settings: &EndpointSettings,
        event_id: &str,
        body: Vec<u8>,
        _now: Time,
    ) -> Outgoing {
        let signature = hex::encode(hmac_sha256(settings.signing_key(), &[&body]));
        Outgoing::json(body, &[(SIGNATURE, &signature), (EVENT_ID, event_id)])
    }

    fn compose(&self, settings: &EndpointSettings, sample: &Sample) -> Option<Vec<u8>> {
        let (amount, currency, time) = (
            sample.amount.minor,
            &sample.amount.currency,
            sample.time.timestamp(),
        );
        let (payment_id, order_id) = (
            format!("pay_{}", sample.payment_id()),
            format!("order_{}", sample.order_id()),
        );
        let case = |entity: &'static str, prefix: &str, status: &str| {
            let id = format!("{prefix}_{}", sample.case_id());
            Some((
                entity,
                json!({ "id": id, "entity": entity, "payment_id": payment_id, "amount": amount,
                "currency": currency, "status": status, "created_at": time }),
            ))
        };
        let order = json!({ "id": order_id, "entity": "order", "amount": amount, "amount_paid": amount,
            "currency": currency, "receipt": sample.reference, "status": "paid", "notes": [] });
        let (event, status, second) = match sample.kind {
            SampleKind::Authorized => ("payment.authorized", "authorized", None),
            SampleKind::Captured => ("payment.captured", "captured", None),
            SampleKind::OrderPaid => ("order.paid", "captured", Some(("order", order))),
            SampleKind::Failed => ("payment.failed", "failed", None),
            SampleKind::Refund => (
                "refund.processed",
                "captured",
                case("refund", "rfnd", "processed"),
            ),
            SampleKind::RefundFailed => (
                "refund.failed",
                "captured",
                case("refund", "rfnd", "failed"),
            ),
            SampleKind::DisputeOpened => (
                "payment.dispute.created",
                "captured",
                case("dispute", "disp", "open"),
            ),
            SampleKind::DisputeClosed => (
                "payment.dispute.won",
                "captured",
                case("dispute", "disp", "won"),
            ),
            SampleKind::Pending | SampleKind::Expired => return None,
        };
        let mut payload = json!({ "payment": { "entity": { "id": payment_id, "entity": "payment", "amount": amount,
            "currency": currency, "status": status, "order_id": order_id, "method": "upi", "email": "buyer@example.com",
            "notes": { settings.reference_key(): sample.reference }, "created_at": time } } });
        let mut contains = vec!["payment"];
        if let Some((name, entity)) = second {
            payload[name] = json!({ "entity": entity });
            contains.push(name);
        }
        let body = json!({ "entity": "event", "account_id": "acc_test", "event": event, "contains": contains,
            "payload": payload, "created_at": time });
        Some(body.to_string().into_bytes())
    }

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "entity|account_id|event|contains|created_at",
            "payload.*.entity.id|entity|status|currency|method|captured|international|phase|created_at",
            "payload.*.entity.order_id|payment_id|invoice_id|receipt|reference_id|refund_status|attempts",
            "payload.*.entity.amount|amount_paid|amount_due|amount_refunded|amount_deducted|base_amount|fee|tax",
            "payload.*.entity.notes.$",
        ]
    }
}

fn meaning(
    settings: &EndpointSettings,
    event_type: &str,
    payload: &Object,
) -> Result<Meaning, Unreadable> {
    let [payment, order, link, refund, dispute] =
        ["payment", "order", "payment_link", "refund", "dispute"]
            .map(|name| payload.object(name).object("entity"));
    let payment_id = payment
        .field("id")
        .or(refund.field("payment_id"))
        .or(dispute.field("payment_id"));
    let amount = || {
        payment
            .field("amount")
            .minor(payment.field("currency").currency()?)
    };

    let fact = match event_type {
        "payment.authorized" => Fact::Authorized {
            figure: settings.figure_of_charge(&amount()?),
        },
        "payment.failed" => Fact::Failed,
        "payment.captured" | "order.paid" | "payment_link.paid" | "payment_link.partially_paid" => {
            let charged = amount()?;
            let is_paid = event_type == "order.paid" || order.field("status").text() == "paid";
            let figure = if is_paid && order.field("amount").is_present() {
                Some(
                    order.field("amount").minor(
                        order
                            .field("currency")
                            .or(payment.field("currency"))
                            .currency()?,
                    )?,
                )
            } else {
                settings.figure_of_charge(&charged)
            };
            Fact::Captured { charged, figure }
        }
        "refund.created" | "refund.processed" | "refund.failed" | "refund.speed_changed" => {
            Fact::Refund(Refund {
                status: match (event_type, refund.field("status").text()) {
                    ("refund.failed", _) | (_, "failed") => RefundStatus::Failed,
                    (_, "processed") | ("refund.processed", "") => RefundStatus::Succeeded,
                    (_, "pending" | "created") => RefundStatus::Pending,
                    (_, other) => {
                        return Ok(Meaning::unknown_status(other, payment_id.optional_id()));
                    }
                },
                refund_id: refund.field("id").id()?,
                amount_minor: refund.field("amount").scaled(0)?,
                merchant_ref: refund.field("receipt").optional_id(),
                gateway_time: refund.field("created_at").time(),
            })
        }
        _ if event_type.starts_with("payment.dispute.") => Fact::Dispute(Dispute {
            dispute_id: dispute.field("id").id()?,
            stage: dispute
                .field("phase")
                .optional_id()
                .unwrap_or_else(|| Key::fitting("chargeback")),
            amount_minor: dispute.field("amount").scaled(0).ok(),
            result: [
                dispute.field("status").text(),
                event_type.trim_start_matches("payment.dispute."),
            ]
            .iter()
            .find_map(|word| word.parse::<DisputeResult>().ok()),
        }),
        _ => return Ok(Meaning::unhandled_type(payment_id.optional_id())),
    };

    let note = |entity: &Object| entity.object("notes").field(settings.reference_key());
    let links = [
        payment.field("order_id").or(order.field("id")),
        link.field("id"),
    ];
    // The buyer's browser can set a payment's notes, so they come last.
    let candidates = [
        order.field("receipt"),
        link.field("reference_id"),
        note(&order),
        note(&link),
        note(&payment),
    ];
    let links = links.iter().filter_map(|link| link.optional_id()).collect();
    Ok(PaymentEvent {
        links,
        references: references(&candidates)?,
        ..PaymentEvent::new(payment_id.id()?, fact)
    }
    .into())
}
