//! What a Stripe event says about a payment.

use shiponce_domain::{
    Currency, Dispute, DisputeResult, Fact, Key, Money, PaymentEvent, Refund, RefundStatus,
};

use crate::{
    EndpointSettings, Meaning, Unreadable,
    fields::{Field, references},
    json::Object,
};

pub(super) fn of(settings: &EndpointSettings, event: &Object) -> Result<Meaning, Unreadable> {
    if let Some(reason) = foreign(settings, event) {
        return Ok(Meaning::Foreign { reason });
    }
    let event_type = event.field("type");
    let object = event.object("data").object("object");
    let payment_id = payment_id(&object);
    let ignored = |status: &str| Ok(Meaning::unknown_status(status, payment_id.optional_id()));
    let amount = |field| money(field, object.field("currency"));
    let captured = |charged: Money| Fact::Captured {
        figure: settings.figure_of_charge(&charged),
        charged,
    };
    let authorized = |held: Money| Fact::Authorized {
        figure: settings.figure_of_charge(&held),
    };
    let status = object.field("status");

    let fact = match event_type.text() {
        "payment_intent.succeeded" => captured(amount(
            object.field("amount_received").or(object.field("amount")),
        )?),
        "payment_intent.amount_capturable_updated" => authorized(amount(
            object.field("amount_capturable").or(object.field("amount")),
        )?),
        "charge.succeeded" if object.field("captured").text() != "true" => {
            authorized(amount(object.field("amount"))?)
        }
        "charge.succeeded" | "charge.captured" => captured(amount(
            object.field("amount_captured").or(object.field("amount")),
        )?),
        "payment_intent.processing" => Fact::Pending,
        "payment_intent.payment_failed"
        | "charge.failed"
        | "checkout.session.async_payment_failed" => Fact::Failed,
        "payment_intent.canceled" | "charge.expired" | "checkout.session.expired" => {
            Fact::Cancelled
        }
        "checkout.session.async_payment_succeeded" => session_capture(settings, &object)?,
        "checkout.session.completed" => match object.field("payment_status").text() {
            "paid" => session_capture(settings, &object)?,
            "unpaid" => Fact::Pending,
            // A promotion code for the whole price. In other modes this is a trial or a saved card.
            "no_payment_required" if object.field("mode").text() == "payment" => {
                session_capture(settings, &object)?
            }
            "no_payment_required" => {
                return Ok(Meaning::ignored("the session took no payment", None));
            }
            other => return ignored(other),
        },
        "refund.created" | "refund.updated" | "refund.failed" | "charge.refund.updated" => {
            Fact::Refund(Refund {
                status: match status.text() {
                    "succeeded" => RefundStatus::Succeeded,
                    "failed" | "canceled" => RefundStatus::Failed,
                    "pending" | "requires_action" => RefundStatus::Pending,
                    other => return ignored(other),
                },
                refund_id: object.field("id").id()?,
                amount_minor: amount(object.field("amount"))?.minor,
                merchant_ref: None,
                gateway_time: object.field("created").time(),
            })
        }
        "charge.refunded" => {
            return Ok(Meaning::ignored(
                "a running total; refund.* events are used",
                payment_id.optional_id(),
            ));
        }
        other if other.starts_with("charge.dispute.") => Fact::Dispute(Dispute {
            dispute_id: object.field("id").id()?,
            stage: Key::fitting(if status.text().starts_with("warning_") {
                "inquiry"
            } else {
                "chargeback"
            }),
            amount_minor: amount(object.field("amount"))
                .ok()
                .map(|disputed| disputed.minor),
            result: match status.text() {
                "won" => Some(DisputeResult::Won),
                "lost" => Some(DisputeResult::Lost),
                "warning_closed" | "prevented" => Some(DisputeResult::Closed),
                _ => (other == "charge.dispute.closed").then_some(DisputeResult::Closed),
            },
        }),
        _ => {
            return Ok(Meaning::unhandled_type(
                payment_id
                    .optional_id()
                    .filter(|id| id.as_str().starts_with("pi_")),
            ));
        }
    };

    let is_session = event_type.text().starts_with("checkout.session.");
    let links = object
        .field("id")
        .optional_id()
        .filter(|_| is_session)
        .into_iter()
        .collect();
    let candidates = [
        object.field("client_reference_id"),
        object.object("metadata").field(settings.reference_key()),
    ];
    Ok(PaymentEvent {
        links,
        references: references(&candidates)?,
        ..PaymentEvent::new(payment_id.id()?, fact)
    }
    .into())
}

pub(super) fn payment_id(object: &Object) -> Field<'static> {
    // An expanded object stands in place of its id.
    let id_of = |name| object.field(name).or(object.object(name).field("id"));
    // The older Charges API has no intent, and there the charge is the payment.
    id_of("payment_intent")
        .or(id_of("charge"))
        .or(object.field("id"))
}

fn foreign(settings: &EndpointSettings, event: &Object) -> Option<String> {
    let livemode = settings.livemode.unwrap_or(true);
    if event.field("livemode").text().parse() == Ok(!livemode) {
        return Some(format!(
            "the event has livemode {}, and the endpoint {livemode}",
            !livemode
        ));
    }
    let is_ours = event.field("account").text() == settings.account.as_deref().unwrap_or_default();
    (!is_ours).then(|| "the event is for another account than the endpoint's".to_owned())
}

fn session_capture(settings: &EndpointSettings, session: &Object) -> Result<Fact, Unreadable> {
    // Older Adaptive Pricing sessions are in the buyer's currency, with the shop's alongside.
    let conversion = session.object("currency_conversion");
    let (totals, currency) = if conversion.is_empty() {
        (session, "currency")
    } else {
        (&conversion, "source_currency")
    };
    let charged = money(totals.field("amount_total"), totals.field(currency))?;
    let figure = match settings.figure_of_charge(&charged) {
        None if totals.field("amount_subtotal").is_present() => Some(money(
            totals.field("amount_subtotal"),
            totals.field(currency),
        )?),
        figure => figure,
    };
    Ok(Fact::Captured { charged, figure })
}

fn money(amount: Field, currency: Field) -> Result<Money, Unreadable> {
    let currency = currency.currency()?;
    Ok(Money {
        minor: amount.scaled(shift(&currency))?,
        currency,
    })
}

/// The power of ten from Stripe's unit to ISO 4217's minor unit.
fn shift(currency: &Currency) -> i32 {
    match currency.as_str() {
        "ISK" | "UGX" => -2,
        "MGA" => 2,
        _ => 0,
    }
}

pub(super) fn on_the_wire(amount: &Money) -> i64 {
    match shift(&amount.currency) {
        shift @ 0.. => amount.minor.get() / 10_i64.pow(shift.unsigned_abs()),
        shift => amount.minor.get() * 10_i64.pow(shift.unsigned_abs()),
    }
}
