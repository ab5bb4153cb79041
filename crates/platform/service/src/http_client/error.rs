//! Why a request failed, in words that say what to change. None shows the URL, which may hold a token.

use std::{io, time::Duration};

use rustls::CertificateError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot build the request")]
    Invalid(#[from] http::Error),
    /// The server may have the request, and may still be at work on it.
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    /// No connection was made, so the server does not have the request.
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// The connection ended before the reply's status came.
    #[error("no answer: {0}")]
    HungUp(String),
    #[error("the answer broke off")]
    BrokenBody(#[source] hyper::Error),
    #[error("the answer is over {0} bytes")]
    OversizedBody(usize),
}

impl From<hyper_util::client::legacy::Error> for Error {
    fn from(error: hyper_util::client::legacy::Error) -> Self {
        if error.is_connect() {
            Self::Unreachable(in_words(&error))
        } else {
            Self::HungUp(in_words(&error))
        }
    }
}

/// The innermost cause, which is the only one that says anything.
pub(super) fn in_words(error: &(dyn std::error::Error + 'static)) -> String {
    // An I/O error's `source` passes over the error that it wraps.
    let wrapped = error
        .downcast_ref::<io::Error>()
        .and_then(io::Error::get_ref);
    match (
        error.downcast_ref::<rustls::Error>(),
        wrapped,
        error.source(),
    ) {
        (Some(error), _, _) => of_tls(error),
        (None, Some(wrapped), _) => in_words(wrapped),
        (None, None, Some(cause)) => in_words(cause),
        (None, None, None) => error.to_string(),
    }
}

fn of_tls(error: &rustls::Error) -> String {
    let rustls::Error::InvalidCertificate(problem) = error else {
        return format!(
            "TLS failed, so the server may speak plain HTTP, or no TLS 1.2 or 1.3 ({error})"
        );
    };
    let advice = match problem {
        CertificateError::UnknownIssuer => {
            "is not from an authority that this machine trusts; have the server send its whole chain, or put the authority in the file that SSL_CERT_FILE names"
        }
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            "has expired; renew it"
        }
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            "is not valid yet; check both clocks"
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "is not for this host; name the host in its subjectAltName, because the common name does not count"
        }
        _ => {
            "cannot be used; make it again as X.509 version 3, with a subjectAltName, with basicConstraints=CA:FALSE, and with an RSA key of at least 2048 bits or an EC key"
        }
    };
    format!("the server's certificate {advice}")
}
