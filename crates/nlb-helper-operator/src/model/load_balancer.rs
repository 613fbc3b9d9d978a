//! A Network Load Balancer, its target groups and its listeners, as AWS lists them.

use std::collections::{BTreeMap, BTreeSet};

pub type Arn = String;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tcp,
    Tls,
    Udp,
    TcpUdp,
    Quic,
    TcpQuic,
    /// This program does not know the protocol, so AWS judges what it supports.
    Other(String),
}

impl Protocol {
    pub fn parse(name: &str) -> Self {
        match name {
            "TCP" => Self::Tcp,
            "TLS" => Self::Tls,
            "UDP" => Self::Udp,
            "TCP_UDP" => Self::TcpUdp,
            "QUIC" => Self::Quic,
            "TCP_QUIC" => Self::TcpQuic,
            other => Self::Other(other.to_owned()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Tcp => "TCP",
            Self::Tls => "TLS",
            Self::Udp => "UDP",
            Self::TcpUdp => "TCP_UDP",
            Self::Quic => "QUIC",
            Self::TcpQuic => "TCP_QUIC",
            Self::Other(name) => name,
        }
    }

    /// Whether it carries UDP, alone or beside TCP.
    pub fn is_udp(&self) -> bool {
        matches!(self, Self::Udp | Self::TcpUdp)
    }

    pub fn always_preserves_client_ip(&self) -> bool {
        self.is_udp() || matches!(self, Self::Quic | Self::TcpQuic)
    }

    pub fn bars_stickiness(&self) -> bool {
        matches!(self, Self::Tls | Self::Quic)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadBalancer {
    pub arn: Arn,
    pub name: String,
    /// The DNS name, in lower case.
    pub hostname: String,
    pub vpc: String,
    pub is_internal: bool,
    pub has_security_groups: bool,
}

/// Returns the region in `<name>-<id>.elb.<region>.amazonaws.com`, the hostname of a Network Load Balancer.
pub fn region_in(hostname: &str) -> Option<&str> {
    let (_, after_name) = hostname.split_once(".elb.")?;
    let (region, _) = after_name.split_once(".amazonaws.com")?;
    Some(region)
}

/// The tags that say to whom a load balancer or target group belongs. No others are kept.
pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetGroup {
    pub arn: Arn,
    pub name: String,
    pub protocol: Protocol,
    /// The port on the targets, not the Service's.
    pub target_port: Option<u16>,
    /// Its targets are pods' addresses, not nodes.
    pub targets_ips: bool,
    /// The port of its HTTP or HTTPS health check, unless that is the port of its traffic.
    pub http_check_port: Option<u16>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    pub arn: Arn,
    pub protocol: Protocol,
    /// The Service's port.
    pub port: u16,
    pub target_groups: BTreeSet<Arn>,
}

/// A load balancer with its tags and its target groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nlb {
    pub load_balancer: LoadBalancer,
    pub tags: Tags,
    pub target_groups: Vec<TargetGroup>,
}
