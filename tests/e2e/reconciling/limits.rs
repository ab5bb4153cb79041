//! Files that are too large or not in UTF-8 are refused by cause, under a cap on memory.

use shiponce_tests::{built, process::Ran};

use crate::prelude::*;

const WORKBOOKS: &str = r#"
import openpyxl, zipfile
def book(name, text, cells):
    book = openpyxl.Workbook()
    book.active.append(['txnid', 'amount', 'status'])
    book.active.append(['TEXT'] * cells)
    book.save('plain.xlsx')
    with zipfile.ZipFile('plain.xlsx') as plain, zipfile.ZipFile(name, 'w', zipfile.ZIP_DEFLATED) as out:
        for part in plain.namelist():
            out.writestr(part, plain.read(part).replace(b'TEXT', text))
book('wide.xlsx', b'x' * 60_000, 1000)
book('long.xlsx', b'x' * 20_000_000, 1)
"#;

#[tokio::test]
async fn a_file_past_a_limit_is_refused_and_the_limit_is_named() {
    let shop = Shop::open().await;
    let mut python = shop.program(from_runner("TEST_PYTHON").into());
    python.args(["-c", WORKBOOKS]);
    Ran::of(python).await.ok();
    shop.write("headless.csv", "a,b,c\n".repeat(2_000_000));
    shop.write(
        "line.csv",
        format!("txnid,amount\nt,{}", "1".repeat(5 << 20)),
    );
    shop.write(
        "columns.csv",
        format!("txnid,amount\nt,{}", "1,".repeat(3000)),
    );
    std::fs::File::create(shop.path("sparse.csv"))
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    for (file, words) in [
        ("wide.xlsx", "1 MiB for a row"),
        ("long.xlsx", "64 KiB for a cell"),
        ("headless.csv", "no row near its top"),
        ("line.csv", "row 2: it is over the limit"),
        ("columns.csv", "2,000 columns"),
        ("sparse.csv", "2 GiB"),
    ] {
        let mut capped = shop.program("prlimit".into());
        capped.arg("--data=268435456").arg(built("shiponce")).args([
            "reconcile",
            "payu",
            "--file",
            file,
        ]);
        Ran::of(capped).await.fails_saying(words);
    }
}

#[tokio::test]
async fn an_id_that_is_not_utf_8_is_never_guessed() {
    let shop = Shop::open().await;
    shop.write("old.csv", b"txnid,amount,status\ncaf\xe9,500,captured\n");
    shop.cli("reconcile payu --file old.csv")
        .await
        .fails_saying("--encoding windows-1252");
    let report = shop
        .json("reconcile payu --file old.csv --encoding windows-1252")
        .await;
    assert_eq!(report["rows"][0]["id"], "café");
}
