//! How many nodes fit: for each group and zone, with all groups taking from the same subnets.

mod cost;
mod fleet;
mod pool;
mod room;
mod running;
mod scaler;
mod stock;

use std::collections::{BTreeMap, HashMap};

pub use self::cost::{CostError, NodeCost};
use self::fleet::Fleet;
pub use self::pool::WorstFor;
pub use self::room::Room;
use self::stock::Stock;
use crate::model::account::{Account, Interface};
use crate::model::cluster::NodeGroup;
use crate::model::member::{Member, Purpose};
use crate::model::network::Network;
use crate::model::request::Compute;
use crate::model::spec::Spec;

pub struct Capacity<'a> {
    /// The free room in each subnet, by the subnet's id.
    pub rooms: BTreeMap<&'a str, Room>,
    /// The described groups, or else the cluster's sample group.
    pub groups: Vec<GroupFit<'a>>,
    /// How many more nodes fit, in the groups' proportions.
    pub more: Option<Totals>,
    stocks: Vec<Stock>,
}

pub struct GroupFit<'a> {
    pub group: &'a NodeGroup,
    pub cost: Result<NodeCost, CostError>,
    /// How many nodes must fit. It is zero if the workload decides.
    pub wanted: u32,
    /// The error says what could not be read.
    pub fit: Result<Fit<'a>, String>,
}

pub struct Fit<'a> {
    /// How many of the wanted nodes fit, including those that run. A group without a size is tried with one node.
    pub nodes: u32,
    pub running: u32,
    pub zones: Vec<ZoneFit<'a>>,
}

pub struct ZoneFit<'a> {
    pub zone: &'a str,
    /// The zone's share of the group.
    pub wanted: u32,
    /// The addresses that those nodes do not hold yet.
    pub need: u64,
    /// The free addresses of its subnets, less the headroom. Other groups may share them.
    pub room: u64,
    /// Whether its room ran out first.
    pub is_full: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub nodes: u32,
    pub pods: u32,
}

/// Returns what a node of the group takes, in the worst case among the group's types.
pub fn node_cost(group: &NodeGroup, spec: &Spec, account: &Account) -> Result<NodeCost, CostError> {
    worst_node_cost(group, spec, account, WorstFor::AllSubnets)
}

pub fn worst_node_cost(
    group: &NodeGroup,
    spec: &Spec,
    account: &Account,
    worst_for: WorstFor,
) -> Result<NodeCost, CostError> {
    match &group.pool {
        Some(pool) => pool::worst_cost(group, pool, spec, worst_for),
        None => NodeCost::of(group, spec, account),
    }
}

/// Whether a pool's pods may take their addresses outside their node's subnet.
pub fn has_pod_subnets(group: &NodeGroup, network: &Network) -> bool {
    let Some(pool) = &group.pool else {
        return false;
    };
    if group.kind == Compute::AutoMode {
        return !pool.pod_subnet_selector_terms.is_empty();
    }
    network.members.iter().any(|it| it.serves_pods)
}

impl<'a> Capacity<'a> {
    /// Where pools have two worst cases, both are tried, and the one in which more nodes fail to fit is returned.
    pub fn of(spec: &'a Spec, account: &Account, network: &'a Network) -> Self {
        let overall = Self::at_worst(spec, account, network, WorstFor::AllSubnets);
        let groups = &spec.cluster.groups;
        if !groups.iter().any(|it| has_pod_subnets(it, network)) {
            return overall;
        }
        let of_nodes = Self::at_worst(spec, account, network, WorstFor::NodeSubnets);
        if of_nodes.shortfall() > overall.shortfall() {
            of_nodes
        } else {
            overall
        }
    }

    fn at_worst(
        spec: &'a Spec,
        account: &Account,
        network: &'a Network,
        worst_for: WorstFor,
    ) -> Self {
        let mut interfaces = HashMap::<&str, Vec<&Interface>>::new();
        for interface in account.interfaces.iter().flatten() {
            interfaces
                .entry(&interface.subnet_id)
                .or_default()
                .push(interface);
        }
        let mut rooms = BTreeMap::new();
        let mut stocks = Vec::new();
        for member in &network.members {
            let inside = interfaces
                .get(member.id.as_str())
                .map_or(&[][..], Vec::as_slice);
            let room = match account.subnet(&member.id) {
                Some(subnet) => Room::of(subnet, member.cidr, account, inside),
                None => Room::unused(member.cidr),
            };
            rooms.insert(member.id.as_str(), room);
            stocks.push(Stock::new(room, headroom(spec, member, inside)));
        }
        let mut fleet = Fleet::new(spec, account, network, &rooms, stocks.clone(), worst_for);
        if spec.cluster.has_size() {
            fleet.count_running(running::nodes(spec, account, network));
        }
        let groups = fleet.fit_wanted();
        let more = fleet.fit_more();
        Self {
            rooms,
            groups,
            more,
            stocks,
        }
    }

    /// Returns the cost of one node of the largest group whose cost is known.
    pub fn largest(&self) -> Option<&NodeCost> {
        self.largest_group().map(|(_, cost)| cost)
    }

    fn largest_group(&self) -> Option<(&NodeGroup, &NodeCost)> {
        // Among equally large groups, the first wins.
        let costed = self.groups.iter().rev().filter(|it| it.cost.is_ok());
        let largest = costed.max_by_key(|it| it.wanted)?;
        Some((largest.group, largest.cost.as_ref().ok()?))
    }

    /// How many more nodes of the largest group would fit into this subnet, with no other beside them.
    pub fn nodes_in(&self, member: &Member, network: &Network) -> Option<Totals> {
        let (group, cost) = self.largest_group()?;
        let room = self.rooms.get(member.id.as_str())?;
        if !room.is_known_for(cost) {
            return None;
        }
        let mut stocks = self.stocks.clone();
        let mut site = fleet::site(network, &[member], cost);
        if group.kind == Compute::AutoMode && cost.uses_first_interface {
            site.pods.clear();
        }
        let mut totals = Totals::default();
        while site.add_node(&mut stocks, cost).is_some() {
            totals.add(cost);
        }
        Some(totals)
    }

    /// Counts the nodes that are wanted and do not fit.
    pub fn shortfall(&self) -> u64 {
        let missing = |it: &GroupFit<'_>| {
            it.fit
                .as_ref()
                .map_or(0, |fit| it.wanted.saturating_sub(fit.nodes))
        };
        self.groups.iter().map(|it| u64::from(missing(it))).sum()
    }
}

impl GroupFit<'_> {
    /// Counts the addresses that all of its nodes take.
    pub fn need(&self) -> u64 {
        let each = self.cost.as_ref().map_or(0, NodeCost::addresses);
        u64::from(self.wanted) * u64::from(each)
    }
}

impl Totals {
    fn add(&mut self, cost: &NodeCost) {
        self.nodes = self.nodes.saturating_add(1);
        self.pods = self.pods.saturating_add(cost.pods);
    }
}

/// The headroom is for EKS and load balancers, so what they hold already is part of it.
fn headroom(spec: &Spec, member: &Member, interfaces: &[&Interface]) -> u32 {
    if member.purpose == Purpose::Pods {
        return 0;
    }
    let descriptions = interfaces.iter().filter_map(|it| it.description.as_deref());
    let spent = descriptions.filter(|it| it.starts_with("Amazon EKS ") || it.starts_with("ELB "));
    spec.cluster.headroom.saturating_sub(spent.count() as u32)
}
