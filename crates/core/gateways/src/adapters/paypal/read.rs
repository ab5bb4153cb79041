//! What a PayPal event says about a payment.
//!
//! The payment is the capture. An authorisation has an id of its own, so it is a payment that is never captured,
//! and PayPal's order leads both to the same order of the shop's.

use shiponce_domain::{
    Dispute, DisputeResult, Fact, Money, PaymentEvent, Rank, Refund, RefundStatus, RefundTotal,
};

use super::settings::{Settings, hosts};
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims},
    json::{self, Object},
};

/// The types that begin so move no money of an order's.
const WITHOUT_MONEY: [&str; 13] = [
    "CHECKOUT.ORDER.",
    "CHECKOUT.CHECKOUT.",
    "CHECKOUT.PAYMENT-APPROVAL.",
    "PAYMENT.PAYOUTS",
    "PAYMENT.REFERENCED-PAYOUT",
    "BILLING.PLAN.",
    "CATALOG.",
    "VAULT.",
    "MERCHANT.",
    "IDENTITY.",
    "CUSTOMER.MERCHANT-INTEGRATION.",
    "CUSTOMER.MANAGED-ACCOUNT.",
    "INVOICING.INVOICE.CREATED",
];
const DISPUTE_STATUSES: [&str; 7] = [
    "open",
    "waiting_for_buyer_response",
    "waiting_for_seller_response",
    "under_review",
    "appealable",
    "resolved",
    "other",
];
const OF_SUBSCRIPTIONS: [&str; 2] = ["BILLING.SUBSCRIPTION.", "PAYMENT.SALE."];

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let event = Object::parse(&text)?;
    Ok(Parsed {
        event_id: event.field("id").event_id(),
        event_type: event.text("event_type"),
        gateway_time: event.field("create_time").time(),
        meaning: meaning(settings, &event),
    })
}

/// An event that is sent again may show its resource as it is by then, so only the ids and the money count.
pub(super) fn content(body: &[u8]) -> Vec<u8> {
    let text = json::repair(body);
    let event = Object::parse(&text).unwrap_or_default();
    let resource = event.object("resource");
    let names = ["id", "dispute_id", "custom_id", "invoice_id"].map(|name| resource.text(name));
    let amount = money(
        &resource
            .object("amount")
            .or(resource.object("dispute_amount")),
    )
    .ok();
    format!(
        "{} {names:?} {amount:?} {}",
        event.text("event_type"),
        capture_of(&resource).text()
    )
    .into_bytes()
}

pub(super) fn meaning(settings: &Settings, event: &Object) -> Result<Meaning, Unreadable> {
    let resource = event.object("resource");
    let event_type = event.field("event_type");
    let begins_with = |prefixes: &[&str]| {
        prefixes
            .iter()
            .any(|prefix| event_type.text().starts_with(prefix))
    };
    let own = match event_type.text() {
        "PAYMENT.CAPTURE.COMPLETED" | "PAYMENT.CAPTURE.PENDING" => {
            capture(&resource, &Object::default())
        }
        "PAYMENT.CAPTURE.DECLINED" | "PAYMENT.CAPTURE.DENIED" => {
            let status = resource
                .field("status")
                .absent_or_one_of(&["declined", "denied", "failed"]);
            status.and_then(|()| about(&resource, &Object::default(), Fact::FAILED))
        }
        "PAYMENT.AUTHORIZATION.CREATED" | "PAYMENT.AUTHORIZATION.VOIDED" => {
            authorization(&resource, &Object::default())
        }
        "PAYMENT.CAPTURE.REFUNDED" | "PAYMENT.REFUND.PENDING" | "PAYMENT.REFUND.FAILED" => {
            refund(&resource)
        }
        "PAYMENT.CAPTURE.REVERSED" => reversal(event, &resource),
        "CUSTOMER.DISPUTE.CREATED" | "CUSTOMER.DISPUTE.UPDATED" | "CUSTOMER.DISPUTE.RESOLVED" => {
            dispute(event, &resource)
        }
        "CHECKOUT.ORDER.COMPLETED" => return in_mode(settings, event, completed_order(&resource)),
        _ if begins_with(&WITHOUT_MONEY) => return Ok(Meaning::unhandled_type(None)),
        _ if begins_with(&OF_SUBSCRIPTIONS) && !settings.reads_invoices => {
            return Ok(Meaning::ignored(
                "subscriptions are another handler's",
                None,
            ));
        }
        _ if begins_with(&OF_SUBSCRIPTIONS) => Err(Unreadable::new(
            "the event",
            "is of a subscription or a v1 sale, which are not read at PayPal",
        )),
        _ => Err(event_type.unknown()),
    };
    let own = own
        .map_err(|fault| fault.about(capture_of(&resource).or(resource.field("id")).optional_id()));
    in_mode(settings, event, own.map(Meaning::from))
}

/// Only the hosts of its links show an event's mode.
fn in_mode(
    settings: &Settings,
    event: &Object,
    own: Result<Meaning, Unreadable>,
) -> Result<Meaning, Unreadable> {
    let mut links = event.objects("links");
    links.extend(event.object("resource").objects("links"));
    let is_of_other_mode = links.iter().any(|link| {
        hosts(!settings.livemode)
            .iter()
            .any(|host| link.text("href").starts_with(&format!("https://{host}/")))
    });
    if is_of_other_mode {
        Ok(Meaning::of_other_mode(settings.livemode, own, || {
            ids_in(&event.object("resource"))
        }))
    } else {
        own
    }
}

/// Whatever may name an order in a resource of any kind.
fn ids_in(resource: &Object) -> Option<PaymentEvent> {
    let unit = resource
        .objects("purchase_units")
        .into_iter()
        .next()
        .unwrap_or_default();
    let mut event = about(resource, &unit, Fact::Pending)
        .or_else(|_| {
            capture_of(resource)
                .id()
                .map(|id| PaymentEvent::new(id, Fact::Pending))
        })
        .ok()?;
    event.links.extend(capture_of(resource).optional_id());
    Some(event)
}

fn money(amount: &Object) -> Result<Money, Unreadable> {
    amount
        .field("value")
        .major(amount.field("currency_code").currency()?)
}

fn related(resource: &Object, name: &'static str) -> Field<'static> {
    resource
        .object("supplementary_data")
        .object("related_ids")
        .field(name)
}

/// The last part of the link that leads up to one of these `things`.
fn linked(resource: &Object, things: &str, name: &'static str) -> Field<'static> {
    let up = resource
        .objects("links")
        .into_iter()
        .filter(|link| link.text("rel") == "up");
    let mut ids = up.filter_map(|link| {
        Some(
            link.text("href")
                .split_once(&format!("/{things}/"))?
                .1
                .trim_end_matches('/')
                .to_owned(),
        )
    });
    Field::new(name, ids.next().unwrap_or_default())
}

/// The capture that a refund, a reversal or a dispute is of.
pub(super) fn capture_of(resource: &Object) -> Field<'static> {
    let disputed = resource
        .objects("disputed_transactions")
        .into_iter()
        .next()
        .unwrap_or_default();
    disputed
        .field("seller_transaction_id")
        .or(related(resource, "capture_id"))
        .or(linked(resource, "captures", "links[rel=up]"))
}

pub(super) fn order_of(resource: &Object) -> Field<'static> {
    related(resource, "order_id").or(linked(resource, "orders", "order_id"))
}

/// An event about a capture or an authorisation. `unit` is its purchase unit, if that is at hand.
fn about(resource: &Object, unit: &Object, fact: Fact) -> Result<PaymentEvent, Unreadable> {
    let field = |name| resource.field(name).or(unit.field(name));
    let links = [order_of(resource), related(resource, "authorization_id")];
    Ok(PaymentEvent {
        claims: claims(&[
            (Rank::Key, field("custom_id")),
            (Rank::Field, field("invoice_id")),
        ])?,
        links: links.iter().filter_map(Field::optional_id).collect(),
        ..PaymentEvent::new(resource.field("id").id()?, fact)
    })
}

pub(super) fn capture(resource: &Object, unit: &Object) -> Result<PaymentEvent, Unreadable> {
    let status = resource.field("status");
    match status.text() {
        "PENDING" => about(resource, unit, Fact::Pending),
        "DECLINED" | "DENIED" | "FAILED" => about(resource, unit, Fact::FAILED),
        "COMPLETED" | "PARTIALLY_REFUNDED" | "REFUNDED" => {
            let amount = money(&resource.object("amount"))?;
            let mut event = about(resource, unit, Fact::captured(amount.clone()))?;
            if status.text() == "REFUNDED" {
                event.facts.push(Fact::RefundTotal(RefundTotal {
                    amount,
                    at: resource.field("update_time").time(),
                }));
            }
            Ok(event)
        }
        _ => Err(status.unknown()),
    }
}

pub(super) fn authorization(resource: &Object, unit: &Object) -> Result<PaymentEvent, Unreadable> {
    let status = resource.field("status");
    let fact = match status.text() {
        "CREATED" | "CAPTURED" | "PARTIALLY_CAPTURED" => {
            Fact::authorized(money(&resource.object("amount"))?)
        }
        "PENDING" => Fact::Pending,
        "DENIED" => Fact::FAILED,
        "VOIDED" | "EXPIRED" => Fact::Cancelled,
        _ => return Err(status.unknown()),
    };
    about(resource, unit, fact)
}

fn completed_order(order: &Object) -> Result<Meaning, Unreadable> {
    let mut events = Vec::new();
    for unit in order.objects("purchase_units") {
        for one in unit.object("payments").objects("captures") {
            events.push(capture(&one, &unit)?);
        }
    }
    match events.pop() {
        None => Ok(Meaning::ignored("the order has no capture", None)),
        Some(event) if events.is_empty() => Ok(event.into()),
        Some(_) => Err(Unreadable::new(
            "the order",
            "has several captures; each needs its PAYMENT.CAPTURE.COMPLETED",
        )),
    }
}

/// It claims no order, because a refund may have a `custom_id` and an `invoice_id` of its own.
pub(super) fn refund(resource: &Object) -> Result<PaymentEvent, Unreadable> {
    let status = match resource.field("status").text() {
        "COMPLETED" => RefundStatus::Succeeded,
        "PENDING" => RefundStatus::Pending,
        "FAILED" | "CANCELLED" => RefundStatus::Failed,
        _ => return Err(resource.field("status").unknown()),
    };
    let refund = Refund {
        gateway_time: resource.field("create_time").time(),
        failed_at: resource
            .field("update_time")
            .time()
            .filter(|_| status == RefundStatus::Failed),
        ..Refund::new(
            resource.field("id").id()?,
            status,
            money(&resource.object("amount"))?,
        )
    };
    Ok(PaymentEvent::new(
        capture_of(resource).id()?,
        Fact::Refund(refund),
    ))
}

/// PayPal has taken the money back. The resource has a refund's shape, and its amount may have a minus sign.
fn reversal(event: &Object, resource: &Object) -> Result<PaymentEvent, Unreadable> {
    resource
        .field("status")
        .absent_or_one_of(&["completed", "reversed"])?;
    let amount = resource.object("amount");
    let value = Field::new(
        "value",
        amount.text("value").trim_start_matches('-').to_owned(),
    );
    let amount = value.major(amount.field("currency_code").currency()?)?;
    let dispute = Dispute {
        decided_at: event.field("create_time").time(),
        ..Dispute::new(
            resource.field("id").id()?,
            Dispute::REVERSAL,
            Some(DisputeResult::Lost),
        )
        .of(Some(amount))
    };
    Ok(PaymentEvent::new(
        capture_of(resource).id()?,
        Fact::Dispute(dispute),
    ))
}

fn dispute(event: &Object, resource: &Object) -> Result<PaymentEvent, Unreadable> {
    let transactions = resource.objects("disputed_transactions");
    let [transaction] = &transactions[..] else {
        return Err(Unreadable::new(
            "`disputed_transactions`",
            "does not name exactly one payment",
        ));
    };
    resource
        .field("status")
        .absent_or_one_of(&DISPUTE_STATUSES)?;
    let outcome = resource.object("dispute_outcome");
    let code = outcome.field("outcome_code");
    let is_resolved = event.text("event_type") == "CUSTOMER.DISPUTE.RESOLVED"
        || resource.text("status") == "RESOLVED";
    let result = match code.text() {
        _ if !is_resolved => None,
        "RESOLVED_BUYER_FAVOUR" | "ACCEPTED" => Some(DisputeResult::Lost),
        // With a payout, PayPal pays the buyer and the seller keeps the money.
        "RESOLVED_SELLER_FAVOUR" | "CANCELED_BY_BUYER" | "DENIED" | "RESOLVED_WITH_PAYOUT" => {
            Some(DisputeResult::Won)
        }
        // Another dispute of the same payment has taken its place.
        "NONE" => Some(DisputeResult::Closed),
        _ => return Err(code.unknown()),
    };
    let stage = resource.field("dispute_life_cycle_stage").lowercase();
    let stage = if stage.is_empty() {
        "chargeback"
    } else {
        &stage
    };
    let amount = money(
        &outcome
            .object("amount_refunded")
            .or(resource.object("dispute_amount")),
    )?;
    let dispute = Dispute {
        decided_at: event.field("create_time").time(),
        is_paid_as_refund: result == Some(DisputeResult::Lost)
            && transaction.text("transaction_status").ends_with("REFUNDED"),
        ..Dispute::new(resource.field("dispute_id").id()?, stage, result).of(Some(amount))
    };
    Ok(PaymentEvent::new(
        capture_of(resource).id()?,
        Fact::Dispute(dispute),
    ))
}
