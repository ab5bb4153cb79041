//! The `traceparent` that an outbox row carries from the receiver to the relay.

use std::collections::HashMap;

use opentelemetry::{Context, global, trace::TraceContextExt};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADER: &str = "traceparent";

fn context_of(traceparent: &str) -> Context {
    let carrier = HashMap::from([(HEADER.to_owned(), traceparent.to_owned())]);
    global::get_text_map_propagator(|propagator| propagator.extract(&carrier))
}

/// Makes a span that has not been entered yet the child of `parent`.
pub fn adopt(span: &Span, parent: Option<&str>) {
    if let Some(parent) = parent {
        // Fails only when no traces are exported.
        let _ = span.set_parent(context_of(parent));
    }
}

/// The span's own where traces are exported. Otherwise the parent's passes through, if it is valid.
pub fn traceparent(span: &Span, parent: Option<&str>) -> Option<String> {
    let own = Some(span.context()).filter(|context| context.span().span_context().is_valid());
    let context = own.or_else(|| parent.map(context_of))?;
    let mut carrier = HashMap::new();
    global::get_text_map_propagator(|propagator| propagator.inject_context(&context, &mut carrier));
    carrier.remove(HEADER)
}
