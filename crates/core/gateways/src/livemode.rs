//! Which mode a key is for. Stripe and Razorpay use one host for both, so nothing else tells.

/// How the gateways' keys begin, with whether such a key is live.
const PREFIXES: [(&str, bool); 11] = [
    ("sk_live_", true),
    ("sk_test_", false),
    ("rk_live_", true),
    ("rk_test_", false),
    ("sk_org_live_", true),
    ("sk_org_test_", false),
    ("rzp_live_", true),
    ("rzp_test_", false),
    ("cfsk_ma_prod_", true),
    ("cfsk_ma_test_", false),
    // Cashfree's app id in its sandbox.
    ("TEST", false),
];

/// Absent if the key does not show its mode.
pub fn is_live_key(key: &[u8]) -> Option<bool> {
    let key = key.trim_ascii();
    let found = PREFIXES
        .iter()
        .find(|(prefix, _)| key.starts_with(prefix.as_bytes()));
    found.map(|(_, is_live)| *is_live)
}
