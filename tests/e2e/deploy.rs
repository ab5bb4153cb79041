//! What can be checked of deploy/ with no container engine and no cluster: each tool's own
//! validation, and the commands that the files hold, run on the real binary.

use std::process::Command;

use shiponce_tests::{built, process::Ran};

use crate::prelude::*;

async fn shell(shop: &Shop, script: &str) -> String {
    let mut command = Command::new("bash");
    command
        .args(["-euo", "pipefail", "-c", script])
        .current_dir(repository("deploy"))
        .env("OUT", shop.path(""));
    Ran::of(command).await.ok()
}

/// Runs a container's arguments with only the variables that it is given, on loopback.
async fn run(shop: &Shop, arguments: &Value, variables: &[&str], config: &str) {
    let local = |word: &Value| {
        let word = word.as_str().unwrap();
        if word.starts_with("0.0.0.0:") {
            "127.0.0.1:0".to_owned()
        } else {
            word.replace("/var/lib/", "")
        }
    };
    let mut command = shop.program(built("shiponce"));
    command
        .args(arguments.as_array().unwrap().iter().map(local))
        .env("WEBHOOK_SECRET", SECRET)
        .env("SHIPONCE_CONFIG", config);
    for name in [
        "DATABASE_URL",
        "AMQP_URL",
        "SHIPONCE_CONFIG",
        "SHIPONCE_ADMIN_TOKEN",
        "WEBHOOK_SECRET",
    ] {
        if !variables.contains(&name) {
            command.env_remove(name);
        }
    }
    let mut process = Process::spawn(command);
    if arguments.to_string().contains("--ops-listen") {
        wait::until_eq("it is ready", 200, async || {
            process.ops("/readyz").await.status
        })
        .await;
        process.signal(Signal::SIGTERM);
    }
    assert_eq!(process.exit_code().await, Some(0), "{arguments}");
}

#[tokio::test]
async fn the_chart_lints_fits_the_schemas_and_runs() {
    let shop = Shop::open().await;
    let script = r#"
        everything='--set ingress.enabled=true,ingress.host=pay.example.com,ingress.tlsSecret=tls,prune.archiveClaim=archive,keda.enabled=true,deliver.replicas=2'
        helm lint --quiet --strict kubernetes/shiponce $everything >&2
        helm template shop kubernetes/shiponce --kube-version 1.31.0 $everything | "$TEST_PYTHON" -c '
import json, sys, kubernetes_validate, yaml
objects = [each for each in yaml.safe_load_all(sys.stdin) if each]
for each in objects:
    if each["kind"] != "ScaledObject":
        kubernetes_validate.validate(each, "1.31", strict=True)
print(json.dumps(objects))'"#;
    let objects: Vec<Value> = serde_json::from_str(&shell(&shop, script).await).unwrap();
    let kinds = objects
        .iter()
        .map(|object| object["kind"].as_str().unwrap().to_owned());
    assert_eq!(
        tally(kinds),
        "ConfigMap 1, CronJob 1, Deployment 5, Ingress 1, Job 1, PodDisruptionBudget 5, ScaledObject 1, Service 2"
    );
    let at = |pointer: &'static str| {
        objects
            .iter()
            .filter_map(move |object| object.pointer(pointer))
    };
    shop.write(
        "chart.toml",
        at("/data/shiponce.toml").next().unwrap().as_str().unwrap(),
    );
    for container in at("/spec/template/spec/containers/0")
        .chain(at("/spec/jobTemplate/spec/template/spec/containers/0"))
    {
        let mut variables: Vec<&str> = container["env"]
            .as_array()
            .unwrap()
            .iter()
            .map(|each| each["name"].as_str().unwrap())
            .collect();
        variables.extend(container.get("envFrom").map(|_| "WEBHOOK_SECRET"));
        run(&shop, &container["args"], &variables, "chart.toml").await;
    }
    let paths = at("/spec/rules/0/http/paths")
        .next()
        .unwrap()
        .as_array()
        .unwrap();
    assert_eq!(
        paths.iter().map(|path| &path["path"]).collect::<Vec<_>>(),
        ["/webhooks"]
    );
    shop.enqueue(1, 3, "null").await;
    let backlog = at("/spec/triggers/0/metadata/query").next().unwrap();
    let backlog = backlog.as_str().unwrap();
    assert_eq!(shop.sql(backlog).await, "3");
    shop.sql("select shiponce.enqueue('mail', n::text, '1') from generate_series(1, 5) n")
        .await;
    assert_eq!(shop.sql(backlog).await, "8");
    shop.sql(
        "update shiponce.unsent_messages set place = shiponce.parked_place(route) where id > 3",
    )
    .await;
    assert_eq!(shop.sql(backlog).await, "3");
}

/// The chart's objects, with this values file and these flags.
async fn render(shop: &Shop, values: &str, flags: &str) -> Vec<Value> {
    shop.write("values.yaml", values);
    let script = format!(
        r#"helm template shop kubernetes/shiponce --kube-version 1.31.0 -f "$OUT/values.yaml" {flags} |
            "$TEST_PYTHON" -c 'import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(sys.stdin))))'"#
    );
    serde_json::from_str(&shell(shop, &script).await).unwrap()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind)
}

#[tokio::test]
async fn an_image_tag_comes_out_as_typed() {
    let shop = Shop::open().await;
    for tag in ["20261225", "20261225221500", "0", "1.5", "1.2.3", "latest"] {
        let from_file = render(&shop, &format!("image: {{ tag: {tag} }}"), "").await;
        let from_flag = render(&shop, "", &format!("--set image.tag={tag}")).await;
        for objects in [from_file, from_flag] {
            let pod = &of_kind(&objects, "Deployment").unwrap()["spec"]["template"]["spec"];
            assert_eq!(pod["containers"][0]["image"], format!("shiponce:{tag}"));
        }
    }
}

#[tokio::test]
async fn keda_reads_its_own_secret_or_else_the_relays_url() {
    let shop = Shop::open().await;
    let values = "secrets: { kedaDatabase: { name: for-keda, key: URL } }";
    let objects = render(&shop, values, "--set keda.enabled=true").await;
    let authentication = of_kind(&objects, "TriggerAuthentication").unwrap();
    assert_eq!(
        authentication["spec"]["secretTargetRef"],
        json!([{ "parameter": "connection", "name": "for-keda", "key": "URL" }])
    );
    let trigger = &of_kind(&objects, "ScaledObject").unwrap()["spec"]["triggers"][0];
    assert_eq!(
        trigger["authenticationRef"]["name"],
        authentication["metadata"]["name"]
    );
    assert!(trigger["metadata"]["connectionFromEnv"].is_null());

    let objects = render(&shop, "", "--set keda.enabled=true").await;
    assert!(of_kind(&objects, "TriggerAuthentication").is_none());
    let trigger = &of_kind(&objects, "ScaledObject").unwrap()["spec"]["triggers"][0];
    assert!(trigger["authenticationRef"].is_null());
    assert_eq!(trigger["metadata"]["connectionFromEnv"], "DATABASE_URL");
}

/// A script is known by its first line: a shebang or, if it is only sourced, shellcheck's `shell=`.
#[tokio::test]
async fn every_shell_script_passes_shellcheck() {
    let shop = Shop::open().await;
    let script = r#"
        cd ..
        find . \( -name .git -o -name target -o -name node_modules \) -prune -o -type f -exec awk '
            /^#!.*[\/ ](ba|da|k)?sh( |$)|^# shellcheck shell=/ { print FILENAME }
            { nextfile }' {} + >"$OUT/scripts"
        xargs -d '\n' shellcheck --external-sources <"$OUT/scripts" >&2"#;
    shell(&shop, script).await;
    let scripts = shop.read("scripts");
    for expected in ["./.ci/run", "./deploy/children.sh", "./tests/run"] {
        assert!(scripts.lines().any(|path| path == expected), "{scripts}");
    }
}

#[tokio::test]
async fn the_compose_file_is_valid_and_runs() {
    let shop = Shop::open().await;
    let script = "DATABASE_PASSWORD=a BROKER_PASSWORD=b SHIPONCE_ADMIN_TOKEN=c WEBHOOK_SECRET=d \
        docker-compose --profile deliver config --format json";
    let compose: Value = serde_json::from_str(&shell(&shop, script).await).unwrap();
    for name in [
        "migrate",
        "receiver",
        "relay",
        "reconciler",
        "deliver",
        "admin",
    ] {
        let service = &compose["services"][name];
        let variables: Vec<&str> = service["environment"]
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .collect();
        run(
            &shop,
            &service["command"],
            &variables,
            compose["configs"]["settings"]["file"].as_str().unwrap(),
        )
        .await;
    }
    let script = "DATABASE_PASSWORD=a SHIPONCE_ADMIN_TOKEN=c docker-compose -f compose.one.yaml config --format json";
    let one: Value = serde_json::from_str(&shell(&shop, script).await).unwrap();
    let variables = [
        "DATABASE_URL",
        "SHIPONCE_CONFIG",
        "SHIPONCE_ADMIN_TOKEN",
        "WEBHOOK_SECRET",
    ];
    run(
        &shop,
        &one["services"]["shiponce"]["command"],
        &variables,
        "shiponce.toml",
    )
    .await;
    assert!(
        compose["services"]["relay"]["ports"].is_null(),
        "a published port would stop it from scaling"
    );
}

#[tokio::test]
async fn the_systemd_units_verify_and_run() {
    let shop = Shop::open().await;
    let script = r#"
        for unit in systemd/*; do sed "s|/usr/local/bin|$TEST_BUILD|" "$unit" >"$OUT/${unit#*/}"; done
        cd "$OUT" && systemd-analyze verify --recursive-errors=no ./shiponce* 2>&1"#;
    std::fs::rename(shop.path("shiponce.toml"), shop.path("settings.toml")).unwrap();
    assert_eq!(shell(&shop, script).await, "");
    for unit in [
        "shiponce-migrate.service",
        "shiponce-prune.service",
        "shiponce@.service",
        "shiponce.service",
    ] {
        let text = shop
            .read(unit)
            .replace("%i $FLAGS", "relay --ops-listen 0.0.0.0:9090")
            .replace(
                "run $FLAGS",
                "run --listen 0.0.0.0:8080 --ops-listen 0.0.0.0:9090",
            );
        let line = text
            .lines()
            .find(|line| line.starts_with("ExecStart="))
            .unwrap();
        run(
            &shop,
            &line.split(' ').skip(1).collect(),
            &["DATABASE_URL", "AMQP_URL", "SHIPONCE_CONFIG"],
            "settings.toml",
        )
        .await;
    }
}

#[tokio::test]
async fn the_alerts_pass_their_unit_tests_and_the_dashboards_queries_parse() {
    let shop = Shop::open().await;
    let dashboard: Value = serde_json::from_slice(
        &std::fs::read(repository("deploy/grafana/dashboard.json")).unwrap(),
    )
    .unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    let rules: Vec<Value> = targets
        .enumerate()
        .map(|(place, target)| json!({ "record": format!("panel{place}"), "expr": target["expr"] }))
        .collect();
    shop.write(
        "panels.json",
        json!({ "groups": [{ "name": "panels", "rules": rules }] })
            .to_string()
            .replace("$__rate_interval", "5m"),
    );
    let said = shell(
        &shop,
        "promtool test rules prometheus/alerts.test.yaml && promtool check rules $OUT/panels.json",
    )
    .await;
    assert_eq!(said.matches("SUCCESS").count(), 2, "{said}");
}
