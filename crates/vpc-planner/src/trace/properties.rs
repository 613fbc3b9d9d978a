//! The tracer against an evaluator that shares no code with it, and sends single packets between single addresses.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// Subnet N is 10.0.0.(16 N)/28. A NAT gateway is in each.
const SUBNETS: usize = 3;
const FAR_AWAY: Ipv4Addr = Ipv4Addr::new(52, 0, 0, 1);
const RANGES: [&str; 8] = [
    "0.0.0.0/0",
    "0.0.0.0/1",
    "10.0.0.0/24",
    "10.0.0.0/27",
    "10.0.0.16/28",
    "10.0.0.32/28",
    "10.0.0.8/29",
    "203.0.113.0/24",
];
const PORTS: [(u16, u16); 6] = [
    (0, 65535),
    (443, 443),
    (1024, 65535),
    (32768, 65535),
    (0, 32767),
    (49152, 65535),
];

#[derive(Clone, Debug)]
struct AclRule {
    number: i32,
    is_outbound: bool,
    allows: bool,
    range: Ipv4Net,
    ports: (u16, u16),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Next {
    Internet,
    Nat(usize),
    Transit,
    Blackhole,
}

#[derive(Clone, Debug)]
struct GroupRule {
    is_outbound: bool,
    /// A range, or else the other end's group.
    range: Option<Ipv4Net>,
    ports: (u16, u16),
}

#[derive(Clone, Debug)]
struct Vpc {
    acls: Vec<Vec<AclRule>>,
    routes: Vec<Vec<(Ipv4Net, Next)>>,
    /// The sender's, and the receiver's.
    groups: Vec<Vec<GroupRule>>,
}

fn range() -> impl Strategy<Value = Ipv4Net> {
    prop::sample::select(&RANGES[..]).prop_map(|it| it.parse().unwrap())
}

fn ports() -> impl Strategy<Value = (u16, u16)> {
    prop::sample::select(&PORTS[..])
}

/// Most ACLs end with rules that allow everything, or hardly any path would be open.
fn acl() -> impl Strategy<Value = Vec<AclRule>> {
    let rule = (any::<bool>(), prop::bool::weighted(0.7), range(), ports());
    let by_number = prop::collection::btree_map(1..200, rule, 0..4);
    (by_number, prop::bool::weighted(0.9)).prop_map(|(by_number, is_open)| {
        let mut rules = Vec::new();
        if is_open {
            for is_outbound in [true, false] {
                rules.push(AclRule {
                    number: 200,
                    is_outbound,
                    allows: true,
                    range: RANGES[0].parse().unwrap(),
                    ports: PORTS[0],
                });
            }
        }
        for (number, (is_outbound, allows, range, ports)) in by_number {
            rules.push(AclRule {
                number,
                is_outbound,
                allows,
                range,
                ports,
            });
        }
        rules
    })
}

fn routes() -> impl Strategy<Value = Vec<(Ipv4Net, Next)>> {
    let next = prop_oneof![
        4 => Just(Next::Internet),
        4 => (0..SUBNETS).prop_map(Next::Nat),
        1 => Just(Next::Transit),
        1 => Just(Next::Blackhole),
    ];
    let destination = prop::sample::select(&[RANGES[0], RANGES[1], RANGES[7]][..])
        .prop_map(|it| it.parse().unwrap());
    prop::collection::btree_map(destination, next, 1..4).prop_map(Vec::from_iter)
}

fn security_group() -> impl Strategy<Value = Vec<GroupRule>> {
    let fields = (any::<bool>(), prop::option::of(range()), ports());
    let rule = fields.prop_map(|(is_outbound, range, ports)| GroupRule {
        is_outbound,
        range,
        ports,
    });
    let rules = prop::collection::vec(rule, 2..8);
    (rules, prop::bool::weighted(0.7)).prop_map(|(mut rules, sends_anywhere)| {
        if sends_anywhere {
            rules.push(GroupRule {
                is_outbound: true,
                range: RANGES[0].parse().ok(),
                ports: PORTS[0],
            });
        }
        rules
    })
}

fn vpc() -> impl Strategy<Value = Vpc> {
    let acls = prop::collection::vec(acl(), SUBNETS);
    let routes = prop::collection::vec(routes(), SUBNETS);
    let groups = prop::collection::vec(security_group(), 2);
    (acls, routes, groups).prop_map(|(acls, routes, groups)| Vpc {
        acls,
        routes,
        groups,
    })
}

fn addresses(subnet: usize) -> impl Iterator<Item = Ipv4Addr> {
    (0..16).map(move |last| Ipv4Addr::new(10, 0, 0, subnet as u8 * 16 + last))
}

impl Vpc {
    fn account(&self) -> Account {
        let subnet = |n: usize| json!({"SubnetId": format!("subnet-{n}"), "VpcId": "vpc-1", "CidrBlock": format!("10.0.0.{}/28", n * 16)});
        let nat = |n: usize| json!({"NatGatewayId": format!("nat-{n}"), "SubnetId": format!("subnet-{n}"), "State": "available"});
        let entry = |it: &AclRule| {
            json!({"RuleNumber": it.number, "Egress": it.is_outbound, "Protocol": "6", "CidrBlock": it.range.to_string(),
                "RuleAction": if it.allows { "allow" } else { "deny" }, "PortRange": {"From": it.ports.0, "To": it.ports.1}})
        };
        let acl = |n: usize| json!({"Associations": [subnet(n)], "Entries": Value::from_iter(self.acls[n].iter().map(entry))});
        let route = |(range, next): &(Ipv4Net, Next)| {
            let mut route = match next {
                Next::Internet => json!({"GatewayId": "igw-1"}),
                Next::Nat(n) => json!({"NatGatewayId": format!("nat-{n}")}),
                Next::Transit => json!({"TransitGatewayId": "tgw-1"}),
                Next::Blackhole => json!({"GatewayId": "igw-2", "State": "blackhole"}),
            };
            route["DestinationCidrBlock"] = range.to_string().into();
            route
        };
        let table = |n: usize| json!({"VpcId": "vpc-1", "Associations": [subnet(n)], "Routes": Value::from_iter(self.routes[n].iter().map(route))});
        let group = |n: usize| {
            let rules = |is_outbound| {
                Value::from_iter(self.groups[n].iter().filter(|it| it.is_outbound == is_outbound).map(|it| {
                    json!({"IpProtocol": "tcp", "FromPort": it.ports.0, "ToPort": it.ports.1,
                        "IpRanges": Value::from_iter(it.range.map(|range| json!({"CidrIp": range.to_string()}))),
                        "UserIdGroupPairs": Value::from_iter(it.range.is_none().then(|| json!({"GroupId": format!("sg-{}", 1 - n)})))})
                }))
            };
            json!({"GroupId": format!("sg-{n}"), "IpPermissions": rules(false), "IpPermissionsEgress": rules(true)})
        };
        fn listing<T: serde::de::DeserializeOwned>(
            count: usize,
            item: impl Fn(usize) -> Value,
        ) -> Vec<T> {
            serde_json::from_value((0..count).map(item).collect()).unwrap()
        }
        Account {
            vpcs: listing(1, |_| json!({"VpcId": "vpc-1", "CidrBlock": "10.0.0.0/24"})),
            subnets: listing(SUBNETS, subnet),
            acls: Ok(listing(SUBNETS, acl)),
            route_tables: Ok(listing(SUBNETS, table)),
            nat_gateways: Ok(listing(SUBNETS, nat)),
            groups: Ok(listing(2, group)),
            ..Account::empty(None)
        }
    }

    fn acl_passes(&self, subnet: usize, is_outbound: bool, peer: Ipv4Addr, port: u16) -> bool {
        let matches = |it: &&AclRule| {
            it.is_outbound == is_outbound
                && it.range.contains(&peer)
                && (it.ports.0..=it.ports.1).contains(&port)
        };
        self.acls[subnet]
            .iter()
            .filter(matches)
            .min_by_key(|it| it.number)
            .is_some_and(|it| it.allows)
    }

    fn group_passes(&self, group: usize, is_outbound: bool, peer: Ipv4Addr) -> bool {
        let mut rules = self.groups[group]
            .iter()
            .filter(|it| it.is_outbound == is_outbound && (it.ports.0..=it.ports.1).contains(&443));
        rules.any(|it| {
            it.range
                .map_or(peer != FAR_AWAY, |range| range.contains(&peer))
        })
    }

    /// A request to port 443 crosses a subnet's border, and its replies cross it the other way.
    fn border_passes(
        &self,
        subnet: usize,
        is_outbound: bool,
        peer: Ipv4Addr,
        is_from_nat: bool,
    ) -> bool {
        let reply_ports = if is_from_nat {
            1024..=65535
        } else {
            32768..=60999
        };
        self.acl_passes(subnet, is_outbound, peer, 443)
            && reply_ports
                .step_by(4096)
                .all(|port| self.acl_passes(subnet, !is_outbound, peer, port))
    }

    fn between(&self, from: usize, to: usize) -> Verdict {
        let leaves = |peer| {
            self.group_passes(0, true, peer)
                && (from == to || self.border_passes(from, true, peer, false))
        };
        let arrives = |peer| {
            self.group_passes(1, false, peer)
                && (from == to || self.border_passes(to, false, peer, false))
        };
        if addresses(to).all(leaves) && addresses(from).all(arrives) {
            Verdict::Open
        } else {
            Verdict::Blocked
        }
    }

    fn outwards(&self, mut subnet: usize, is_public: bool) -> Verdict {
        let mut seen = vec![subnet];
        while self.group_passes(0, true, FAR_AWAY)
            && self.border_passes(subnet, true, FAR_AWAY, seen.len() > 1)
        {
            let routes = self.routes[subnet]
                .iter()
                .filter(|(range, _)| range.contains(&FAR_AWAY));
            match routes
                .max_by_key(|(range, _)| range.prefix_len())
                .map(|(_, next)| *next)
            {
                Some(Next::Internet) if is_public || seen.len() > 1 => return Verdict::Open,
                Some(Next::Transit) => return Verdict::Unknown,
                Some(Next::Nat(home))
                    if !seen.contains(&home)
                        && addresses(subnet)
                            .all(|it| self.border_passes(home, false, it, seen.len() > 1)) =>
                {
                    seen.push(home);
                    subnet = home;
                }
                _ => break,
            }
        }
        Verdict::Blocked
    }
}

#[test]
fn the_tracer_agrees_with_single_packets() {
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        cases: 1000,
        ..Default::default()
    };
    let verdicts = std::cell::RefCell::new(BTreeMap::<_, u32>::new());
    proptest!(config, |(vpc in vpc(), from in 0..SUBNETS, to in 0..SUBNETS, has_public_address: bool)| {
        let account = vpc.account();
        let tracer = Tracer::new(&account, "vpc-1");
        let host = |subnet: usize, group: &str| {
            let groups = Groups { carried: vec![group.to_owned()], possible: Vec::new() };
            Host { has_public_address, ..Host::anywhere_in(&account.subnets[subnet], Some(groups)).unwrap() }
        };
        let cases = [
            ("inside", Destination::Host(host(to, "sg-1")), vpc.between(from, to)),
            ("outside", Destination::Internet, vpc.outwards(from, has_public_address)),
        ];
        for (name, destination, expected) in cases {
            let path = tracer.trace(&host(from, "sg-0"), &destination, HTTPS);
            prop_assert_eq!(path.verdict, expected, "{:#?}", path);
            prop_assert_eq!(path.obstacle().is_none(), expected == Verdict::Open);
            *verdicts.borrow_mut().entry((name, expected)).or_default() += 1;
        }
    });
    let verdicts = verdicts.into_inner();
    assert!(
        verdicts.len() == 5 && verdicts.values().all(|it| *it >= 20),
        "the cases are too alike: {verdicts:?}"
    );
}

#[test]
fn no_closed_path_is_taken_for_an_open_one_that_it_resembles() {
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(21),
        failure_persistence: None,
        cases: 500,
        ..Default::default()
    };
    proptest!(config, |(mut vpc in vpc())| {
        // With one ACL and one route table, only the ranges in the rules tell the subnets apart.
        vpc.acls = vec![vpc.acls[0].clone(); SUBNETS];
        vpc.routes = vec![vpc.routes[0].clone(); SUBNETS];
        let account = vpc.account();
        let tracer = Tracer::new(&account, "vpc-1");
        let hosts = |group: &str| -> Vec<_> {
            let groups = Groups { carried: vec![group.to_owned()], possible: Vec::new() };
            let subnets = account.subnets.iter();
            subnets.filter_map(|it| Host::anywhere_in(it, Some(groups.clone()))).collect()
        };
        let senders = hosts("sg-0");
        let receivers = hosts("sg-1");
        let mut paths = OpenPaths::new(&tracer);
        for (from, sender) in senders.iter().enumerate() {
            for (to, receiver) in receivers.iter().enumerate() {
                let (sender, receiver) = (paths.end(sender), paths.end(receiver));
                let is_open = paths.unless_open(sender, receiver, HTTPS).is_none();
                prop_assert_eq!(is_open, vpc.between(from, to) == Verdict::Open);
            }
        }
    });
}
