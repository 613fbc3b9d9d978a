//! New subnets for the zones where nodes are short of room. How a subnet comes into use depends on the nodes' networking.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;

use super::machines::{Machine, Networking, Tenants};
use crate::model::account::{Account, Interface, Subnet, Vpc};
use crate::model::usage::Remedy;
use crate::model::{cidr, tags};

const LARGEST_SUBNET: u8 = 19;
const SMALLEST_POD_SUBNET: u8 = 24;
const SMALLEST_NODE_SUBNET: u8 = 27;

/// What a new subnet is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nodes,
    DiscoveredPods,
    CustomPods,
    AutoMode,
}

impl Need {
    fn subject(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::DiscoveredPods | Self::CustomPods => "pods",
            Self::AutoMode => "Auto Mode",
        }
    }

    fn how_to_use(self) -> &'static str {
        match self {
            Self::Nodes => "Nodes start there once a nodegroup or a node class selects it.",
            Self::DiscoveredPods => {
                "The VPC CNI finds it by its tag, from version 1.18, and uses it at once. So tag it last, once security groups and network ACLs admit its range."
            }
            Self::CustomPods => {
                "These nodes seem to use custom networking, which ignores the tag: name the subnet in the zone's ENIConfig, and replace the nodes."
            }
            Self::AutoMode => {
                "Auto Mode discovers no subnet: select it in the NodeClass's subnetSelectorTerms or podSubnetSelectorTerms."
            }
        }
    }
}

pub fn remedies(vpc: &Vpc, account: &Account, tenants: &[Tenants<'_>]) -> Vec<Remedy> {
    let subnets = account.subnets_in(&vpc.vpc_id);
    let mut space = Space {
        vpc,
        account,
        blocks: vpc.blocks(),
        taken: subnets.filter_map(Subnet::cidr).collect(),
    };
    let needs = unmet_needs(account, tenants).into_iter();
    needs
        .map(|(need, zones)| space.add_subnets(need, &zones))
        .collect()
}

/// The zones that need a subnet, each with the id of a subnet that is short there.
type Zones<'a> = BTreeMap<&'a str, &'a str>;

/// Returns the zones of each need. It is met where another subnet with room serves the same cluster in the same way.
fn unmet_needs<'a>(account: &Account, tenants: &[Tenants<'a>]) -> BTreeMap<Need, Zones<'a>> {
    let (short, mut roomy): (Vec<_>, Vec<_>) = tenants.iter().partition(|it| it.subnet.is_short());
    roomy.retain(|it| {
        short
            .iter()
            .any(|short| short.subnet.zone == it.subnet.zone)
    });
    let mut met = BTreeSet::new();
    let mut discovering_zones = BTreeSet::new();
    for here in roomy {
        let zone = here.subnet.zone.as_str();
        met.extend(needs_of(here, true).into_iter().map(|it| (zone, it)));
        let listed = account.subnet(&here.subnet.id);
        if listed.is_some_and(|it| it.tags.get(tags::CNI) == Some("1")) {
            discovering_zones.insert(zone);
        }
    }
    let mut unmet: BTreeMap<_, Zones<'a>> = BTreeMap::new();
    for here in short {
        let zone = here.subnet.zone.as_str();
        for (cluster, need) in needs_of(here, discovering_zones.contains(zone)) {
            if !met.contains(&(zone, (cluster, need))) {
                unmet.entry(need).or_default().insert(zone, &here.subnet.id);
            }
        }
    }
    unmet
}

/// Lists what each cluster would need if this subnet were full. `can_discover` says that the VPC CNI has another for pods.
fn needs_of<'a>(tenants: &Tenants<'a>, can_discover: bool) -> BTreeSet<(Option<&'a str>, Need)> {
    let need = |(interface, node): (&Interface, &Machine<'a>)| {
        let need = match node.networking() {
            Networking::AutoMode => Need::AutoMode,
            Networking::Custom if interface.holds_pods() => Need::CustomPods,
            Networking::VpcCni if interface.holds_pods() && !can_discover => Need::DiscoveredPods,
            _ if interface.is_first() => Need::Nodes,
            _ => return None,
        };
        Some((node.cluster(), need))
    };
    tenants.nodes().filter_map(need).collect()
}

/// The VPC's blocks and subnets, with those that have been suggested, so that no two suggestions overlap.
struct Space<'a> {
    vpc: &'a Vpc,
    account: &'a Account,
    blocks: Vec<Ipv4Net>,
    taken: Vec<Ipv4Net>,
}

impl Space<'_> {
    fn add_subnets(&mut self, need: Need, zones: &Zones<'_>) -> Remedy {
        let mut caution = format!(
            "This adds room instead of freeing it. Replace each NEW_SUBNET_… with the id that create-subnet prints. {}",
            need.how_to_use()
        );
        let mut commands = Vec::new();
        let mut ranges = self.free_ranges(need, zones.len());
        if ranges.is_none() {
            if let Some(block) = self.free_block(need) {
                commands.push(self.associate(&block.to_string()));
                caution += " Check that no connected network uses the new block.";
                self.blocks.push(block);
                ranges = self.free_ranges(need, zones.len());
            } else {
                commands.push(self.associate("FREE_RANGE"));
                caution += " The VPC needs another block first: choose a range that no connected network uses, and then run usage again.";
            }
        }
        for ((zone, short), range) in zones.iter().zip(ranges.unwrap_or_default()) {
            commands.extend(self.create(need, zone, short, range));
            self.taken.push(range);
        }
        let zones = Vec::from_iter(zones.keys().copied()).join(", ");
        Remedy {
            action: format!("Add a subnet for {} in {zones}", need.subject()),
            addresses: 0,
            is_estimate: false,
            caution,
            commands,
        }
    }

    /// Returns `count` free ranges of one size, as large as the blocks allow.
    fn free_ranges(&self, need: Need, count: usize) -> Option<Vec<Ipv4Net>> {
        let mut blocks = self.blocks.clone();
        let mut smallest = SMALLEST_POD_SUBNET;
        if need == Need::Nodes {
            // Connected networks seldom route a secondary block for pods, so nodes stay out of it.
            let is_for_pods = |block| cidr::POD_RANGES.iter().any(|it| it.contains(&block));
            blocks.retain(|it| Some(it) == self.blocks.first() || !is_for_pods(*it));
            smallest = SMALLEST_NODE_SUBNET;
        }
        let gaps = cidr::free(&blocks, &self.taken);
        for length in LARGEST_SUBNET..=smallest {
            let pieces = gaps.iter().filter_map(|gap| gap.subnets(length).ok());
            let ranges: Vec<_> = pieces.flatten().take(count).collect();
            if ranges.len() == count {
                return Some(ranges);
            }
        }
        None
    }

    /// Returns a block for pods that is known to be clear of the account's VPCs, peers and routes.
    fn free_block(&self, need: Need) -> Option<Ipv4Net> {
        let account = self.account;
        if need == Need::Nodes || account.route_tables.is_err() || account.peerings.is_err() {
            return None;
        }
        let taken = [account.ranges_in_use(), self.blocks.clone()].concat();
        cidr::first_free(&cidr::POD_RANGES[..1], &taken, 16)
    }

    fn associate(&self, block: &str) -> String {
        let vpc = &self.vpc.vpc_id;
        let words = [
            "associate-vpc-cidr-block",
            "--vpc-id",
            vpc,
            "--cidr-block",
            block,
        ];
        self.account.command(&words)
    }

    /// The new subnet gets the routes of the `short` one. A running CNI uses it as soon as it has the tag, so that comes last.
    fn create(&self, need: Need, zone: &str, short: &str, range: Ipv4Net) -> Vec<String> {
        let account = self.account;
        let range = range.to_string();
        let new = format!("NEW_SUBNET_{zone}");
        let table = account
            .subnet(short)
            .and_then(|it| account.table_of(it).ok());
        let table = table.map_or("ROUTE_TABLE_ID", |it| &it.route_table_id);
        let mut words = vec!["create-subnet", "--vpc-id", &self.vpc.vpc_id];
        words.extend(["--availability-zone", zone, "--cidr-block", &range]);
        let route = [
            "associate-route-table",
            "--subnet-id",
            &new,
            "--route-table-id",
            table,
        ];
        let mut commands = vec![account.command(&words), account.command(&route)];
        if matches!(need, Need::DiscoveredPods | Need::CustomPods) {
            let tag = format!("Key={},Value=1", tags::CNI);
            commands.push(account.command(&["create-tags", "--resources", &new, "--tags", &tag]));
        }
        commands
    }
}
