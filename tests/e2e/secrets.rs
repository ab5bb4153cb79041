//! No error, log line or JSON holds a secret, wherever one is typed.

use axum::http::StatusCode;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use shiponce_tests::{process::Ran, shop::ADMIN_TOKEN, visitor::Visitor};

use crate::prelude::*;

/// With a gateway's prefix and without, with base64's padding, and of digits alone.
const SECRETS: [&str; 4] = [
    "whsec_Zq7Kx9Vw3Jp5Tn8Rb2Md4Hc6",
    "Gy4Wf8Lk2Qs6Xd9Pv3Bn7A==",
    "rk_live_Uj5Nc1Ez8Yh3Ok6Ia9Sr",
    "7391856420975318",
];
const SEEDS: u64 = 300;
/// So much of a secret counts as a leak.
const FRAGMENT: usize = 8;

#[track_caller]
fn assert_no_secret(printed: &str, input: &str) {
    for secret in SECRETS {
        let random_part = secret.rsplit('_').next().unwrap();
        for start in 0..=random_part.len() - FRAGMENT {
            let fragment = &random_part[start..start + FRAGMENT];
            assert!(
                !printed.to_lowercase().contains(&fragment.to_lowercase()),
                "a secret was printed:\n{printed}\nfor:\n{input}"
            );
        }
    }
}

fn printed(ran: &Ran) -> String {
    format!("{}{}", ran.out, ran.err)
}

/// A valid file with a secret in every setting that takes one.
fn settings() -> String {
    let [prefixed, padded, key, digits] = SECRETS;
    format!(
        r#"[[endpoint]]
gateway = "stripe"
secrets = ["{prefixed}", "{padded}"]
mode = "shadow"
livemode = true
tolerance_seconds = 300
forward_to = "http://127.0.0.1:1/old?token={padded}"
api = {{ secret = "{key}", every = "10m" }}

[[endpoint]]
gateway = "payu"
merchant_key = "shop"
currency = "INR"
url_token = "{digits}"
secrets = [
    "{padded}",
    {{ value = "{digits}", expires_at = 2099-01-01T00:00:00Z }},
]

[[endpoint]]
gateway = "razorpay"
secrets = ['{digits}']
api.key = "{padded}"
api.secret = "{digits}"

[[queue]]
name = "orders"
bind = ["*.order.paid"]
acknowledge_within = "15m"
deliver_to = "http://127.0.0.1:1/new?token={digits}"
secrets = [
    "{prefixed}",
    "{padded}",
]

[broker]
declare = true
"#
    )
}

/// One slip of the hand or of the clipboard.
fn damage(text: &str, random: &mut StdRng) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let at = random.random_range(0..lines.len());
    let line = lines[at].clone();
    let secret = *SECRETS.choose(random).unwrap();
    let (key, value) = line.split_once(" = ").unwrap_or(("secrets", "1"));
    let marks: Vec<usize> = line
        .match_indices(['"', '\'', ',', '=', '[', ']', '{', '}'])
        .map(|(place, _)| place)
        .collect();
    let mark = marks.choose(random).copied().unwrap_or_default();
    let (before, after) = (&line[..mark], line.get(mark + 1..).unwrap_or_default());
    lines[at] = match random.random_range(0..14) {
        0 | 1 => format!("{before}{after}"),
        2 => {
            let other = ["\"", "'", ",", "=", "\n", "\\", "]"].choose(random);
            format!("{before}{}{after}", other.unwrap())
        }
        3 => line.replace(['"', '\''], ""),
        4 => line.replace(['[', ']'], ""),
        5 => format!("{key} = \"{secret}\""),
        6 => format!("{key} = {secret}"),
        7 => format!("{key} = {{ \"{secret}\" = [\"{secret}\"] }}"),
        8 => format!("{secret} = {value}"),
        9 => format!("{line}\n[\"{secret}\"]"),
        10 => line.replace(secret, &format!("env:{secret}")),
        11 => line.replace(secret, &format!("file:{secret}")),
        12 => format!("{line}\n{line}"),
        _ => format!("{line} {secret}"),
    };
    lines.join("\n")
}

/// With no server named, each command ends as soon as it has read its settings.
async fn shop_without_servers() -> Shop {
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    shop.env = vec![("DATABASE_URL", String::new())];
    shop
}

#[tokio::test]
async fn no_damage_to_the_settings_file_prints_a_secret() {
    let shop = shop_without_servers().await;
    shop.write("shiponce.toml", settings());
    shop.cli("send nobody")
        .await
        .fails_saying("they have: default/stripe");
    let commands = [
        "send nobody",
        "receiver --listen 127.0.0.1:0",
        "deliver",
        "relay --log-format json",
        "reconciler",
        "doctor --json",
    ];
    let mut refusals = 0;
    for seed in 0..SEEDS {
        let mut random = StdRng::seed_from_u64(seed);
        let command = *commands.choose(&mut random).unwrap();
        let mut text = settings();
        if command.starts_with("doctor") {
            // It would try the keys at the real gateways.
            let lines = text.lines().filter(|line| !line.starts_with("api"));
            text = Vec::from_iter(lines).join("\n");
        }
        let text = damage(&text, &mut random);
        shop.write("shiponce.toml", &text);
        let printed = printed(&shop.cli(command).await);
        assert_no_secret(&printed, &format!("seed {seed}, {command}\n{text}"));
        refusals += u64::from(printed.contains("shiponce.toml, "));
    }
    assert!(refusals > SEEDS / 2, "only {refusals} files were refused");
}

#[tokio::test]
async fn a_mistake_beside_a_secret_is_given_by_its_line_and_key() {
    let shop = shop_without_servers().await;
    let [secret, padded, ..] = SECRETS;
    let queue = |rest: String| format!("[[queue]]\nname = 'q'\nbind = ['#']\n{rest}");
    for (text, words) in [
        (
            queue(format!("secrets = '{secret}'")),
            "line 4, `secrets`: invalid type",
        ),
        (
            queue(format!("secrets = [\n'{padded}' '{secret}']")),
            "line 5, `secrets`",
        ),
        (queue(format!("{secret} = 1")), "line 4: unknown field"),
        (
            Stripe.endpoint(&format!("account = '{secret}'")),
            "line 5, `account`: looks like a secret",
        ),
        (
            Stripe.endpoint("").replace("stripe", padded),
            "endpoint number 1: `gateway` is not one of",
        ),
        (
            Stripe
                .endpoint("")
                .replace(SECRET, &format!("env:{padded}")),
            "`secrets`: the variable (not shown) is not set",
        ),
        (
            Stripe
                .endpoint("")
                .replace(SECRET, &format!("file:{padded}")),
            "`secrets`: cannot read (not shown)",
        ),
    ] {
        shop.write("shiponce.toml", &text);
        let ran = shop.cli("send").await;
        ran.fails_saying(words);
        assert_no_secret(&printed(&ran), &text);
    }
}

#[tokio::test]
async fn no_variable_or_argument_prints_a_secret() {
    let mut shop = Shop::open().await;
    let secret = SECRETS[1].trim_end_matches('=');
    let database = shop.database_url.clone();
    let broker = url::Url::parse(&shop.amqp_url).unwrap();
    let broker = format!("127.0.0.1:{}", broker.port().unwrap());
    for (name, value, command) in [
        ("DATABASE_URL", format!("{database}&password=*"), "status"),
        ("DATABASE_URL", format!("{database} password=*"), "doctor"),
        ("DATABASE_URL", database.replace('@', "%3A*@"), "status"),
        ("DATABASE_URL", database.replace('@', ":1/*@"), "status"),
        ("DATABASE_URL", "password=*".to_owned(), "status"),
        ("AMQP_URL", format!("amqp://u:*@{broker}"), "doctor"),
        ("AMQP_URL", format!("amqp://{broker}/&password=*"), "doctor"),
        ("AMQP_URL", format!("amqp://u:1/*@{broker}"), "relay"),
        ("SHIPONCE_SECRETS_KEY", "*".to_owned(), "endpoints list"),
        ("SHIPONCE_CONFIG", "secrets = ['*']".to_owned(), "relay"),
        ("SHIPONCE_LOG_FORMAT", "*".to_owned(), "status"),
        ("SHIPONCE_URL", "ftp://u:*@127.0.0.1".to_owned(), "send"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "a b?*".to_owned(), "send x"),
    ] {
        shop.env = vec![
            (name, value.replace('*', secret)),
            ("SHIPONCE_ADMIN_TOKEN", secret.to_owned()),
            ("RUST_LOG", "trace".to_owned()),
        ];
        let ran = shop.cli(command).await;
        assert_ne!(ran.code, Some(0), "{name}={value}");
        let help = shop.cli(&format!("{command} --help")).await.ok();
        assert_no_secret(&(printed(&ran) + &help), &format!("{name}={value}"));
    }
    shop.env.clear();
    for line in [
        "*",
        "migrate postgres://u:*@127.0.0.1",
        "admin --token=*",
        "send --*",
        "status --json=*",
        "endpoints put {\"secrets\":[\"*\"]}",
        "endpoints put stripe {\"secrets\":[\"*\"]}",
        "endpoints put stripe --file {\"secrets\":[\"*\"]}",
    ] {
        let ran = shop.cli(&line.replace('*', secret)).await;
        assert_ne!(ran.code, Some(0), "{line}");
        assert_no_secret(&printed(&ran), line);
    }
}

#[tokio::test]
async fn no_refusal_of_an_endpoints_json_holds_a_secret() {
    let mut shop = Shop::open().await;
    shop.use_keys(&["a"]);
    let admin = shop.admin().await;
    let visitor = Visitor::sign_in(&admin, ADMIN_TOKEN).await.unwrap();
    let [secret, padded, ..] = SECRETS;
    let with = |key: &str, value: Value| {
        let mut keys = json!({ "gateway": "stripe", "secrets": [secret] });
        keys[key] = value;
        keys
    };
    for (keys, words) in [
        (json!(padded), "JSON object"),
        (with(padded, json!(1)), "field, expected one of"),
        (with("livemode", json!(padded)), "`livemode`: invalid type"),
        (with("mode", json!(padded)), "`mode`: unknown variant"),
        (with("relay_events", json!(padded)), "`relay_events`"),
        (with("api", json!(padded)), "`api`"),
        (with("account", json!(secret)), "looks like a secret"),
    ] {
        let answer = admin.api("PUT /v1/endpoints/acme/a", keys.clone()).await;
        assert!(
            answer.status == 400 && answer.text.contains(words),
            "{answer:?}"
        );
        shop.write("keys.json", keys.to_string());
        let ran = shop.cli("endpoints put acme/a --file keys.json").await;
        ran.fails_saying(words);
        assert_no_secret(
            &[answer.text, printed(&ran), admin.log()].concat(),
            &keys.to_string(),
        );
    }
    let form = visitor.open("/act/endpoint?gateway=stripe").await;
    let page = visitor
        .send(
            &form,
            &[("tenant", "acme"), ("secret", secret), ("account", secret)],
        )
        .await;
    assert_no_secret(&page.says("looks like a secret").html, "the console");
}

#[tokio::test]
async fn a_running_process_shows_no_secret_of_a_url_or_of_a_damaged_file() {
    let shop = Shop::open().await;
    let [secret, padded, _, digits] = SECRETS;
    let echo = Mock::start(move |_| async move {
        (StatusCode::NOT_FOUND, format!("no /?token={digits} here"))
    })
    .await;
    let urls = format!(
        "forward_to = '{0}#{padded}'\napi = {{ secret = 'k', url = '{0}?key={padded}' }}",
        echo.url
    );
    let target = format!("deliver_to = '{}?token={digits}'", echo.url);
    let queue = format!("{target}\nsecrets = ['{secret}']");
    shop.configure_queue(&Stripe.endpoint(&urls), &["#"], &queue);
    let receiver = shop.receiver().await;
    let relay = shop.relay().await;
    let deliver = shop.spawn_deliver();
    shop.enqueue(1, 1, "null").await;
    let answer = "select last_answer from shiponce.posts";
    shop.expect(answer, "404 no /?token=… here").await;
    let shown = shop.json("endpoints show stripe").await;
    assert_eq!(shown["api"]["url"], "hidden");
    assert_no_secret(&shown.to_string(), &urls);

    let queue = format!("{target}\nsecrets = '{secret}'");
    shop.configure_queue(&Stripe.endpoint(&urls), &["#"], &queue);
    for process in [&receiver.process, &relay, &deliver] {
        process.signal(Signal::SIGHUP);
        process.says("`secrets`: invalid type").await;
        assert_no_secret(&process.log(), &queue);
    }
}
