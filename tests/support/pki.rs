//! Certificates for loopback, made with the `openssl` command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tempfile::TempDir;

pub struct Authority {
    directory: TempDir,
    pub cert: PathBuf,
}

/// PEM files.
pub struct Identity {
    pub cert: PathBuf,
    pub key: PathBuf,
}

impl Authority {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let authority = Self { cert: directory.path().join("ca.crt"), directory };
        let name = super::unique("authority");
        authority.openssl(&format!("{NEW_CERTIFICATE} -subj /CN={name} -keyout ca.key -out ca.crt"));
        authority
    }

    /// Good for a server on loopback, and for a client called `name`.
    pub fn issue(&self, name: &str) -> Identity {
        self.openssl(&format!(
            "{NEW_CERTIFICATE} -subj /CN={name} -keyout {name}.key -out {name}.crt -CA ca.crt -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        ));
        Identity { cert: self.path(&format!("{name}.crt")), key: self.path(&format!("{name}.key")) }
    }

    /// Runs in the directory that [`Self::path`] names files of.
    #[track_caller]
    pub fn openssl(&self, arguments: &str) {
        let mut command = Command::new("openssl");
        let output = command.args(arguments.split_whitespace()).current_dir(&self.directory).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// An HTTPS client that trusts this authority alone.
    pub fn client(&self) -> reqwest::blocking::ClientBuilder {
        super::client().tls_certs_only([reqwest::Certificate::from_pem(&fs::read(&self.cert).unwrap()).unwrap()])
    }
}

impl Identity {
    /// The key, then the certificate.
    pub fn pem(&self) -> Vec<u8> {
        [fs::read(&self.key).unwrap(), fs::read(&self.cert).unwrap()].concat()
    }

    pub fn for_server(&self) -> Arc<ServerConfig> {
        let chain = vec![CertificateDer::from_pem_file(&self.cert).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&self.key).unwrap();
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Arc::new(builder.with_single_cert(chain, key).unwrap())
    }

    pub fn for_client(&self) -> reqwest::Identity {
        reqwest::Identity::from_pem(&self.pem()).unwrap()
    }
}

/// Rewrites a PEM file as a careless editor would: a byte order mark, CRLF, blank lines, indents, no last newline.
pub fn untidy(path: &Path) {
    let lines: Vec<_> = fs::read_to_string(path).unwrap().lines().map(String::from).collect();
    fs::write(path, format!("\u{feff}{}", lines.join(" \r\n\r\n  "))).unwrap();
}

const NEW_CERTIFICATE: &str = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
