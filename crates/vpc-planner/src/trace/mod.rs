//! Follows one connection over IPv4 through a VPC, there and back. No I/O.
//!
//! The order is AWS's: the name is resolved, then come the sender's [`groups`], its subnet's [`acl`] and its route
//! table. From a NAT gateway or an appliance, the [`walk`] goes on from that hop's own subnet.

mod acl;
mod alike;
mod groups;
mod hosts;
#[cfg(test)]
mod properties;
mod walk;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::Serialize;

pub use self::alike::OpenPaths;
pub use self::hosts::ClusterHosts;
use self::walk::Walk;
use crate::model::account::{
    ANY_IPV4, Account, Endpoint, Group, GroupRef, NetworkAcl, RouteTable, Subnet,
};
use crate::model::cidr::INTERNET;

pub const HTTPS: Port = Port::tcp(443);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port {
    pub protocol: Protocol,
    pub number: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Blocked,
    Unknown,
    Open,
}

#[derive(Clone, Debug, Serialize)]
pub struct Path {
    pub verdict: Verdict,
    /// The way there, and then the way back. They end at the first that blocks.
    pub hops: Vec<Hop>,
    /// The interface endpoint that a service's name resolves to.
    #[serde(skip)]
    pub endpoint: Option<String>,
    /// The NAT gateway whose address the internet sees.
    #[serde(skip)]
    pub nat_gateway: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hop {
    pub kind: HopKind,
    pub resource: String,
    /// The rule that decided, or why nothing could.
    pub rule: String,
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HopKind {
    Dns,
    SecurityGroup,
    NetworkAcl,
    Route,
    NatGateway,
    Gateway,
    Endpoint,
    Appliance,
}

/// One end of a connection: a machine, or any machine in a subnet.
#[derive(Clone, Debug, PartialEq)]
pub struct Host<'a> {
    pub subnet: &'a Subnet,
    pub addresses: Ipv4Net,
    /// Without them, no security group is judged at this end.
    pub groups: Option<Groups>,
    pub has_public_address: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Groups {
    pub carried: Vec<String>,
    /// The host may carry these too. A path that needs one of them is unknown.
    pub possible: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Destination<'a> {
    Internet,
    /// As an endpoint's name ends, such as `ecr.api`.
    Service(&'a str),
    Host(Host<'a>),
    /// Addresses that are in no subnet of this VPC.
    Outside(Ipv4Net),
}

pub struct Tracer<'a> {
    account: &'a Account,
    vpc: &'a str,
    blocks: Vec<Ipv4Net>,
    /// By subnet, like the ACLs.
    tables: BTreeMap<&'a str, Result<&'a RouteTable, String>>,
    acls: BTreeMap<&'a str, Result<&'a NetworkAcl, String>>,
    /// By id. They include those that EKS is yet to make.
    groups: BTreeMap<String, Group>,
    /// The entries that fixes have proposed for each ACL, so that each gets a rule number of its own.
    proposed: RefCell<BTreeMap<(String, bool), Vec<String>>>,
}

impl<'a> Tracer<'a> {
    pub fn new(account: &'a Account, vpc: &'a str) -> Self {
        let subnets = account.subnets_in(vpc);
        let groups = account.groups.iter().flatten();
        Self {
            account,
            vpc,
            proposed: RefCell::default(),
            blocks: account.vpc(vpc).map(|it| it.blocks()).unwrap_or_default(),
            tables: subnets
                .clone()
                .map(|it| (it.subnet_id.as_str(), account.table_of(it)))
                .collect(),
            acls: subnets
                .map(|it| (it.subnet_id.as_str(), acl::of(it, account)))
                .collect(),
            groups: groups.map(|it| (it.group_id.clone(), it.clone())).collect(),
        }
    }

    pub fn trace(&self, from: &Host<'a>, to: &Destination<'a>, port: Port) -> Path {
        let walk = Walk::new(self, from, port);
        match to {
            Destination::Internet => walk.reach_internet(),
            Destination::Service(service) => self.trace_service(walk, service),
            Destination::Host(host) => walk.reach_host(host),
            Destination::Outside(range) => walk.reach_outside(*range),
        }
    }

    /// An endpoint's private DNS captures the whole VPC, whatever other way out a subnet has.
    fn trace_service(&self, mut walk: Walk<'_, 'a>, service: &'a str) -> Path {
        if let Err(why) = &self.account.endpoints {
            walk.pass(Hop::unread(HopKind::Dns, self.vpc, why));
            return walk.reach_service(service).doubted();
        }
        let Some(endpoint) = self
            .endpoints()
            .find(|it| it.serves(service) && it.captures_name())
        else {
            walk.pass(Hop::open(
                HopKind::Dns,
                self.vpc,
                format!("{service} resolves to its public addresses"),
            ));
            return walk.reach_service(service);
        };
        let id = &endpoint.vpc_endpoint_id;
        walk.pass(Hop::open(
            HopKind::Dns,
            id,
            format!("{service} resolves to this endpoint, through its private DNS"),
        ));
        // The name has an address in each of the endpoint's subnets, and a client may pick any.
        let groups = Groups::exactly(&endpoint.groups);
        let subnets = endpoint
            .subnet_ids
            .iter()
            .filter_map(|id| self.account.subnet(id));
        let hosts = subnets.filter_map(|subnet| Host::anywhere_in(subnet, Some(groups.clone())));
        let paths = hosts.map(|host| walk.clone().reach_host(&host));
        let worst = paths.min_by_key(|path| path.verdict);
        let mut path = worst.unwrap_or_else(|| {
            walk.end(Hop::unknown(
                HopKind::Endpoint,
                id,
                "its subnets are not listed",
            ))
        });
        if path.verdict != Verdict::Blocked && endpoint.has_restrictive_policy() {
            path.hops.push(Hop::of_policy(id));
            path = path.doubted();
        }
        path.endpoint = Some(id.clone());
        path
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &'a Endpoint> {
        let all = self.account.endpoints.iter().flatten();
        all.filter(|it| it.vpc_id == self.vpc && it.is_alive())
    }

    /// Where an address is: at a listed interface, somewhere in a subnet, or outside.
    pub fn locate(&self, address: Ipv4Addr) -> Destination<'a> {
        let mut subnets = self.account.subnets_in(self.vpc);
        let Some(subnet) =
            subnets.find(|it| it.cidr().is_some_and(|range| range.contains(&address)))
        else {
            return Destination::Outside(address.into());
        };
        let mut interfaces = self.account.interfaces.iter().flatten();
        let holder = interfaces.find(|it| it.subnet_id == subnet.subnet_id && it.holds(address));
        let groups = holder
            .filter(|it| !it.groups.is_empty())
            .map(|it| Groups::exactly(&it.groups));
        Destination::Host(Host {
            subnet,
            addresses: address.into(),
            groups,
            has_public_address: false,
        })
    }
}

impl Groups {
    /// Describes a host whose security groups are all known.
    fn exactly(groups: &[GroupRef]) -> Self {
        Self {
            carried: groups.iter().map(|it| it.group_id.clone()).collect(),
            possible: Vec::new(),
        }
    }
}

impl<'a> Host<'a> {
    /// Describes a host that may have any address of the subnet. Returns `None` for a subnet without IPv4.
    pub fn anywhere_in(subnet: &'a Subnet, groups: Option<Groups>) -> Option<Self> {
        Some(Self {
            subnet,
            addresses: subnet.cidr()?,
            groups,
            has_public_address: subnet.map_public_ip_on_launch == Some(true),
        })
    }
}

impl Path {
    /// The hop that blocks it, or else the first that leaves it unknown.
    pub fn obstacle(&self) -> Option<&Hop> {
        if self.verdict == Verdict::Open {
            return None;
        }
        self.hops.iter().find(|hop| hop.verdict == self.verdict)
    }

    /// For a path that the connection may not take at all.
    fn doubted(mut self) -> Self {
        self.verdict = Verdict::Unknown;
        self
    }
}

impl Hop {
    fn new(verdict: Verdict, kind: HopKind, resource: &str, rule: impl Into<String>) -> Self {
        Self {
            kind,
            resource: resource.to_owned(),
            rule: rule.into(),
            verdict,
            fix: None,
        }
    }

    fn open(kind: HopKind, resource: &str, rule: impl Into<String>) -> Self {
        Self::new(Verdict::Open, kind, resource, rule)
    }

    fn unknown(kind: HopKind, resource: &str, rule: impl Into<String>) -> Self {
        Self::new(Verdict::Unknown, kind, resource, rule)
    }

    fn unread(kind: HopKind, resource: &str, why: &str) -> Self {
        Self::unknown(kind, resource, why).with_fix("allow that call, or save its output too")
    }

    /// A policy judges a request's principal, action and resource, none of which a connection has.
    fn of_policy(endpoint: &str) -> Self {
        let rule = "its policy does not allow every request";
        Self::unknown(HopKind::Endpoint, endpoint, rule)
            .with_fix("make sure that its policy allows the sender's requests")
    }

    fn blocked(kind: HopKind, resource: &str, rule: impl Into<String>) -> Self {
        Self::new(Verdict::Blocked, kind, resource, rule)
    }

    fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }
}

impl Port {
    pub const fn tcp(number: u16) -> Self {
        Self {
            protocol: Protocol::Tcp,
            number,
        }
    }
}

impl Protocol {
    fn name(self) -> &'static str {
        if self == Self::Tcp { "tcp" } else { "udp" }
    }

    /// Whether a rule's protocol, by name or by number, is this one.
    fn is(self, stated: &str) -> bool {
        stated == self.name() || stated == if self == Self::Tcp { "6" } else { "17" }
    }
}

impl HopKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dns => "DNS",
            Self::SecurityGroup => "security group",
            Self::NetworkAcl => "network ACL",
            Self::Route => "route table",
            Self::NatGateway => "NAT gateway",
            Self::Gateway => "gateway",
            Self::Endpoint => "endpoint",
            Self::Appliance => "appliance",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    Inbound,
    Outbound,
}

impl Direction {
    /// As in "TCP 443 from 10.0.0.0/24".
    fn preposition(self) -> &'static str {
        if self == Self::Inbound { "from" } else { "to" }
    }
}

/// A range as a rule would name it.
fn as_rule(range: Ipv4Net) -> String {
    if range == INTERNET {
        ANY_IPV4.to_owned()
    } else {
        range.to_string()
    }
}
