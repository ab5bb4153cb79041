//! The manual's links lead somewhere, and its reference is what the program says. `INSTA_UPDATE=always` rewrites that.

use std::{fs, path::PathBuf};

use crate::prelude::*;

/// Each is a block of text that begins with its first line.
fn assert_blocks_in_reference(blocks: [String; 2]) {
    let path = repository("docs/reference.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut expected = page.clone();
    for block in blocks {
        let start = expected
            .find(&format!("```text\n{}", block.lines().next().unwrap()))
            .unwrap()
            + "```text\n".len();
        let length = expected[start..].find("```").unwrap();
        expected.replace_range(start..start + length, &block);
    }
    if std::env::var_os("INSTA_UPDATE").is_some() {
        fs::write(path, expected).unwrap();
    } else {
        assert_eq!(
            page, expected,
            "run with INSTA_UPDATE=always to rewrite the page"
        );
    }
}

#[tokio::test]
async fn the_reference_lists_every_command_and_route() {
    let shop = Shop::open().await;
    let help = shop.cli("--help").await.ok();
    let commands = help
        .split_once("Commands:\n")
        .unwrap()
        .1
        .split_once("  help ")
        .unwrap()
        .0;

    let document = shop
        .admin()
        .await
        .api("GET /v1/openapi.json", Value::Null)
        .await
        .json();
    let mut routes = "GET /v1/openapi.json\n".to_owned();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let methods = Vec::from_iter(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| method.to_uppercase()),
        );
        routes += &format!("{} /v1{path}\n", methods.join(","));
    }
    assert_blocks_in_reference([format!("$ shiponce --help\n{commands}"), routes]);
}

fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let is_kept = |c: &char| c.is_alphanumeric() || " _-".contains(*c);
    headings
        .map(|line| {
            String::from_iter(line.chars().filter(is_kept))
                .trim()
                .to_lowercase()
                .replace(' ', "-")
        })
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let files = ["docs", "docs/gateways"].map(|folder| fs::read_dir(repository(folder)).unwrap());
    let mut pages: Vec<PathBuf> = files
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect();
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.push(repository("README.md"));
    for page in pages {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split_once(')').unwrap().0;
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let is_there = target.exists()
                && (anchor.is_empty()
                    || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.to_owned()));
            assert!(is_there, "{} links to {link}", page.display());
        }
    }
}
