//! This operator's flags. A flag about the APIC or the fabric overrides the CNI's configuration.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use operator_kit::flags::{CommonFlags, List, duration, list, switch};
use operator_kit::names::namespace;
use operator_kit::rest::{Endpoint, Fingerprint};
use operator_kit::text;

use crate::model::names::{Master, Name};
use crate::model::policy::{Allowed, Policy};

/// This operator's defaults for the flags that all operators have.
pub const DEFAULTS: &[(&str, &str)] = &[
    ("resync_interval", "10s"),
    // The APIC's throttle is off by default, and cannot be set above 40.
    ("api_rate_limit", "20"),
    (
        "predecessor",
        "aci-containers-system/acins-operator-rmlab,kube-system/acins-operator-rmlab",
    ),
    (
        "predecessor_names",
        "rmlab-aci-operator,acins-operator-rmlab",
    ),
];

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of this operator")]
pub struct Flags {
    /// Trust the AciNamespaces in these namespaces, or with * in all. They may adopt what exists already, and may name any master, profile and bridge domain
    #[arg(long, env, value_name = "NAMESPACES", default_value = "default", value_parser = list(|text| Allowed::parse(text, namespace)))]
    pub adopt_from: List<Allowed<String>>,

    /// Allow only these masters, each as EPG or PROFILE|EPG, or with * all [default: the CNI's default EPG, and any master for the namespaces in --adopt-from]
    #[arg(long, env, value_name = "EPGS", value_parser = list(|text| Allowed::parse(text, str::parse::<Master>)))]
    pub allowed_masters: Option<List<Allowed<Master>>>,

    /// Let AciNamespaces outside --adopt-from name these application profiles as well as the CNI's, or with * all
    #[arg(long, env, value_name = "NAMES", value_parser = list(|text| Allowed::parse(text, Name::new)))]
    pub allowed_profiles: Option<List<Allowed<Name>>>,

    /// Let AciNamespaces outside --adopt-from name these bridge domains as well as the CNI's, or with * all
    #[arg(long, env, value_name = "NAMES", value_parser = list(|text| Allowed::parse(text, Name::bridge_domain)))]
    pub allowed_bridge_domains: Option<List<Allowed<Name>>>,

    /// Allow this many deletions in ten minutes, and hold further ones for approval. The deletions of the busiest other namespace count as one
    #[arg(long, env, value_name = "COUNT", default_value = "10")]
    pub max_deletions: u16,

    /// Keep a deleted AciNamespace for this long after a request to create its EPG got no answer, since that may still take effect
    #[arg(long, env, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    pub write_settle_time: Duration,

    /// Read the CNI's ConfigMap and Secrets from this namespace [default: aci-containers-system, else kube-system]
    #[arg(long, env, value_name = "NAMESPACE", value_parser = namespace)]
    pub aci_namespace: Option<String>,

    /// Keep the EPGs in this tenant [default: the CNI's aci-policy-tenant]
    #[arg(long, env, value_name = "NAME", value_parser = Name::tenant)]
    pub aci_tenant: Option<Name>,

    /// Bind the EPGs to this VMM domain [default: the CNI's aci-vmm-domain]
    #[arg(long, env, value_name = "NAME", value_parser = Name::new)]
    pub aci_vmm_domain: Option<Name>,

    /// Say whether the VMM domain's type is Kubernetes or OpenShift [default: the CNI's aci-vmm-type]
    #[arg(long, env, value_name = "TYPE", value_parser = Name::provider)]
    pub aci_vmm_type: Option<Name>,

    /// Use this application profile for AciNamespaces that name none [default: the CNI's app-profile]
    #[arg(long, env, value_name = "NAME", value_parser = Name::new)]
    pub aci_app_profile: Option<Name>,

    /// Use this bridge domain for AciNamespaces that name none [default: the CNI's aci-podbd-dn]
    #[arg(long, env, value_name = "NAME", value_parser = Name::bridge_domain)]
    pub aci_bridge_domain: Option<Name>,

    /// Connect to these APICs, each given as HOST or HOST:PORT [default: the CNI's apic-hosts]
    #[arg(long, env, value_name = "HOSTS", value_parser = list(str::parse::<Endpoint>))]
    pub apic_hosts: Option<List<Endpoint>>,

    /// Act as this user of the APIC [default: the CNI's apic-username]
    #[arg(long, env, value_name = "USER")]
    pub apic_username: Option<String>,

    /// Sign as the user's certificate that has this name on the APIC [default: USER.crt]
    #[arg(long, env, value_name = "NAME")]
    pub apic_cert_name: Option<String>,

    /// Sign requests with the RSA key in this PEM file [default: the CNI's key]
    #[arg(long, env, value_name = "FILE")]
    pub apic_key_file: Option<PathBuf>,

    /// Log in with the password in this file. The variable APIC_PASSWORD may hold the password instead
    #[arg(long, env, value_name = "FILE")]
    pub apic_password_file: Option<PathBuf>,

    /// Trust the authorities in this PEM file, which may also hold the APIC's own certificate [default: the CNI's, else the system's]
    #[arg(long, env, value_name = "FILE")]
    pub apic_ca_file: Option<PathBuf>,

    /// Trust the certificates with these SHA-256 digests, one for each host
    #[arg(long, env, value_name = "HEX", value_parser = fingerprints)]
    pub apic_fingerprint: Option<List<Fingerprint>>,

    /// Trust any certificate, and allow hosts without TLS
    #[arg(long, env, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true,
          default_value = "false", default_missing_value = "true", value_parser = switch)]
    pub apic_insecure: bool,

    /// Subscribe to the APIC's changes, in addition to polling for them
    #[arg(long, env, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true,
          default_value = "true", default_missing_value = "true", value_parser = switch)]
    pub apic_websocket: bool,

    #[command(flatten)]
    pub common: CommonFlags,
}

impl Flags {
    /// Checks and completes what depends on more than one flag.
    pub fn checked(mut self) -> anyhow::Result<Self> {
        let ways_to_trust = [
            self.apic_ca_file.is_some(),
            self.apic_fingerprint.is_some(),
            self.apic_insecure,
        ];
        let chosen = ways_to_trust.into_iter().filter(|is_set| *is_set).count();
        ensure!(
            chosen <= 1,
            "use only one of --apic-ca-file, --apic-fingerprint and --apic-insecure"
        );
        // The predecessor runs in the CNI's namespace.
        if let Some(namespace) = &self.aci_namespace {
            self.common.predecessor.also_in(namespace);
        }
        Ok(self)
    }

    /// `own_namespace` is the namespace in which the operator runs.
    pub fn policy(&self, own_namespace: &str) -> Policy {
        Policy {
            adopt_from: self.adopt_from.0.clone(),
            allowed_masters: entries(&self.allowed_masters),
            allowed_profiles: entries(&self.allowed_profiles).unwrap_or_default(),
            allowed_bridge_domains: entries(&self.allowed_bridge_domains).unwrap_or_default(),
            max_deletions: self.max_deletions,
            own_namespace: own_namespace.to_owned(),
        }
    }
}

fn entries<T: Clone>(list: &Option<List<T>>) -> Option<Vec<T>> {
    list.as_ref().map(|list| list.0.clone())
}

/// Only commas separate fingerprints, because some tools print spaces within one.
fn fingerprints(text: &str) -> Result<List<Fingerprint>, String> {
    let entries = text::trim(text).trim_end_matches(',').split(',');
    let fingerprints = entries.map(str::parse).collect::<Result<_, _>>()?;
    Ok(List(fingerprints))
}
