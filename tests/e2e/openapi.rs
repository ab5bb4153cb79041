//! The API does what its OpenAPI document says, for requests that schemathesis makes from that document.

use shiponce_tests::shop::ADMIN_TOKEN;

use crate::prelude::*;

/// The ids that lead to data. Those that it makes up itself lead to the refusals.
const SETTINGS: &str = r#"
[parameters]
"path.tenant" = "default"
"path.reference" = "o"
"path.id" = 1
"path.dedupe_key" = "default:order.paid:paid"
"path.name" = "stripe"
"path.endpoint" = "stripe"
"query.wait" = 0
"#;

#[tokio::test]
async fn generated_requests_get_the_documented_answers() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    for reference in ["paid", "o"] {
        shop.register(reference).await;
    }
    receiver.send(Stripe, Captured, "paid").await;
    receiver.send(Stripe, Refund, "paid").await;
    receiver
        .deliver(&Stripe.event(Captured, "o").of(49900).webhook())
        .await;
    shop.write("schemathesis.toml", SETTINGS);

    let line = format!(
        "-m schemathesis.cli --no-color run http://{}/v1/openapi.json --seed 32 --max-examples 4 --phases fuzzing \
         --generation-database none --mode positive --suppress-health-check all --report har --report-har-path requests.har \
         --checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
        admin.address
    );
    let mut command = shop.program(shiponce_tests::from_runner("TEST_PYTHON").into());
    command
        .args(line.split_whitespace())
        .args(["--header", &format!("Authorization: Bearer {ADMIN_TOKEN}")]);
    let ran = tokio::task::spawn_blocking(move || command.output())
        .await
        .unwrap()
        .unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stdout)
    );

    let requests: Value = serde_json::from_str(&shop.read("requests.har")).unwrap();
    let entries = requests["log"]["entries"].as_array().unwrap().iter();
    let succeeded = entries
        .filter(|entry| entry["response"]["status"] == 200)
        .map(|entry| {
            let url = entry["request"]["url"].as_str().unwrap();
            format!(
                "{} {}",
                entry["request"]["method"],
                url.split('?').next().unwrap()
            )
        });
    let succeeded = BTreeSet::from_iter(succeeded);
    assert!(succeeded.len() >= 25, "{succeeded:#?}");
}

#[tokio::test]
async fn a_body_or_a_parameter_is_required_only_if_the_route_needs_it() {
    let shop = Shop::open().await;
    let document = shop
        .admin()
        .await
        .api("GET /v1/openapi.json", Value::Null)
        .await
        .json();
    let body_of = |verb: &str| {
        &document["paths"][format!("/orders/{{tenant}}/{{reference}}/{verb}")]["post"]["requestBody"]
    };
    for verb in [
        "cancel",
        "mark-paid",
        "revoke",
        "accept",
        "dismiss",
        "allow-parts",
        "take-over",
        "leave",
    ] {
        assert_eq!(body_of(verb)["required"], false, "{verb}");
    }
    assert_eq!(body_of("amend")["required"], true);
    for (path, methods) in document["paths"].as_object().unwrap() {
        let parameters = methods
            .as_object()
            .unwrap()
            .values()
            .filter_map(|method| method["parameters"].as_array());
        for parameter in parameters.flatten() {
            let is_in_path = path.contains(&format!("{{{}}}", parameter["name"].as_str().unwrap()));
            assert_eq!(parameter["in"] == "path", is_in_path, "{path}: {parameter}");
        }
    }
}
