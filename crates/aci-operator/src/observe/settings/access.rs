//! Works out how to reach the APIC: its hosts, our credentials, and the certificates to trust.

use std::path::{Path, PathBuf};

use anyhow::Context;
use operator_kit::cluster::KubeErrorKind;
use operator_kit::rest::{Endpoint, Trust};
use operator_kit::{file, pem, text};

use super::cni::{CONFIG_MAP, Cni};
use super::invalid;
use crate::apic::{Credentials, SigningKey};
use crate::flags::Flags;
use crate::reasons::Finding;

const MAX_FILE_MIB: u64 = 1;

pub fn hosts(flags: &Flags, cni: &Cni) -> Result<Vec<Endpoint>, Finding> {
    let hosts = match &flags.apic_hosts {
        Some(hosts) => hosts.0.clone(),
        None => configured_hosts(cni)?,
    };
    if hosts.is_empty() {
        return Err(cni.missing("apic-hosts"));
    }
    if !flags.apic_insecure
        && let Some(host) = hosts.iter().find(|host| !host.has_tls())
    {
        return Err(invalid(
            format!("{host} has no TLS"),
            "use https://, or set --apic-insecure",
        ));
    }
    Ok(hosts)
}

fn configured_hosts(cni: &Cni) -> Result<Vec<Endpoint>, Finding> {
    let hosts: Result<_, String> = cni
        .config
        .apic_hosts
        .iter()
        .map(|host| host.parse())
        .collect();
    hosts.map_err(|why| {
        let cause = format!("ConfigMap {CONFIG_MAP}: apic-hosts: {why}");
        invalid(cause, "correct it, or set --apic-hosts")
    })
}

/// A password wins over a key.
pub async fn credentials(flags: &Flags, cni: &Cni, user: &str) -> Result<Credentials, Finding> {
    if let Some(password) = password(flags)? {
        let user = user.to_owned();
        return Ok(Credentials::Password { user, password });
    }
    Ok(Credentials::Key {
        certificate_dn: certificate_dn(flags, user)?,
        key: signing_key(flags, cni).await?,
    })
}

fn password(flags: &Flags) -> Result<Option<String>, Finding> {
    let fix = "give the password in --apic-password-file or APIC_PASSWORD";
    let text = match &flags.apic_password_file {
        Some(path) => file::read(path, MAX_FILE_MIB).map_err(|error| unusable(&error, fix))?,
        None => match std::env::var("APIC_PASSWORD") {
            Ok(text) if !text.is_empty() => text,
            _ => return Ok(None),
        },
    };
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(invalid("the password is empty", fix)),
        password => Ok(Some(password.to_owned())),
    }
}

fn certificate_dn(flags: &Flags, user: &str) -> Result<String, Finding> {
    let certificate = match &flags.apic_cert_name {
        Some(name) => text::trim(name).to_owned(),
        None => format!("{user}.crt"),
    };
    for name in [user, &certificate] {
        if !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.:@-".contains(c))
        {
            let cause = format!(
                "{} cannot be part of a certificate's DN",
                text::quoted(name)
            );
            return Err(invalid(
                cause,
                "correct --apic-username or --apic-cert-name",
            ));
        }
    }
    Ok(format!("uni/userext/user-{user}/usercert-{certificate}"))
}

async fn signing_key(flags: &Flags, cni: &Cni) -> Result<SigningKey, Finding> {
    let key = match chosen_file(&flags.apic_key_file, &cni.config.apic_private_key_path) {
        Some(path) => parse_file(path, parse_key),
        None => {
            let source = format!("user.key in Secret {}/aci-user-cert", cni.namespace);
            parse_bytes(&key_in_secret(cni, &source).await?, &source, parse_key)
        }
    };
    key.map_err(|error| {
        unusable(
            &error,
            "give the user's RSA key, unencrypted and in PEM form",
        )
    })
}

async fn key_in_secret(cni: &Cni, source: &str) -> Result<Vec<u8>, Finding> {
    let fix = "set --apic-key-file or APIC_PASSWORD";
    match cni.secret("aci-user-cert", "user.key").await {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(invalid(format!("there is no {source}"), fix)),
        Err(error) if error.kind == KubeErrorKind::Denied => Err(invalid(
            error.to_string(),
            format!("grant the chart's roles, or {fix}"),
        )),
        Err(error) => Err(error.into()),
    }
}

fn parse_key(text: &str) -> anyhow::Result<SigningKey> {
    SigningKey::new(&pem::private_key(text)?).context("it is no RSA key of at least 1024 bits")
}

/// Without a flag, and without a CA of the CNI's that we may read, we trust the system's authorities.
pub async fn trust(flags: &Flags, cni: &Cni) -> Result<Trust, Finding> {
    if flags.apic_insecure {
        return Ok(Trust::Insecure);
    }
    if let Some(fingerprints) = &flags.apic_fingerprint {
        return Ok(Trust::Fingerprints(fingerprints.0.clone()));
    }
    let certificates = match chosen_file(&flags.apic_ca_file, &cni.config.apic_cert_path) {
        Some(path) => parse_file(path, pem::certificates),
        None => match cni.secret("apic-ca-cert", "root_ca.pem").await {
            Ok(Some(bytes)) => parse_bytes(&bytes, "Secret apic-ca-cert", pem::certificates),
            Ok(None) => return Ok(Trust::System),
            Err(error) if error.kind == KubeErrorKind::Denied => return Ok(Trust::System),
            Err(error) => return Err(error.into()),
        },
    };
    let fix = "give the certificates in PEM form, or set --apic-fingerprint";
    certificates
        .map(Trust::Authorities)
        .map_err(|error| unusable(&error, fix))
}

/// The CNI's configuration has the paths in the CNI's own pod. They count only if they exist in ours too.
fn chosen_file<'p>(flag: &'p Option<PathBuf>, configured: &'p Option<PathBuf>) -> Option<&'p Path> {
    let mounted = configured.as_deref().filter(|path| path.is_file());
    flag.as_deref().or(mounted)
}

type Parser<T> = fn(&str) -> anyhow::Result<T>;

fn parse_file<T>(path: &Path, parse: Parser<T>) -> anyhow::Result<T> {
    let text = file::read(path, MAX_FILE_MIB)?;
    parse(&text).with_context(|| format!("cannot use {}", path.display()))
}

fn parse_bytes<T>(bytes: &[u8], source: &str, parse: Parser<T>) -> anyhow::Result<T> {
    let parsed = file::decode(bytes).and_then(|text| parse(&text));
    parsed.with_context(|| format!("cannot use {source}"))
}

fn unusable(error: &anyhow::Error, fix: &str) -> Finding {
    invalid(text::causes(error.as_ref()), fix)
}
