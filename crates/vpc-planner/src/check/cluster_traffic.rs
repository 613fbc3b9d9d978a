//! The paths within the cluster: between the nodes and the control plane, and among the nodes.

use std::collections::BTreeSet;

use super::CheckStatus::*;
use super::senders::{Sender, Senders};
use super::{Case, CheckResult, CheckStatus, Outcome, result};
use crate::model::cidr::INTERNET;
use crate::trace::{Destination, HTTPS, Host, OpenPaths, Path, Port, Protocol, Verdict};

const KUBELET: Port = Port::tcp(10250);
/// Pods use any port. These stand for DNS, and for the low and the high ones.
const AMONG_NODES: [Port; 3] = [
    Port {
        protocol: Protocol::Udp,
        number: 53,
    },
    Port::tcp(53),
    KUBELET,
];

/// Keeps one result for each rule that stops any path.
struct Obstacles<'s, 'a> {
    senders: &'s Senders<'a>,
    open_paths: OpenPaths<'s, 'a>,
    /// The verdict, the resource and the rule of each obstacle that has a result.
    seen: BTreeSet<(Verdict, String, String)>,
    results: Vec<CheckResult>,
}

impl<'s, 'a> Obstacles<'s, 'a> {
    fn new(senders: &'s Senders<'a>) -> Self {
        Self {
            senders,
            open_paths: OpenPaths::new(&senders.tracer),
            seen: BTreeSet::new(),
            results: Vec::new(),
        }
    }

    fn trace(&mut self, from: &Host<'a>, to: &Destination<'a>, port: Port, who: &str, what: &str) {
        let path = self.senders.tracer.trace(from, to, port);
        self.note(&path, from, Fail, who, what);
    }

    fn unless_open(&mut self, from: &'s Host<'a>, to: &'s Host<'a>, port: Port) -> Option<Path> {
        let from = self.open_paths.end(from);
        let to = self.open_paths.end(to);
        self.open_paths.unless_open(from, to, port)
    }

    fn reach_api(&mut self, sender: &'s Sender<'a>, api: &'s Host<'a>) {
        if let Some(path) = self.unless_open(&sender.host, api, HTTPS) {
            let who = format!("{} here", sender.what);
            let what = format!("the API in {}", api.subnet.subnet_id);
            self.note(&path, &sender.host, Fail, &who, &what);
        }
    }

    fn reach_kubelets(&mut self, api: &'s Host<'a>, nodes: &'s Sender<'a>) {
        if let Some(path) = self.unless_open(api, &nodes.host, KUBELET) {
            let what = format!("the kubelets in {}", nodes.subnet());
            self.note(&path, api, Fail, "the control plane here", &what);
        }
    }

    fn reach_each_other(&mut self, peers: impl Iterator<Item = &'s Sender<'a>>) {
        let peers: Vec<_> = peers
            .map(|peer| (peer, self.open_paths.end(&peer.host)))
            .collect();
        for &(receiver, to) in &peers {
            for &(sender, from) in &peers {
                for port in AMONG_NODES {
                    if let Some(path) = self.open_paths.unless_open(from, to, port) {
                        let who = format!("{} here", sender.what);
                        let what = format!("{} in {}", receiver.what, receiver.subnet());
                        self.note(&path, &sender.host, Fail, &who, &what);
                    }
                }
            }
        }
    }

    fn note(&mut self, path: &Path, from: &Host<'a>, severity: CheckStatus, who: &str, what: &str) {
        let Some(hop) = path.obstacle() else {
            return;
        };
        if self
            .seen
            .insert((path.verdict, hop.resource.clone(), hop.rule.clone()))
        {
            self.results.extend(self.senders.judge(
                path,
                &from.subnet.subnet_id,
                severity,
                who,
                what,
            ));
        }
    }
}

pub fn api_access(case: &Case<'_>) -> Outcome {
    let senders = case.senders.as_ref()?;
    let cluster = &case.spec.cluster;
    let mut obstacles = Obstacles::new(senders);
    for sender in senders.needed() {
        if cluster.control_plane.has_private_access != Some(true) {
            public_endpoint(case, sender, &mut obstacles)?;
        }
        for api in &senders.control_plane {
            if cluster.control_plane.has_private_access == Some(true) {
                obstacles.reach_api(sender, api);
            }
            obstacles.reach_kubelets(api, sender);
        }
    }
    for api in &senders.control_plane {
        // The Service `kubernetes` leads pods to these interfaces, whichever endpoint is on.
        for pods in &senders.pods {
            obstacles.reach_api(pods, api);
        }
        let nodes = cluster.remote_nodes.iter().map(|range| (range, KUBELET));
        let webhooks = cluster.remote_pods.iter().map(|range| (range, HTTPS));
        for (range, port) in nodes.chain(webhooks) {
            let what = format!("the remote network {range}");
            obstacles.trace(
                api,
                &Destination::Outside(*range),
                port,
                "the control plane here",
                &what,
            );
        }
    }
    Ok(obstacles.results)
}

/// Without private access, nodes reach the API by the internet.
fn public_endpoint<'a>(
    case: &Case<'a>,
    sender: &Sender<'a>,
    obstacles: &mut Obstacles<'_, 'a>,
) -> Result<(), String> {
    let control_plane = &case.spec.cluster.control_plane;
    // Where the input does not say, private access may be on.
    let severity = if control_plane.has_private_access.is_some() {
        Fail
    } else {
        Unknown
    };
    if case.account.default_route(sender.host.subnet)?.is_none() && !sender.host.has_public_address
    {
        let message = "nodes without a way out need the API's private endpoint";
        obstacles.results.push(result(
            severity,
            case.vpc,
            message,
            private_access_fix(case),
        ));
        return Ok(());
    }
    let path = obstacles
        .senders
        .tracer
        .trace(&sender.host, &Destination::Internet, HTTPS);
    obstacles.note(
        &path,
        &sender.host,
        severity,
        "nodes here",
        "the API's public endpoint",
    );
    let ranges = &control_plane.public_ranges;
    if !ranges.is_empty() && !ranges.iter().any(|it| it.contains(&INTERNET)) {
        obstacles
            .results
            .extend(unlisted_address(case, sender, &path));
    }
    Ok(())
}

/// Checks that the ranges that may reach the API's public endpoint include the nodes' public address.
fn unlisted_address(case: &Case<'_>, sender: &Sender<'_>, path: &Path) -> Option<CheckResult> {
    let ranges = &case.spec.cluster.control_plane.public_ranges;
    let gateway = path
        .nat_gateway
        .as_ref()
        .and_then(|id| case.account.nat_gateway(id));
    let addresses: Vec<_> = gateway
        .iter()
        .flat_map(|it| &it.nat_gateway_addresses)
        .filter_map(|it| it.public_ip)
        .collect();
    let unlisted = addresses
        .iter()
        .find(|address| !ranges.iter().any(|it| it.contains(*address)));
    let (status, whose) = match unlisted {
        Some(address) => (Fail, format!("{address}, the nodes' address")),
        None if !addresses.is_empty() => return None,
        None if sender.host.has_public_address => {
            (Fail, "public nodes' addresses, which change".to_owned())
        }
        None => (
            Warn,
            "the nodes' public address, as far as is known".to_owned(),
        ),
    };
    let message = format!("private API access is off, and publicAccessCIDRs does not list {whose}");
    Some(result(status, case.vpc, message, private_access_fix(case)))
}

fn private_access_fix(case: &Case<'_>) -> &'static str {
    match case.spec.cluster.control_plane.has_private_access {
        Some(_) => {
            "turn on private access: vpc.clusterEndpoints.privateAccess, or --private-access"
        }
        None => "if the cluster has private access, say so with --private-access",
    }
}

pub fn node_traffic(case: &Case<'_>) -> Outcome {
    let senders = case.senders.as_ref()?;
    let mut obstacles = Obstacles::new(senders);
    obstacles.results.extend(unknown_groups(case));
    obstacles.reach_each_other(senders.needed().chain(&senders.pods));
    Ok(obstacles.results)
}

/// The security groups that the input names and the VPC does not have.
fn unknown_groups(case: &Case<'_>) -> Vec<CheckResult> {
    let Ok(listed) = &case.account.groups else {
        return Vec::new();
    };
    let cluster = &case.spec.cluster;
    let of_nodes = cluster
        .groups
        .iter()
        .chain([&cluster.sample])
        .flat_map(|it| &it.security_groups);
    let named = of_nodes
        .chain(&cluster.shared_group)
        .chain(&cluster.control_plane.security_groups);
    let unknown = named.filter(|id| listed.iter().all(|it| it.group_id != **id));
    unknown
        .map(|id| {
            result(
                Fail,
                id,
                "the VPC has no such security group",
                "name one of the VPC's groups",
            )
        })
        .collect()
}
