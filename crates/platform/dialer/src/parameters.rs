//! Splitting a URL into libpq's parameters. No error quotes any of it.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// As in libpq, `host` and `port` are lists with commas between.
pub(crate) type Parameters = BTreeMap<String, String>;

const UNESCAPED: &str = "it has a `#`, `/`, `?` or `@` out of place, most likely in the password; \
                         percent-encode those as %23, %2F, %3F and %40";
const STRAY_PASSWORD: &str = "its password has run into another part; write it as \
                              postgres://user:password@host:5432/database";
/// The only parameters in which an `@` is no sign of a password that was cut short.
const MAY_HOLD_AT: [&str; 9] = [
    "user",
    "password",
    "dbname",
    "application_name",
    "options",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslpassword",
];

pub(crate) fn read(url: &str) -> Result<Parameters, String> {
    let rest = url
        .strip_prefix("postgres://")
        .or_else(|| url.strip_prefix("postgresql://"));
    let rest = rest.ok_or(
        "it must start with postgres://, as in postgres://user:password@host:5432/database",
    )?;
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = place.split_once('/').unwrap_or((place, ""));
    if rest.contains('#') || database.contains('@') {
        return Err(UNESCAPED.to_owned());
    }
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).unzip();
    let hosts = hosts.join(",");
    let ports = ports.join(",");

    let mut parameters = Parameters::new();
    for (name, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ] {
        if !value.is_empty() {
            parameters.insert(name.to_owned(), decoded(value)?);
        }
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let cut_short =
            "a parameter has no `=`; percent-encode a `&` or a `?` in a password as %26 or %3F";
        let (name, value) = pair.split_once('=').ok_or(cut_short)?;
        if pair.contains('@') && !MAY_HOLD_AT.contains(&name) {
            return Err(UNESCAPED.to_owned());
        }
        add(&mut parameters, &decoded(name)?, value)?;
    }
    if has_stray_password(&parameters) {
        return Err(STRAY_PASSWORD.to_owned());
    }
    Ok(parameters)
}

/// As in `/shop&password=…` or `user%3Apassword@`. The server's refusal would quote such a name.
fn has_stray_password(parameters: &Parameters) -> bool {
    parameters.iter().any(|(name, value)| match name.as_str() {
        "password" | "sslpassword" | "options" => false,
        "user" if value.contains(':') && !parameters.contains_key("password") => true,
        _ => value.to_lowercase().contains("password="),
    })
}

/// The error for a parameter that takes only these words.
pub(crate) fn one_of(name: &str, words: &[impl ToString]) -> String {
    let words: Vec<String> = words.iter().map(ToString::to_string).collect();
    format!("`{name}` must be one of: {}", words.join(", "))
}

fn host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

/// Takes sqlx's and JDBC's spellings too.
fn add(parameters: &mut Parameters, name: &str, value: &str) -> Result<(), String> {
    let is_verifying = parameters
        .get("sslmode")
        .is_some_and(|mode| mode.starts_with("verify"));
    let (name, value) = match (name, value) {
        ("ssl", "true") | ("requiressl", "1") if is_verifying => return Ok(()),
        ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require".to_owned()),
        ("ssl", "false") => return Ok(()),
        ("ssl", _) | ("sslmode", "") => {
            return Err("say which TLS you want, as in sslmode=verify-full".to_owned());
        }
        ("ssl-mode", _) => ("sslmode", decoded(value)?),
        ("ssl-root-cert" | "ssl-ca", _) => ("sslrootcert", decoded(value)?),
        ("ssl-cert", _) => ("sslcert", decoded(value)?),
        ("ssl-key", _) => ("sslkey", decoded(value)?),
        ("options" | "application_name", _) => (name, decoded(&value.replace('+', " "))?),
        _ => (name, decoded(value)?),
    };
    match parameters.get_mut(name) {
        Some(earlier) if name == "options" => *earlier += &format!(" {value}"),
        Some(_) | None => _ = parameters.insert(name.to_owned(), value),
    }
    Ok(())
}

fn decoded(text: &str) -> Result<String, String> {
    let text = percent_decode_str(text)
        .decode_utf8()
        .ok()
        .filter(|text| !text.contains('\0'));
    let problem =
        "it has a `%` that does not stand for text; percent-encode a `%` in the password as %25";
    text.map(String::from).ok_or_else(|| problem.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(url: &str) -> String {
        let pairs: Vec<_> = read(url)
            .unwrap()
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        pairs.join(" ")
    }

    #[test]
    fn hosts_and_ports_become_lists() {
        assert_eq!(
            spelled("postgres://a:1,[::1],%2Ftmp:3/d"),
            "dbname=d host=a,::1,/tmp port=1,,3"
        );
        assert_eq!(
            spelled("postgresql:///?host=/run&user=me@there"),
            "host=/run user=me@there"
        );
    }

    #[test]
    fn a_password_may_hold_what_is_not_ambiguous() {
        assert_eq!(
            spelled("postgres://u:p@:+%23%zz@h"),
            "host=h password=p@:+#%zz user=u"
        );
    }

    #[test]
    fn a_password_that_has_run_into_another_part_is_refused() {
        for rest in [
            "h/d&password=p",
            "h;Password=p",
            "h?user=u?password=p",
            "u%3Ap@h",
        ] {
            let problem = read(&format!("postgres://{rest}")).unwrap_err();
            assert_eq!(problem, STRAY_PASSWORD, "{rest}");
        }
    }

    #[test]
    fn a_password_that_would_be_cut_short_is_refused() {
        for password in ["a#b", "12/b", "12?b", "12?b=c", "a@b/c", "a@b#c"] {
            let problem = read(&format!("postgres://u:{password}@h/d")).unwrap_err();
            assert!(problem.contains("percent-encode"), "{password}");
        }
    }
}
