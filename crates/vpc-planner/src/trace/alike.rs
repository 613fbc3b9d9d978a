//! Spares the tracing of paths that are like one that is known to be open.
//!
//! A VPC with 200 subnets has 40,000 pairs of them, but few kinds of subnet.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;

use super::{Destination, Groups, Host, Path, Port, Tracer, Verdict};
use crate::model::account::Subnet;
use crate::model::cidr;

/// All that the tracer can tell of a subnet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Traits<'a> {
    route_table: &'a str,
    acl: &'a str,
    /// The VPC's blocks, and the ranges of its routes and rules, that overlap the subnet.
    ranges: Vec<Ipv4Net>,
}

/// A host at one end of a path.
#[derive(Clone, Copy)]
pub struct End<'h, 'a> {
    host: &'h Host<'a>,
    /// Hosts in subnets of one kind, with the same security groups, have the same number.
    kind: Option<usize>,
}

/// A connection, with each end replaced by the number of its kind.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    from: usize,
    to: usize,
    is_within_subnet: bool,
    port: Port,
}

pub struct OpenPaths<'h, 'a> {
    tracer: &'h Tracer<'a>,
    /// Subnets with the same [`Traits`] have the same number. Each is filed under its range.
    subnet_kinds: BTreeMap<Ipv4Net, usize>,
    host_kinds: BTreeMap<(usize, &'h Option<Groups>), usize>,
    open: BTreeSet<Pattern>,
}

impl<'h, 'a> OpenPaths<'h, 'a> {
    pub fn new(tracer: &'h Tracer<'a>) -> Self {
        let ranges = named_ranges(tracer);
        let mut numbers = BTreeMap::new();
        let mut subnet_kinds = BTreeMap::new();
        for subnet in tracer.account.subnets_in(tracer.vpc) {
            if let Some(range) = subnet.cidr()
                && let Some(traits) = traits(tracer, subnet, &ranges)
            {
                subnet_kinds.insert(range, number_of(traits, &mut numbers));
            }
        }
        Self {
            tracer,
            subnet_kinds,
            host_kinds: BTreeMap::new(),
            open: BTreeSet::new(),
        }
    }

    pub fn end(&mut self, host: &'h Host<'a>) -> End<'h, 'a> {
        let subnet_kind = self.subnet_kinds.get(&host.addresses);
        let kind = subnet_kind.map(|it| number_of((*it, &host.groups), &mut self.host_kinds));
        End { host, kind }
    }

    /// Returns the path between two hosts of the VPC, unless it is open.
    pub fn unless_open(&mut self, from: End<'h, 'a>, to: End<'h, 'a>, port: Port) -> Option<Path> {
        let pattern = pattern(from, to, port);
        if pattern.as_ref().is_some_and(|it| self.open.contains(it)) {
            return None;
        }
        let path = self
            .tracer
            .trace(from.host, &Destination::Host(to.host.clone()), port);
        if path.verdict != Verdict::Open {
            return Some(path);
        }
        // A path through a NAT gateway also depends on which subnet the gateway is in.
        if path.nat_gateway.is_none() {
            self.open.extend(pattern);
        }
        None
    }
}

/// Gives each distinct key a number of its own.
fn number_of<K: Ord>(key: K, numbers: &mut BTreeMap<K, usize>) -> usize {
    let unused = numbers.len();
    *numbers.entry(key).or_insert(unused)
}

fn pattern(from: End<'_, '_>, to: End<'_, '_>, port: Port) -> Option<Pattern> {
    Some(Pattern {
        from: from.kind?,
        to: to.kind?,
        is_within_subnet: from.host.addresses == to.host.addresses,
        port,
    })
}

fn traits<'a>(
    tracer: &Tracer<'a>,
    subnet: &Subnet,
    named: &BTreeSet<Ipv4Net>,
) -> Option<Traits<'a>> {
    let id = subnet.subnet_id.as_str();
    let own = subnet.cidr()?;
    let table = *tracer.tables.get(id)?.as_ref().ok()?;
    let acl = *tracer.acls.get(id)?.as_ref().ok()?;
    let overlapping = named.iter().copied().filter(|it| cidr::overlap(*it, own));
    Some(Traits {
        route_table: &table.route_table_id,
        acl: &acl.network_acl_id,
        ranges: overlapping.collect(),
    })
}

fn named_ranges(tracer: &Tracer<'_>) -> BTreeSet<Ipv4Net> {
    let account = tracer.account;
    let mut named: Vec<&String> = Vec::new();
    for table in account.route_tables.iter().flatten() {
        named.extend(
            table
                .routes
                .iter()
                .flat_map(|it| &it.destination_cidr_block),
        );
    }
    for acl in account.acls.iter().flatten() {
        named.extend(acl.entries.iter().flat_map(|it| &it.cidr_block));
    }
    for group in tracer.groups.values() {
        let rules = group
            .ip_permissions
            .iter()
            .chain(&group.ip_permissions_egress);
        named.extend(rules.flat_map(|it| &it.ip_ranges).map(|it| &it.cidr_ip));
    }
    let ranges = named.into_iter().filter_map(|it| it.parse().ok());
    ranges.chain(tracer.blocks.iter().copied()).collect()
}
