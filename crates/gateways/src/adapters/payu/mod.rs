//! PayU India. Payments are hashed forms. Refunds and disputes are unsigned JSON, which only the
//! token in the URL can vouch for.

mod hash;
mod meaning;

use std::collections::BTreeMap;

use chrono::TimeDelta;
use secrecy::ExposeSecret;
use serde_json::{json, value::RawValue};
use sha2::{Digest, Sha256};
use shiponce_domain::Time;

use crate::{
    EndpointSettings, Outgoing, Rejection, Request, Sample, SampleKind, SettingError, Unreadable,
    adapter::{Adapter, Parsed, Proof},
    form::Form,
    json::{self, Object},
    signature::any_match,
};

pub struct PayU;

impl Adapter for PayU {
    fn name(&self) -> &'static str {
        "payu"
    }

    fn own_settings(&self) -> &'static [&'static str] {
        &["merchant_key", "currency", "url_token"]
    }

    fn check(&self, settings: &EndpointSettings) -> Result<(), SettingError> {
        if settings
            .merchant_key
            .as_ref()
            .is_none_or(|key| key.trim().is_empty())
        {
            return Err(SettingError::new("merchant_key", "is required for payu"));
        }
        match settings.reference_key.as_deref() {
            None | Some("udf1" | "udf2" | "udf3" | "udf4" | "udf5") => Ok(()),
            Some(_) => Err(SettingError::new(
                "reference_key",
                "must be udf1 to udf5, the ones that PayU hashes",
            )),
        }
    }

    fn verify(&self, settings: &EndpointSettings, request: Request) -> Result<Proof, Rejection> {
        if let Some(token) = &settings.url_token {
            // Digests, so that the comparison does not give away the token's length.
            let offered =
                Sha256::digest(Form::parse(request.query.as_bytes()).get("token")).to_vec();
            let expected = Sha256::digest(token.expose_secret()).to_vec();
            any_match([expected].into_iter(), &[offered]).map_err(|_| Rejection::Token)?;
        }
        if !json::looks_like_object(request.body) {
            hash::verify(settings, &Form::parse(request.body))?;
        } else if settings.url_token.is_none() {
            return Err(Rejection::Token);
        } else if let Ok(notice) = Object::parse(&json::repair(request.body))
            && notice.field("key").is_present()
            && Some(notice.field("key").text()) != settings.merchant_key.as_deref()
        {
            return Err(Rejection::Mismatch);
        }
        Ok(Proof::default())
    }

    fn parse(&self, settings: &EndpointSettings, body: &[u8]) -> Result<Parsed, Unreadable> {
        if json::looks_like_object(body) {
            Ok(meaning::notice(
                settings,
                &Object::parse(&json::repair(body))?,
            ))
        } else {
            Ok(meaning::payment(settings, &Form::parse(body)))
        }
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        if json::looks_like_object(body) {
            json::canonical(body, |name| {
                matches!(name, "merchantTxnId" | "amt" | "txn_id" | "cb_amount")
            })
        } else {
            hash::signed_content(&Form::parse(body))
        }
    }

    fn payload(&self, body: &[u8]) -> Result<Box<RawValue>, Unreadable> {
        let payload = if json::looks_like_object(body) {
            RawValue::from_string(json::repair(body).into_owned())
        } else {
            let form = Form::parse(body);
            let fields = form
                .fields
                .iter()
                .map(|(name, value)| (name, String::from_utf8_lossy(value)));
            serde_json::value::to_raw_value(&fields.collect::<BTreeMap<_, _>>())
        };
        payload.map_err(|_| Unreadable::not_json())
    }

    fn sign(
        &self,
        settings: &EndpointSettings,
        _event_id: &str,
        body: Vec<u8>,
        _now: Time,
    ) -> Outgoing {
        let token = settings
            .url_token
            .iter()
            .map(|token| ("token", token.expose_secret()));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(token)
            .finish();
        if json::looks_like_object(&body) {
            return Outgoing {
                query,
                ..Outgoing::json(with_key(settings, body), &[])
            };
        }
        let mut form = Form::parse(&body);
        hash::sign(settings, &mut form);
        let headers = vec![(
            "content-type".to_owned(),
            "application/x-www-form-urlencoded".to_owned(),
        )];
        Outgoing {
            headers,
            query,
            body: form.encode(),
        }
    }

    fn compose(&self, settings: &EndpointSettings, sample: &Sample) -> Option<Vec<u8>> {
        let (amount, mihpayid) = (sample.amount.major(), sample.payment_id());
        let txnid = if settings.reference_key.is_some() {
            mihpayid.clone()
        } else {
            sample.reference.to_string()
        };
        let payment = |status: &str, detail: &str| {
            let added_on = (sample.time + TimeDelta::minutes(330))
                .format("%F %T")
                .to_string();
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.extend_pairs([
                ("mihpayid", &*mihpayid),
                ("txnid", &txnid),
                ("amount", &amount),
                ("addedon", &added_on),
            ]);
            form.extend_pairs([
                ("status", status),
                ("unmappedstatus", detail),
                ("productinfo", "Test order"),
            ]);
            form.extend_pairs([("firstname", "Buyer"), ("email", "buyer@example.com")]);
            form.extend_pairs(
                settings
                    .reference_key
                    .iter()
                    .map(|udf| (udf, sample.reference.as_str())),
            )
            .finish()
        };
        let refund = |status: &str| {
            json!({ "action": "refund", "status": status, "merchantTxnId": txnid, "mihpayid": mihpayid, "amt": amount,
                "request_id": sample.case_id(), "token": format!("refund_{}", sample.number), "key": "", "bank_arn": null })
        };
        let dispute = |status: &str| {
            json!({ "event": "dispute", "cb_id": sample.case_id(), "txn_id": mihpayid, "cb_amount": amount,
                "cb_type": "Chargeback", "cb_status": status, "updated_at": sample.time })
        };
        let body = match sample.kind {
            SampleKind::Pending => payment("pending", "in progress"),
            SampleKind::Authorized => payment("success", "auth"),
            SampleKind::Captured => payment("success", "captured"),
            SampleKind::Failed => payment("failure", "failed"),
            SampleKind::Expired => payment("failure", "cancelled"),
            SampleKind::Refund => refund("success").to_string(),
            SampleKind::RefundFailed => refund("failure").to_string(),
            SampleKind::DisputeOpened => dispute("Pending Response").to_string(),
            SampleKind::DisputeClosed => dispute("Closed in Merchant Favour").to_string(),
            SampleKind::OrderPaid => return None,
        };
        Some(body.into_bytes())
    }

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "$|txnid|mihpayid|status|unmappedstatus|mode|addedon",
            "amount|additionalCharges|additional_charges|net_amount_debit|discount",
            "action|merchantTxnId|request_id|token|amt",
            "type|event|cb_id|txn_id|cb_amount|cb_type|cb_status|created_at|updated_at",
        ]
    }
}

/// A notice that names a merchant is made to name this endpoint's.
fn with_key(settings: &EndpointSettings, body: Vec<u8>) -> Vec<u8> {
    match serde_json::from_slice::<BTreeMap<String, Box<RawValue>>>(&body) {
        Ok(mut notice) if notice.contains_key("key") => {
            notice.extend(
                serde_json::value::to_raw_value(&settings.merchant_key)
                    .map(|key| ("key".to_owned(), key)),
            );
            serde_json::to_vec(&notice).unwrap_or(body)
        }
        _ => body,
    }
}
