//! Cashfree Payment Gateway, payload versions 2022-09-01 to 2025-01-01.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use shiponce_domain::{
    Dispute, DisputeResult, Fact, Key, PaymentEvent, Refund, RefundStatus, Time,
};

use crate::{
    EndpointSettings, Meaning, Outgoing, Rejection, Request, Sample, SampleKind, Unreadable,
    adapter::{Adapter, Parsed, Proof},
    fields::{Field, derived_id, references},
    json::{self, Object},
    signature::{any_match, hmac_sha256, unix_seconds},
};

const SIGNATURE: &str = "x-webhook-signature";
const TIMESTAMP: &str = "x-webhook-timestamp";
const STAGES: [&str; 5] = [
    "retrieval",
    "dispute",
    "chargeback",
    "pre_arbitration",
    "arbitration",
];

pub struct Cashfree;

impl Adapter for Cashfree {
    fn name(&self) -> &'static str {
        "cashfree"
    }

    fn own_settings(&self) -> &'static [&'static str] {
        &["tolerance_seconds"]
    }

    fn verify(&self, settings: &EndpointSettings, request: Request) -> Result<Proof, Rejection> {
        let (offered, timestamp) = (request.header(SIGNATURE)?, request.header(TIMESTAMP)?);
        // Nothing separates the two, so the timestamp's last digits could be passed off as the body's first.
        if request.body.first().is_some_and(u8::is_ascii_digit) {
            return Err(Rejection::Malformed);
        }
        let expected = settings
            .keys()
            .map(|key| hmac_sha256(key, &[timestamp.as_bytes(), request.body]));
        any_match(expected, &Vec::from_iter(BASE64_STANDARD.decode(offered)))?;
        Ok(Proof {
            signed_at: Some(unix_seconds(timestamp)?),
            event_id: None,
        })
    }

    fn parse(&self, settings: &EndpointSettings, body: &[u8]) -> Result<Parsed, Unreadable> {
        let text = json::repair(body);
        let event = Object::parse(&text)?;
        let (event_type, data) = (event.field("type").text().to_owned(), Data::of(&event));
        let (id, status) = (data.id(), data.status());
        Ok(Parsed {
            event_id: id
                .is_present()
                .then(|| derived_id(&[&event_type, id.text(), status.text()])),
            gateway_time: event.field("event_time").time(),
            meaning: data
                .meaning(settings, &event_type)
                .map_err(|fault| fault.about(data.payment_id())),
            event_type,
        })
    }

    /// One id stands for several notices, such as a refund before and after its bank reference is
    /// known, and for every payload version. So only the order and the money count.
    fn content(&self, body: &[u8]) -> Vec<u8> {
        let text = json::repair(body);
        let data = Data::of(&Object::parse(&text).unwrap_or_default());
        let amounts = [
            data.order.field("order_amount"),
            data.payment.field("payment_amount"),
            data.refund.field("refund_amount"),
        ];
        let names = [data.order_id(), data.payment_id(), data.currency()];
        format!(
            "{:?}",
            (
                amounts.map(|amount| amount.scaled(3).ok()),
                names.map(|name| name.lowercase())
            )
        )
        .into_bytes()
    }

    fn sign(
        &self,
        settings: &EndpointSettings,
        _event_id: &str,
        body: Vec<u8>,
        now: Time,
    ) -> Outgoing {
        let timestamp = now.timestamp_millis().to_string();
        let signature = BASE64_STANDARD.encode(hmac_sha256(
            settings.signing_key(),
            &[timestamp.as_bytes(), &body],
        ));
        Outgoing::json(body, &[(SIGNATURE, &signature), (TIMESTAMP, &timestamp)])
    }

    fn compose(&self, _settings: &EndpointSettings, sample: &Sample) -> Option<Vec<u8>> {
        let (reference, currency, time) = (
            &sample.reference,
            &sample.amount.currency,
            sample.time.to_rfc3339(),
        );
        let payment = |status: &str| {
            json!({ "order": { "order_id": reference, "order_amount": "@amount", "order_currency": currency },
                "payment": { "cf_payment_id": sample.payment_id(), "payment_status": status,
                    "payment_amount": "@amount", "payment_currency": currency, "payment_group": "upi" },
                "customer_details": { "customer_email": "buyer@example.com" } })
        };
        let refund = |status: &str| {
            json!({ "refund": { "cf_refund_id": sample.case_id(), "cf_payment_id": sample.payment_id(),
                "refund_id": format!("refund_{}", sample.number), "order_id": reference, "refund_amount": "@amount",
                "refund_currency": currency, "refund_status": status, "created_at": time } })
        };
        let dispute = |status: &str| {
            json!({ "dispute": { "dispute_id": sample.case_id(), "dispute_amount": "@amount", "dispute_status": status },
                "order_details": { "order_id": reference, "cf_payment_id": sample.payment_id(),
                    "order_currency": currency } })
        };
        let (event_type, data) = match sample.kind {
            SampleKind::Pending => ("PAYMENT_SUCCESS_WEBHOOK", payment("PENDING")),
            SampleKind::Captured => ("PAYMENT_SUCCESS_WEBHOOK", payment("SUCCESS")),
            SampleKind::Failed => ("PAYMENT_FAILED_WEBHOOK", payment("FAILED")),
            SampleKind::Refund => ("REFUND_STATUS_WEBHOOK", refund("SUCCESS")),
            SampleKind::RefundFailed => ("REFUND_STATUS_WEBHOOK", refund("FAILED")),
            SampleKind::DisputeOpened => ("DISPUTE_CREATED", dispute("CHARGEBACK_CREATED")),
            SampleKind::DisputeClosed => ("DISPUTE_CLOSED", dispute("CHARGEBACK_MERCHANT_WON")),
            SampleKind::Authorized | SampleKind::OrderPaid | SampleKind::Expired => return None,
        };
        Some(
            sample.with_major_amounts(
                &json!({ "type": event_type, "event_time": time, "data": data }),
            ),
        )
    }

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "type|event_time",
            "data.order|order_details.order_id|order_amount|order_currency|cf_payment_id|payment_amount|payment_currency",
            "data.order.order_tags.$|cf_link_id",
            "data.payment.cf_payment_id|payment_status|payment_amount|payment_currency|payment_time|payment_group",
            "data.refund|auto_refund.cf_refund_id|cf_payment_id|refund_id|order_id|created_at|processed_at",
            "data.refund|auto_refund.refund_amount|refund_currency|refund_status|refund_type",
            "data.dispute.dispute_id|dispute_type|dispute_status|dispute_amount|dispute_amount_currency|created_at",
        ]
    }
}

/// The parts of `data`. Those that an event lacks are empty.
struct Data<'a> {
    order: Object<'a>,
    payment: Object<'a>,
    refund: Object<'a>,
    dispute: Object<'a>,
}

impl<'a> Data<'a> {
    fn of(event: &Object<'a>) -> Self {
        let data = event.object("data");
        let either = |first, second| {
            Some(data.object(first))
                .filter(|o| !o.is_empty())
                .unwrap_or(data.object(second))
        };
        let (order, refund) = (
            either("order", "order_details"),
            either("refund", "auto_refund"),
        );
        Self {
            order,
            refund,
            payment: data.object("payment"),
            dispute: data.object("dispute"),
        }
    }

    fn id(&self) -> Field<'static> {
        self.refund
            .field("cf_refund_id")
            .or(self.dispute.field("dispute_id"))
            .or(self.payment.field("cf_payment_id"))
    }

    fn status(&self) -> Field<'static> {
        let of_case = self
            .refund
            .field("refund_status")
            .or(self.dispute.field("dispute_status"));
        of_case.or(self.payment.field("payment_status"))
    }

    fn payment_id(&self) -> Field<'static> {
        self.payment
            .field("cf_payment_id")
            .or(self.refund.field("cf_payment_id"))
            .or(self.order.field("cf_payment_id"))
    }

    fn order_id(&self) -> Field<'static> {
        self.order
            .field("order_id")
            .or(self.refund.field("order_id"))
    }

    fn currency(&self) -> Field<'static> {
        self.refund
            .field("refund_currency")
            .or(self.order.field("order_currency"))
    }

    fn meaning(
        &self,
        settings: &EndpointSettings,
        event_type: &str,
    ) -> Result<Meaning, Unreadable> {
        let status = self.status().lowercase();
        let unknown = || {
            Ok(Meaning::unknown_status(
                &status,
                self.payment_id().optional_id(),
            ))
        };
        let fact = match event_type {
            "PAYMENT_SUCCESS_WEBHOOK" => match status.as_str() {
                "success" => self.capture()?,
                "pending" => Fact::Pending,
                _ => return unknown(),
            },
            "PAYMENT_FAILED_WEBHOOK" | "PAYMENT_USER_DROPPED_WEBHOOK" => Fact::Failed,
            "REFUND_STATUS_WEBHOOK" | "AUTO_REFUND_STATUS_WEBHOOK" => Fact::Refund(Refund {
                status: match status.as_str() {
                    "success" => RefundStatus::Succeeded,
                    "failed" | "cancelled" => RefundStatus::Failed,
                    "pending" | "onhold" | "initiated" => RefundStatus::Pending,
                    _ => return unknown(),
                },
                refund_id: self.refund.field("cf_refund_id").id()?,
                amount_minor: self
                    .refund
                    .field("refund_amount")
                    .major(self.currency().currency()?)?
                    .minor,
                merchant_ref: self.refund.field("refund_id").optional_id(),
                gateway_time: self.refund.field("created_at").time(),
            }),
            "DISPUTE_CREATED" | "DISPUTE_UPDATED" | "DISPUTE_CLOSED" => {
                self.dispute(event_type, &status)?
            }
            "WEBHOOK" => return Ok(Meaning::ignored("the dashboard's test ping", None)),
            _ => return Ok(Meaning::unhandled_type(self.payment_id().optional_id())),
        };
        let tags = self.order.object("order_tags");
        Ok(PaymentEvent {
            links: [self.order_id(), tags.field("cf_link_id")]
                .iter()
                .filter_map(Field::optional_id)
                .collect(),
            references: references(&[self.order_id(), tags.field(settings.reference_key())])?,
            ..PaymentEvent::new(self.payment_id().id()?, fact)
        }
        .into())
    }

    /// An offer or a surcharge makes the payment differ from the order.
    fn capture(&self) -> Result<Fact, Unreadable> {
        let figure = self
            .order
            .field("order_amount")
            .major(self.currency().currency()?)?;
        let currency = self
            .payment
            .field("payment_currency")
            .or(self.currency())
            .currency()?;
        let charged = self
            .payment
            .field("payment_amount")
            .or(self.order.field("order_amount"))
            .major(currency)?;
        Ok(Fact::Captured {
            charged,
            figure: Some(figure),
        })
    }

    fn dispute(&self, event_type: &str, status: &str) -> Result<Fact, Unreadable> {
        let currency = self
            .dispute
            .field("dispute_amount_currency")
            .or(self.currency())
            .currency();
        let amount =
            currency.and_then(|currency| self.dispute.field("dispute_amount").major(currency));
        Ok(Fact::Dispute(Dispute {
            dispute_id: self.dispute.field("dispute_id").id()?,
            stage: Key::fitting(
                STAGES
                    .into_iter()
                    .find(|stage| status.starts_with(stage))
                    .unwrap_or("dispute"),
            ),
            amount_minor: amount.ok().map(|disputed| disputed.minor),
            result: if status.ends_with("merchant_won") {
                Some(DisputeResult::Won)
            } else if status.ends_with("merchant_lost") || status.ends_with("merchant_accepted") {
                Some(DisputeResult::Lost)
            } else {
                (event_type == "DISPUTE_CLOSED").then_some(DisputeResult::Closed)
            },
        }))
    }
}
