//! The buttons that end each kind of problem. Any kind can be dismissed, and most have a page that says more.

use maud::{Markup, html};
use shiponce_domain::OutboxMove;
use shiponce_operations::{endpoints::EndpointKey, problems::Problem};

use super::{
    actions::{endpoint, message, order, problem::dismiss_button, queue, receipt, review},
    html::links,
    session::Session,
};

pub(super) fn of(session: &Session, problem: &Problem) -> Markup {
    html! { .buttons {
        @for button in remedies(session, problem).unwrap_or_default() { (button) }
        @if let Some(page) = page_of(session, problem) { a.button href=(page) { "Open" } }
        // A review has a Dismiss of its own, which closes it.
        @if !matches!(problem.kind.as_str(), "review" | "uncounted") { (dismiss_button(session, problem)) }
    } }
}

/// Absent for a kind whose remedy is outside shiponce, such as starting a process.
fn remedies(session: &Session, problem: &Problem) -> Option<Vec<Markup>> {
    let tenant = problem.tenant.as_deref();
    let (reference, message_id) = (problem.reference.as_deref(), problem.message_id.as_deref());
    let of_order = |verb| Some(order::button(session, verb, tenant?, reference?));
    let of_receipt = |verb| Some(receipt::button(session, verb, problem.receipt_id?));
    let of_message = |change| Some(message::button(session, change, message_id?));
    let of_queue = |verb| {
        Some(queue::button(
            session,
            verb,
            problem.queue.as_deref()?,
            tenant,
            message_id,
        ))
    };
    let buttons = match problem.kind.as_str() {
        "review" => vec![Some(review::buttons(
            session,
            tenant?,
            reference?,
            problem.payment_id.as_deref()?,
        ))],
        "unknown_order" | "no_order" => vec![
            of_receipt(receipt::Verb::Register),
            of_receipt(receipt::Verb::Link),
        ],
        "unmatched_event" | "receipt_error" | "receipt_blocked" => {
            vec![of_receipt(receipt::Verb::Replay)]
        }
        "conflict" => vec![of_receipt(receipt::Verb::Acknowledge)],
        "unjudged_order" => vec![of_order(order::Verb::Judge)],
        "unaccepted_order" => vec![
            of_order(order::Verb::TakeOver),
            of_order(order::Verb::Leave),
        ],
        "unshipped_parts" => vec![
            of_order(order::Verb::RecordPayment),
            of_order(order::Verb::LowerTerms),
        ],
        "held_back" => vec![of_order(order::Verb::RecordPayment)],
        "unaccounted" | "subscription_unclear" | "subscription_overdue" => {
            vec![of_order(order::Verb::Ask)]
        }
        "refused_message" => vec![
            of_message(OutboxMove::Retry),
            of_message(OutboxMove::Discard),
        ],
        "unrouted" => vec![
            of_message(OutboxMove::Resend),
            of_message(OutboxMove::Discard),
        ],
        "unacknowledged" => vec![
            of_message(OutboxMove::Resend),
            of_queue(queue::Verb::Discard),
        ],
        "dead_letter" => vec![
            message_id.and(of_queue(queue::Verb::Redrive)),
            of_queue(queue::Verb::Discard),
        ],
        "undelivered" => vec![of_queue(queue::Verb::Discard)],
        "refused_mode" => vec![Some(endpoint::button(
            session,
            endpoint::Verb::SetMode,
            &endpoint_of(problem)?,
        ))],
        _ => return None,
    };
    Some(buttons.into_iter().flatten().collect())
}

fn endpoint_of(problem: &Problem) -> Option<EndpointKey> {
    let (tenant, name) = problem.subject.split_once('/')?;
    Some(EndpointKey {
        tenant: tenant.parse().ok()?,
        name: name.parse().ok()?,
    })
}

fn page_of(session: &Session, problem: &Problem) -> Option<String> {
    let tenant = problem.tenant.as_deref();
    let order = tenant.zip(problem.reference.as_deref());
    let order = order.map(|(tenant, reference)| {
        links::href("/order", &[("tenant", tenant), ("reference", reference)])
    });
    let has_endpoint_page = session.rights().is_admin()
        && matches!(
            problem.kind.as_str(),
            "secrets_expiring" | "signatures_fail" | "key_refused" | "unusable_endpoint"
        );
    let endpoint = endpoint_of(problem).filter(|_| has_endpoint_page);
    endpoint
        .map(|key| links::endpoint(key.tenant.as_str(), key.name.as_str()))
        .or(problem
            .queue
            .as_deref()
            .map(|queue| links::queue_of(queue, tenant)))
        .or(problem
            .receipt_id
            .map(|id| session.and_back(links::receipt(id))))
        .or(order)
        .or(problem.message_id.as_deref().map(links::message))
        .or(problem.payment_id.as_deref().map(links::search))
}
