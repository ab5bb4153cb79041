//! TLS to Postgres. The files are read for each connection, so a renewed one takes effect by itself.

use std::{io, path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    version::TLS13,
};
use strum::{Display, EnumString, VariantArray};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    parameters::{Parameters, one_of},
    verifier::Verifier,
};

/// Its length, and the code that asks for TLS.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
/// The `sslrootcert` that stands for the system's authorities.
const SYSTEM: &str = "system";

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantArray
)]
#[strum(serialize_all = "kebab-case")]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// Each file is a path, or the PEM text itself.
#[derive(Clone)]
pub(crate) struct Tls {
    pub mode: SslMode,
    /// Absent for the system's authorities.
    root_file: Option<String>,
    certificate_and_key: Option<(String, String)>,
    needs_version_1_3: bool,
}

impl Tls {
    /// Takes its own out of `parameters`.
    pub fn new(parameters: &mut Parameters, home: Option<String>) -> Result<Self, String> {
        let usual = |name: &str| {
            let path = format!("{}/.postgresql/{name}", home.as_ref()?);
            Path::new(&path).exists().then_some(path)
        };
        let root_file = parameters
            .remove("sslrootcert")
            .or_else(|| usual("root.crt"));
        let mode = take_mode(parameters, root_file.as_deref())?;
        let root_file = root_file.filter(|file| file != SYSTEM);
        if root_file.is_some() && mode != SslMode::Disable && usual("root.crl").is_some() {
            return Err(
                "shiponce cannot honour ~/.postgresql/root.crl; run it as a user who has none"
                    .to_owned(),
            );
        }
        let certificate = parameters
            .remove("sslcert")
            .or_else(|| usual("postgresql.crt"));
        let key = parameters
            .remove("sslkey")
            .or_else(|| usual("postgresql.key"));
        if certificate.is_some() && key.is_none() {
            return Err("`sslcert` needs `sslkey`".to_owned());
        }
        Ok(Self {
            mode,
            root_file,
            certificate_and_key: certificate.zip(key),
            needs_version_1_3: parameters
                .remove("ssl_min_protocol_version")
                .is_some_and(|version| version.ends_with("1.3")),
        })
    }

    /// For `prefer`, where TLS that is not verified is still better than none.
    pub fn unverified(&self) -> Self {
        Self {
            root_file: None,
            ..self.clone()
        }
    }

    /// Whether any TLS at all will do.
    pub fn asks_nothing(&self) -> bool {
        self.root_file.is_none() && self.certificate_and_key.is_none() && !self.needs_version_1_3
    }

    /// Fails with [`sqlx::Error::Tls`] where the server was reached, and TLS could not be had.
    pub async fn open(
        &self,
        address: &str,
        port: u16,
        name: &str,
    ) -> sqlx::Result<TlsStream<TcpStream>> {
        let mut stream = TcpStream::connect((address, port)).await?;
        stream.set_nodelay(true)?;
        stream.write_all(&SSL_REQUEST).await?;
        if stream.read_u8().await? != b'S' {
            let problem = format!(
                "sslmode is {}, and the server has no TLS; turn on `ssl` there",
                self.mode
            );
            return Err(sqlx::Error::Tls(problem.into()));
        }
        let config = self.config().await.map_err(io::Error::other)?;
        let name = ServerName::try_from(name.to_owned())
            .or_else(|_| stream.peer_addr().map(|peer| peer.ip().into()))?;
        let handshake = TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await;
        handshake.map_err(|error| sqlx::Error::Tls(explained(&error).into()))
    }

    async fn config(&self) -> Result<ClientConfig, String> {
        #[allow(
            deprecated,
            reason = "sqlx and lapin link ring, and one provider is enough"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier {
            trusted: self.trusted().await?,
            checks_name: self.mode == SslMode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = if self.needs_version_1_3 {
            builder.with_protocol_versions(&[&TLS13])
        } else {
            builder.with_safe_default_protocol_versions()
        };
        let builder = builder
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.certificate_and_key else {
            return Ok(builder.with_no_client_auth());
        };
        let key = PrivateKeyDer::from_pem_slice(&read("sslkey", key).await?).map_err(|_| {
            "`sslkey` has no plain key in PEM; if it is encrypted, decrypt it with `openssl pkey`, \
             because shiponce does not use `sslpassword`"
        })?;
        let with_certificate =
            builder.with_client_auth_cert(certificates("sslcert", certificate).await?, key);
        with_certificate.map_err(|error| {
            format!("cannot use `sslcert` with `sslkey`: {error}; it must be X.509 version 3")
        })
    }

    /// As in libpq, a root file is checked against in every mode, and nothing else is then trusted.
    async fn trusted(
        &self,
    ) -> Result<Option<(RootCertStore, Vec<CertificateDer<'static>>)>, String> {
        let certificates = match &self.root_file {
            Some(file) => certificates("sslrootcert", file).await?,
            None if self.mode >= SslMode::VerifyCa => {
                rustls_native_certs::load_native_certs().certs
            }
            None => return Ok(None),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Ok(Some((roots, certificates)))
    }
}

/// The mode that is asked for, or else libpq's default. One that would prove less than it seems to is refused.
fn take_mode(parameters: &mut Parameters, root_file: Option<&str>) -> Result<SslMode, String> {
    let asked = parameters
        .remove("sslmode")
        .map(|word| word.to_lowercase().parse::<SslMode>())
        .transpose()
        .map_err(|_| one_of("sslmode", SslMode::VARIANTS))?;
    let trusts_system = root_file == Some(SYSTEM);
    let requires_ssl = parameters
        .get("requiressl")
        .is_some_and(|value| value == "1");
    match asked {
        None | Some(SslMode::VerifyFull) if trusts_system => Ok(SslMode::VerifyFull),
        Some(_) if trusts_system => Err(
            "sslrootcert=system proves nothing without the host's name; use sslmode=verify-full"
                .to_owned(),
        ),
        Some(SslMode::VerifyCa) if root_file.is_none() => Err(
            "sslmode=verify-ca would take any public certificate; give sslrootcert, or use verify-full"
                .to_owned(),
        ),
        Some(mode) => Ok(mode),
        None if requires_ssl => Ok(SslMode::Require),
        None => Ok(SslMode::Prefer),
    }
}

async fn read(parameter: &str, file: &str) -> Result<Vec<u8>, String> {
    if file.trim_start().starts_with("-----BEGIN") {
        return Ok(file.into());
    }
    let bytes = tokio::fs::read(file).await;
    bytes.map_err(|error| format!("cannot read the file that `{parameter}` names: {error}"))
}

async fn certificates(parameter: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(&read(parameter, file).await?).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("the file that `{parameter}` names has no certificate in PEM"))
}

/// With what to do about it.
fn explained(error: &io::Error) -> String {
    let Some(rustls::Error::InvalidCertificate(flaw)) =
        error.get_ref().and_then(|inner| inner.downcast_ref())
    else {
        return format!("TLS failed: {error}");
    };
    let remedy = match flaw {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "name the file of the authority that signed it in sslrootcert"
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "connect by a name in its subjectAltName, since its common name does not count, \
             or use sslmode=verify-ca with your own sslrootcert"
        }
        CertificateError::Other(_) => {
            "give the server an X.509 version 3 certificate with a subjectAltName, and name its authority in sslrootcert"
        }
        _ => "renew it, or check this machine's clock",
    };
    format!("the server's certificate is refused ({flaw}); {remedy}")
}
