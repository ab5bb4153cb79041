//! What a Paystack event says about a payment.
//!
//! The payment's id is the transaction's `reference`, because a refund names nothing else. There is no event id, so
//! one is made from the event's name and its subject's id.

use shiponce_domain::{
    Capture, Dispute, DisputeResult, EventId, Fact, Money, PaymentEvent, Rank, Refund, RefundStatus,
};

use super::settings::Settings;
use crate::{
    Meaning, Unreadable,
    adapter::Parsed,
    fields::{Field, claims, derived_event_id},
    json::{self, Object},
};

/// Every amount is in hundredths, even in a currency that has none.
pub(super) const DECIMALS: i32 = 2;

/// The events that begin so move no money of an order's. A paid request has a `charge.success` too.
const WITHOUT_MONEY: [&str; 7] = [
    "transfer.",
    "customeridentification.",
    "dedicatedaccount.",
    "paymentrequest.",
    "direct_debit.",
    "bank.transfer.rejected",
    "preauthorization.release.failed",
];
const OF_SUBSCRIPTIONS: [&str; 2] = ["subscription.", "invoice."];

pub(super) fn read(settings: &Settings, body: &[u8]) -> Result<Parsed, Unreadable> {
    let text = json::repair(body);
    let envelope = Object::parse(&text)?;
    let (event, data) = (envelope.field("event"), envelope.object("data"));
    let own = meaning(settings, &event, &data)
        .map_err(|fault| fault.about(payment_id(&data).optional_id()));
    Ok(Parsed {
        event_id: event_id(event.text(), &data),
        event_type: event.text().to_owned(),
        gateway_time: data.field("paid_at").or(data.field("updated_at")).time(),
        meaning: in_mode(settings, &data, own),
    })
}

/// With none, the body's digest is the id.
fn event_id(event: &str, data: &Object) -> Option<EventId> {
    let subject = match event.split('.').next() {
        Some("refund") => refund_id(data),
        _ if event.starts_with("charge.dispute.") => data.field("id"),
        Some("charge" | "preauthorization") => data.field("reference"),
        Some(_) | None => return None,
    };
    let (resolution, payment) = (data.text("resolution"), payment_id(data));
    let mut parts = vec![event, subject.text(), payment.text(), &resolution];
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    subject.is_present().then(|| derived_event_id(&parts))
}

/// A repeat may have more of the buyer's details, so only the payment and the money count.
pub(super) fn content(body: &[u8]) -> Vec<u8> {
    let text = json::repair(body);
    let data = Object::parse(&text).unwrap_or_default().object("data");
    let amounts =
        ["amount", "captured_amount", "refund_amount"].map(|name| money(&data, name).ok());
    format!("{:?} {amounts:?}", payment_id(&data).text()).into_bytes()
}

pub(super) fn in_mode(
    settings: &Settings,
    data: &Object,
    own: Result<Meaning, Unreadable>,
) -> Result<Meaning, Unreadable> {
    match (data.field("domain").text(), settings.livemode) {
        ("live", true) | ("test", false) | ("", _) => own,
        ("live" | "test", _) => Ok(Meaning::of_other_mode(settings.livemode, own, || {
            about(settings, data, Fact::Pending).ok()
        })),
        (_, _) => Err(data.field("domain").unknown()),
    }
}

fn meaning(settings: &Settings, event: &Field, data: &Object) -> Result<Meaning, Unreadable> {
    let begins_with = |prefixes: &[&str]| {
        prefixes
            .iter()
            .any(|prefix| event.text().starts_with(prefix))
    };
    let fact = match event.text() {
        "charge.success" => {
            data.field("status").absent_or_one_of(&["success"])?;
            Fact::Captured(capture(data)?)
        }
        "charge.failed" | "preauthorization.reserve.failed" | "preauthorization.capture.failed" => {
            Fact::FAILED
        }
        "preauthorization.reserve.success" => Fact::authorized(money(data, "amount")?),
        "preauthorization.release.success" => Fact::Cancelled,
        "preauthorization.capture.success" => Fact::captured(money(data, "captured_amount")?),
        "refund.processed" => {
            data.field("status").absent_or_one_of(&["processed"])?;
            refund(data, RefundStatus::Succeeded)?
        }
        "refund.failed" => refund(data, RefundStatus::Failed)?,
        "refund.pending" | "refund.processing" | "refund.needs-attention"
            if data.field("refund_reference").is_present() =>
        {
            refund(data, RefundStatus::Pending)?
        }
        // Nothing would tie it to the event that ends it, so it would stay pending for ever.
        "refund.pending" | "refund.processing" | "refund.needs-attention" => {
            return Ok(Meaning::ignored(
                "the refund has no reference yet, and no money has moved",
                Some(payment_id(data).id()?),
            ));
        }
        "charge.dispute.create" | "charge.dispute.remind" | "charge.dispute.resolve" => {
            dispute(data, event.text() == "charge.dispute.resolve")?
        }
        _ if begins_with(&WITHOUT_MONEY) => return Ok(Meaning::unhandled_type(None)),
        _ if begins_with(&OF_SUBSCRIPTIONS) && !settings.reads_invoices => {
            return Ok(Meaning::ignored(
                "subscriptions are another handler's",
                None,
            ));
        }
        _ if begins_with(&OF_SUBSCRIPTIONS) => {
            return Err(Unreadable::new(
                "the event",
                "is of a subscription, which is not read at Paystack",
            ));
        }
        _ => return Err(event.unknown()),
    };
    about(settings, data, fact).map(Meaning::from)
}

pub(super) fn about(
    settings: &Settings,
    data: &Object,
    fact: Fact,
) -> Result<PaymentEvent, Unreadable> {
    let transaction = data.object("transaction");
    let holder = if transaction.is_empty() {
        data
    } else {
        &transaction
    };
    // It comes back as the shop sent it: as an object, or as that object's text.
    let text = holder.text("metadata");
    let metadata = holder
        .object("metadata")
        .or(Object::parse(&text).unwrap_or_default());
    Ok(PaymentEvent {
        claims: claims(&[
            (Rank::Key, metadata.field(&settings.reference_key)),
            (Rank::Field, payment_id(data)),
        ])?,
        ..PaymentEvent::new(payment_id(data).id()?, fact)
    })
}

pub(super) fn payment_id(data: &Object) -> Field<'static> {
    data.field("transaction_reference")
        .or(data.object("transaction").field("reference"))
        .or(data.field("reference"))
}

fn refund_id(data: &Object) -> Field<'static> {
    data.field("refund_reference").or(data.field("id"))
}

/// An amount may be a number or a string.
pub(super) fn money(data: &Object, name: &'static str) -> Result<Money, Unreadable> {
    let currency = data.field("currency").currency()?;
    let exponent = currency
        .exponent()
        .map_err(|fault| Unreadable::new(&format!("`{name}`"), fault))?;
    Ok(Money {
        minor: data.field(name).scaled(exponent.cast_signed() - DECIMALS)?,
        currency,
    })
}

/// Where the buyer bears the fee, more is charged than was asked for. A partial debit takes less, and pays for only that.
pub(super) fn capture(data: &Object) -> Result<Capture, Unreadable> {
    let mut capture = Capture::of(money(data, "amount")?);
    let requested = data
        .field("requested_amount")
        .if_present(|_| money(data, "requested_amount"))?;
    capture
        .figures
        .extend(requested.filter(|requested| requested.minor < capture.charged.minor));
    Ok(capture)
}

fn refund(data: &Object, status: RefundStatus) -> Result<Fact, Unreadable> {
    let amount = money(data, "amount")?;
    // Two equal refunds of one payment, neither with an id, cannot be told from one that was reported twice.
    let unnamed = Field::new(
        "refund_reference",
        format!("{}-{}", payment_id(data).text(), amount.minor.get()),
    );
    Ok(Fact::Refund(Refund::new(
        refund_id(data).or(unnamed).id()?,
        status,
        amount,
    )))
}

pub(super) fn dispute(data: &Object, is_resolved: bool) -> Result<Fact, Unreadable> {
    data.field("status").absent_or_one_of(&[
        "awaiting-merchant-feedback",
        "awaiting-bank-feedback",
        "pending",
        "resolved",
        "archived",
    ])?;
    let resolution = data.field("resolution");
    let result = match resolution.text() {
        _ if !is_resolved => None,
        "merchant-accepted" | "auto-accepted" => Some(DisputeResult::Lost),
        "declined" => Some(DisputeResult::Won),
        _ => return Err(resolution.unknown()),
    };
    let amount = data
        .field("refund_amount")
        .if_present(|_| money(data, "refund_amount"))?;
    Ok(Fact::Dispute(Dispute {
        decided_at: data.field("resolvedAt").or(data.field("updated_at")).time(),
        is_paid_as_refund: true,
        ..Dispute::new(data.field("id").id()?, "chargeback", result).of(amount)
    }))
}
