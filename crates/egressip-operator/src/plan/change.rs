//! The writes that a plan is made of.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use operator_kit::cli::Effect;

use crate::crd::{Source, Spec};
use crate::model::address_list::{Ip, join};
use crate::model::cloud::InterfaceId;
use crate::model::cluster::{EgressIp, HostSubnet, Meta, Namespace, NetNamespace};
use crate::model::kind::Kind;
use crate::model::names;

/// A Kubernetes write, conditional on the object still being `from`.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit<T> {
    pub name: String,
    pub from: T,
    pub to: T,
}

/// A write to an EgressAddress. Its status is written apart, as a report.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordEdit {
    pub ip: Ip,
    /// The `resourceVersion` that has `from`.
    pub version: Option<String>,
    pub from: Option<Arc<Spec>>,
    pub to: Option<Arc<Spec>>,
}

fn effect_of<T>(from: &Option<T>, to: &Option<T>) -> Effect {
    match (from, to) {
        (None, _) => Effect::Add,
        (_, None) => Effect::Remove,
        _ => Effect::Modify,
    }
}

/// The edits are boxed, since a first pass has thousands of changes.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// With `reassign`, the addresses are taken from another of the cluster's nodes in one step.
    Assign {
        interface: InterfaceId,
        ips: Vec<Ip>,
        reassign: bool,
    },
    Unassign {
        interface: InterfaceId,
        ips: Vec<Ip>,
    },
    /// Keeps AWS from giving a released address to anyone else.
    Reserve {
        subnet: String,
        ip: Ip,
        until: Timestamp,
    },
    Unreserve {
        subnet: String,
        ip: Ip,
        reservation: String,
    },
    Record(Box<RecordEdit>),
    Namespace(Box<Edit<Namespace>>),
    NetNamespace(Box<Edit<NetNamespace>>),
    HostSubnet(Box<Edit<HostSubnet>>),
    EgressIp(Box<Edit<Option<EgressIp>>>),
}

/// Some of a plan's changes.
#[derive(Debug, Default)]
pub struct Writes<'plan> {
    /// A call to EC2 may be for only some of a planned change's addresses.
    pub to_ec2: Vec<Change>,
    /// These are borrowed, since a first pass has thousands, and each holds two versions of its object.
    pub to_kubernetes: Vec<&'plan Change>,
}

impl Writes<'_> {
    pub fn is_empty(&self) -> bool {
        self.to_ec2.is_empty() && self.to_kubernetes.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.to_ec2.iter().chain(self.to_kubernetes.iter().copied())
    }
}

/// The object that a Kubernetes write changes, and the version that it expects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
    pub version: Option<String>,
}

impl Change {
    /// The namespaces that it is made for. `owner` knows whose an address is.
    pub fn namespaces<'a>(&'a self, owner: impl Fn(&Ip) -> Option<&'a str>) -> Vec<&'a str> {
        match self {
            Self::Record(edit) => {
                let spec = edit.to.as_ref().or(edit.from.as_ref());
                Vec::from_iter(spec.map(|spec| spec.namespace.as_str()))
            }
            Self::Namespace(edit) => vec![&edit.name],
            Self::NetNamespace(edit) => vec![&edit.name],
            Self::EgressIp(edit) => Vec::from_iter(edit.name.strip_prefix(names::EGRESS_IP_PREFIX)),
            Self::HostSubnet(edit) => {
                let Edit { from, to, .. } = &**edit;
                let listed = from.ips.iter().chain(&to.ips);
                listed
                    .filter(|ip| from.ips.contains(ip) != to.ips.contains(ip))
                    .filter_map(owner)
                    .collect()
            }
            Self::Assign { ips, .. } | Self::Unassign { ips, .. } => {
                ips.iter().filter_map(owner).collect()
            }
            Self::Reserve { ip, .. } | Self::Unreserve { ip, .. } => Vec::from_iter(owner(ip)),
        }
    }

    /// The addresses that one of OpenShift's objects lists after this change.
    pub fn listed_after(&self) -> &[Ip] {
        match self {
            Self::NetNamespace(edit) => &edit.to.ips,
            Self::HostSubnet(edit) => &edit.to.ips,
            Self::EgressIp(edit) => edit.to.as_ref().map_or(&[], |to| &to.ips),
            _ => &[],
        }
    }

    /// The Kubernetes object that it changes. A call to EC2 has none.
    pub fn target(&self) -> Option<Target> {
        let target = |kind, name: &str, version: Option<&String>| Target {
            kind,
            name: name.to_owned(),
            version: version.cloned(),
        };
        Some(match self {
            Self::Assign { .. }
            | Self::Unassign { .. }
            | Self::Reserve { .. }
            | Self::Unreserve { .. } => return None,
            Self::Record(edit) => target(Kind::Record, &edit.ip.to_string(), edit.version.as_ref()),
            Self::Namespace(edit) => {
                target(Kind::Namespace, &edit.name, Some(&edit.from.meta.version))
            }
            Self::NetNamespace(edit) => target(
                Kind::NetNamespace,
                &edit.name,
                Some(&edit.from.meta.version),
            ),
            Self::HostSubnet(edit) => {
                target(Kind::HostSubnet, &edit.name, Some(&edit.from.meta.version))
            }
            Self::EgressIp(edit) => {
                let version = edit.from.as_ref().map(|object| &object.meta.version);
                target(Kind::EgressIp, &edit.name, version)
            }
        })
    }

    /// The kind and the name of what it changes, as people read them.
    pub fn object(&self) -> (String, String) {
        match self {
            Self::Assign { interface, .. } | Self::Unassign { interface, .. } => {
                ("NetworkInterface".into(), interface.clone())
            }
            Self::Reserve { subnet, .. } | Self::Unreserve { subnet, .. } => {
                ("Subnet".into(), subnet.clone())
            }
            _ => match self.target() {
                Some(target) => (target.kind.resource().kind, target.name),
                None => Default::default(),
            },
        }
    }

    pub fn effect(&self) -> Effect {
        match self {
            Self::Assign { reassign, .. } if *reassign => Effect::Modify,
            Self::Assign { .. } | Self::Reserve { .. } => Effect::Add,
            Self::Unassign { .. } | Self::Unreserve { .. } => Effect::Remove,
            Self::Record(edit) => effect_of(&edit.from, &edit.to),
            Self::EgressIp(edit) => effect_of(&edit.from, &edit.to),
            Self::Namespace(_) | Self::NetNamespace(_) | Self::HostSubnet(_) => Effect::Modify,
        }
    }

    /// Whether it only keeps our own records up to date. People are not shown such a change.
    pub fn is_bookkeeping(&self) -> bool {
        self.summary().is_empty()
    }

    /// What it does to that object. The text is empty for bookkeeping.
    pub fn summary(&self) -> String {
        match self {
            Self::Assign { ips, reassign, .. } if *reassign => format!("move {} here", join(ips)),
            Self::Assign { ips, .. } => format!("assign {}", join(ips)),
            Self::Unassign { ips, .. } => format!("unassign {}", join(ips)),
            Self::Reserve { ip, .. } => format!("reserve {ip}"),
            Self::Unreserve { ip, .. } => format!("delete the reservation of {ip}"),
            Self::Record(edit) => record_summary(edit.from.as_deref(), edit.to.as_deref()),
            Self::Namespace(edit) => namespace_summary(&edit.from, &edit.to),
            Self::NetNamespace(edit) => net_namespace_summary(&edit.from, &edit.to),
            Self::HostSubnet(edit) => host_subnet_summary(&edit.from, &edit.to),
            Self::EgressIp(edit) => egress_ip_summary(edit.from.as_ref(), edit.to.as_ref()),
        }
    }
}

fn record_summary(from: Option<&Spec>, to: Option<&Spec>) -> String {
    let Some(to) = to else {
        return "delete".to_owned();
    };
    let verb = match from {
        None if to.ever_worked => "adopt for",
        None if to.source == Source::Automatic => "pick for",
        None => "claim, as supplied by",
        Some(from) if to.is_claimed() && !from.is_claimed() => "give back to",
        Some(from) if to.is_releasing() && !from.is_releasing() => "release from",
        Some(from) if to.is_held() && !from.is_held() => "hold for",
        Some(_) => return String::new(),
    };
    format!("{verb} {}", to.namespace)
}

fn namespace_summary(from: &Namespace, to: &Namespace) -> String {
    join_parts([
        annotation_part(from.addresses.as_deref(), to.addresses.as_deref()),
        finalizer_part(&from.meta, &to.meta),
    ])
}

fn net_namespace_summary(from: &NetNamespace, to: &NetNamespace) -> String {
    let is_rewrite = from.ips == to.ips && from.written_after != to.written_after;
    join_parts([
        list_part(&from.ips, &to.ips),
        is_rewrite.then(|| "write it again, after the projects of its netid".to_owned()),
        annotation_part(from.addresses.as_deref(), to.addresses.as_deref()),
        finalizer_part(&from.meta, &to.meta),
    ])
}

fn host_subnet_summary(from: &HostSubnet, to: &HostSubnet) -> String {
    let is_correction = from.ips == to.ips && from.owners != to.owners;
    join_parts([
        list_part(&from.ips, &to.ips),
        is_correction.then(|| "correct the annotations".to_owned()),
        finalizer_part(&from.meta, &to.meta),
    ])
}

fn egress_ip_summary(from: Option<&EgressIp>, to: Option<&EgressIp>) -> String {
    match (from, to) {
        (_, None) => "delete".to_owned(),
        (None, Some(to)) => format!("create with {}", join(&to.ips)),
        (Some(from), Some(to)) => list_part(&from.ips, &to.ips)
            .unwrap_or_else(|| "label as ours, and select the namespace alone".to_owned()),
    }
}

fn list_part(from: &[Ip], to: &[Ip]) -> Option<String> {
    (from != to).then(|| format!("egressIPs [{}] -> [{}]", join(from), join(to)))
}

fn annotation_part(from: Option<&str>, to: Option<&str>) -> Option<String> {
    match to {
        _ if from == to => None,
        Some(list) => Some(format!("annotate with {list}")),
        None => Some("remove the annotation".to_owned()),
    }
}

fn finalizer_part(from: &Meta, to: &Meta) -> Option<String> {
    if from.finalizers == to.finalizers {
        None
    } else if to.finalizers.len() > from.finalizers.len() {
        Some("add the finalizer".to_owned())
    } else {
        Some("remove the finalizer".to_owned())
    }
}

fn join_parts<const N: usize>(parts: [Option<String>; N]) -> String {
    let present: Vec<_> = parts.into_iter().flatten().collect();
    present.join("; ")
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.object();
        match self.summary().as_str() {
            "" => write!(f, "{kind} {name}: update"),
            summary => write!(f, "{kind} {name}: {summary}"),
        }
    }
}
