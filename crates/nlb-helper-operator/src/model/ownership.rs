//! Whether a load balancer, and each of its parts, is this Service's own.

use std::collections::BTreeSet;

use operator_kit::text::quoted;

use super::key::{ServiceKey, ServiceKind};
use super::load_balancer::{Listener, Nlb, Tags, TargetGroup};
use super::owner::{Owner, SERVICE_TAGS};
use super::service::Service;
use crate::reasons::{Finding, Reason};

/// These tags have a cluster's name as their value.
const CLUSTER_TAGS: [&str; 2] = ["elbv2.k8s.aws/cluster", "eks:eks-cluster-name"];
/// A tag that begins with this has a cluster's name as the rest of its key.
const CLUSTER_TAG_PREFIX: &str = "kubernetes.io/cluster/";
/// On a target group, these tags hold `<namespace>/<name>:<port>` of the Service that gets its
/// traffic. Behind a weighted listener, that need not be the Service that the load
/// balancer was built for.
const BACKEND_TAGS: [&str; 2] = [
    "service.k8s.aws/resource",
    "service.eks.amazonaws.com/resource",
];

/// On a Gateway's target group, these tags end in `-<namespace>-<name>:<port>` of the route's backend.
const ROUTE_TAGS: [&str; 2] = [
    "gateway.k8s.aws.nlb/resource",
    "gateway.eks.amazonaws.com.nlb/resource",
];

pub fn is_ownership_tag(key: &str) -> bool {
    SERVICE_TAGS.iter().any(|(tag, ..)| *tag == key)
        || CLUSTER_TAGS.contains(&key)
        || BACKEND_TAGS.contains(&key)
        || ROUTE_TAGS.contains(&key)
        || key.starts_with(CLUSTER_TAG_PREFIX)
}

/// A Service or Gateway as a tag names it. Anyone may have written the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaggedFor<'a> {
    pub kind: ServiceKind,
    pub path: &'a str,
}

impl TaggedFor<'_> {
    pub fn is(&self, key: &ServiceKey) -> bool {
        self.kind == key.kind && self.path == key.path()
    }
}

/// Whether these tags name any Service or Gateway.
pub fn names_a_service(tags: &Tags) -> bool {
    !services_in(tags).is_empty()
}

/// Returns the Services and Gateways that the tags name.
pub fn services_in(tags: &Tags) -> Vec<TaggedFor<'_>> {
    let mut services = Vec::new();
    for (tag, _, kind) in SERVICE_TAGS {
        if let Some(path) = tags.get(tag) {
            services.push(TaggedFor { kind, path });
        }
    }
    for tag in BACKEND_TAGS {
        if let Some(backend) = tags.get(tag)
            && let Some((path, _port)) = backend.split_once(':')
        {
            let kind = ServiceKind::Service;
            services.push(TaggedFor { kind, path });
        }
    }
    services
}

/// Whether a Gateway's target group may send its traffic to this Service. Names hold dashes, so the
/// tag can match more than one.
pub fn may_route_to(group: &TargetGroup, namespace: &str, name: &str) -> bool {
    let backend = format!("-{namespace}-{name}:");
    let mut routes = ROUTE_TAGS.iter().filter_map(|tag| group.tags.get(*tag));
    routes.any(|route| route.contains(&backend))
}

pub fn clusters_in(tags: &Tags) -> BTreeSet<&str> {
    let mut clusters = BTreeSet::new();
    for (key, value) in tags {
        if CLUSTER_TAGS.contains(&key.as_str()) {
            clusters.insert(value.as_str());
        } else if let Some(cluster) = key.strip_prefix(CLUSTER_TAG_PREFIX) {
            clusters.insert(cluster);
        }
    }
    clusters
}

/// Refuses a load balancer whose tags name another Service, Gateway or cluster. One without tags
/// passes for a Service, whose status only a controller writes.
pub fn check_tags(nlb: &Nlb, service: &Service, cluster: Option<&str>) -> Result<(), Finding> {
    let key = &service.key;
    let refuse = |whose: String| {
        let name = &nlb.load_balancer.name;
        Err(Finding::new(
            Reason::ForeignLoadBalancer,
            format!("load balancer {name} is tagged for {whose} and is left alone"),
            format!("check the hostname in the {}'s status", key.kind),
        ))
    };
    if service.key.is_gateway() {
        check_gateway(nlb, service, cluster)?;
    }
    let named = services_in(&nlb.tags);
    if let Some(other) = named.iter().find(|named| !named.is(key)) {
        return refuse(format!("{} {}", other.kind, quoted(other.path)));
    }
    let clusters = clusters_in(&nlb.tags);
    if let Some(ours) = cluster
        && let Some(other) = clusters.first()
        && !clusters.contains(ours)
    {
        return refuse(format!("cluster {}, not {ours:?},", quoted(other)));
    }
    Ok(())
}

/// A Gateway's author can often choose the address in its status, so only the tags prove anything.
fn check_gateway(nlb: &Nlb, gateway: &Service, cluster: Option<&str>) -> Result<(), Finding> {
    let refuse = |why: &str, fix: &str| {
        let cause = format!(
            "load balancer {} is left alone: {why}",
            nlb.load_balancer.name
        );
        Err(Finding::new(Reason::ForeignLoadBalancer, cause, fix))
    };
    let Some(named) = services_in(&nlb.tags).first().copied() else {
        return refuse(
            "its tags do not name this Gateway",
            "set its attributes where it is managed",
        );
    };
    if named.kind == ServiceKind::Service {
        return refuse(
            &format!(
                "it belongs to Service {}, which is not known to be made for this Gateway alone",
                quoted(named.path)
            ),
            "annotate that Service, or check that its namespace is watched",
        );
    }
    let chooses_address = gateway
        .gateway_spec
        .as_ref()
        .is_some_and(|spec| spec.chooses_address);
    if chooses_address && cluster.is_none() {
        return refuse(
            "the Gateway chooses its own address, which may be that of another cluster's Gateway",
            "remove spec.addresses, or set --cluster-name",
        );
    }
    Ok(())
}

/// Tells which target groups and listeners are the Service's own, on a load balancer that has
/// passed [`check_tags`].
pub struct Ownership<'a> {
    pub service: &'a Service,
    pub nlb: &'a Nlb,
    /// These are needed only if the load balancer's tags name no Service.
    pub listeners: &'a [Listener],
    /// This cluster's name, if `--cluster-name` gives it.
    pub cluster: Option<&'a str>,
}

impl Ownership<'_> {
    pub fn is_own_group(&self, group: &TargetGroup) -> bool {
        if names_a_service(&group.tags) {
            let key = &self.service.key;
            return services_in(&group.tags).iter().all(|named| named.is(key))
                && !self.is_of_another_cluster(group);
        }
        if names_a_service(&self.nlb.tags) {
            // Owners tag their groups, but a group of the cloud provider's may predate that
            // practice, or be so new that its tags are yet to come.
            let owner = Owner::of(self.service, &self.nlb.tags);
            return owner == Owner::CloudProvider
                && group.name.starts_with("k8s-")
                && self.leads_to_node_port(group);
        }
        // Someone built this load balancer by hand, and it may serve other applications too.
        let serves_our_port = |listener: &Listener| {
            self.service.has_port(listener.port)
                && listener.target_groups == [group.arn.clone()].into()
        };
        self.leads_to_node_port(group) || self.listeners.iter().any(serves_our_port)
    }

    pub fn is_own_listener(&self, listener: &Listener) -> bool {
        let forwards_to_own = |group: &TargetGroup| {
            listener.target_groups.contains(&group.arn) && self.is_own_group(group)
        };
        self.service.has_port(listener.port) || self.nlb.target_groups.iter().any(forwards_to_own)
    }

    fn leads_to_node_port(&self, group: &TargetGroup) -> bool {
        let mut node_ports = self.service.ports.iter().filter_map(|port| port.node_port);
        !group.targets_ips && node_ports.any(|port| Some(port) == group.target_port)
    }

    fn is_of_another_cluster(&self, group: &TargetGroup) -> bool {
        let mut ours = clusters_in(&self.nlb.tags);
        ours.extend(self.cluster);
        let theirs = clusters_in(&group.tags);
        !ours.is_empty() && !theirs.is_empty() && ours.is_disjoint(&theirs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::load_balancer::{LoadBalancer, Protocol};
    use crate::model::service::tests::{gateway, service};

    const CCM: (&str, &str) = ("kubernetes.io/service-name", "shop/web");
    const LBC: (&str, &str) = ("service.k8s.aws/stack", "shop/web");
    const BLUE: (&str, &str) = ("elbv2.k8s.aws/cluster", "blue");

    fn tags(pairs: &[(&str, &str)]) -> Tags {
        pairs
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect()
    }

    fn group(name: &str, target_port: u16, pairs: &[(&str, &str)]) -> TargetGroup {
        TargetGroup {
            arn: "group".into(),
            name: name.into(),
            protocol: Protocol::Tcp,
            target_port: Some(target_port),
            targets_ips: false,
            http_check_port: None,
            tags: tags(pairs),
        }
    }

    fn nlb(pairs: &[(&str, &str)]) -> Nlb {
        Nlb {
            load_balancer: LoadBalancer {
                arn: "balancer".into(),
                name: "balancer".into(),
                hostname: "web.example".into(),
                vpc: "vpc".into(),
                is_internal: false,
                has_security_groups: false,
            },
            tags: tags(pairs),
            target_groups: Vec::new(),
        }
    }

    #[test]
    fn a_gateway_gets_only_a_load_balancer_that_is_tagged_for_it() {
        let own = ("gateway.k8s.aws.nlb/stack", "shop/web");
        let other = ("gateway.k8s.aws.nlb/stack", "bank/web");
        let mut gateway = gateway(&[]);
        assert_eq!(check_tags(&nlb(&[own, BLUE]), &gateway, None), Ok(()));
        for pairs in [&[][..], &[CCM], &[LBC], &[other], &[own, CCM]] {
            assert!(
                check_tags(&nlb(pairs), &gateway, None).is_err(),
                "{pairs:?}"
            );
        }
        assert!(check_tags(&nlb(&[own]), &service(&[]), None).is_err());

        gateway.gateway_spec.as_mut().unwrap().chooses_address = true;
        let in_blue = nlb(&[own, BLUE]);
        assert!(check_tags(&in_blue, &gateway, None).is_err());
        assert!(check_tags(&in_blue, &gateway, Some("green")).is_err());
        assert_eq!(check_tags(&in_blue, &gateway, Some("blue")), Ok(()));
    }

    /// Judges a group behind one listener, on a load balancer that has these tags.
    fn is_own(balancer_tags: &[(&str, &str)], listener_port: u16, group: &TargetGroup) -> bool {
        let listener = Listener {
            arn: "listener".into(),
            protocol: Protocol::Tcp,
            port: listener_port,
            target_groups: [group.arn.clone()].into(),
        };
        let ownership = Ownership {
            service: &service(&[]),
            nlb: &nlb(balancer_tags),
            listeners: &[listener],
            cluster: None,
        };
        ownership.is_own_group(group)
    }

    #[test]
    fn a_tagged_group_must_name_this_service_and_this_cluster() {
        let to_web = ("service.k8s.aws/resource", "shop/web:80");
        let to_canary = ("service.k8s.aws/resource", "shop/canary:80");
        let green = ("elbv2.k8s.aws/cluster", "green");
        let is_own_with = |pairs: &[_]| is_own(&[LBC, BLUE], 80, &group("k8s-a", 1, pairs));
        assert!(is_own_with(&[LBC, BLUE, to_web]));
        assert!(!is_own_with(&[LBC, BLUE, to_canary]));
        assert!(!is_own_with(&[LBC, green]));
        assert!(is_own(&[CCM], 80, &group("terraform", 1, &[CCM])));
    }

    #[test]
    fn only_the_cloud_provider_has_untagged_groups_which_bear_its_name_and_a_node_port() {
        assert!(is_own(&[CCM], 80, &group("k8s-a", 30080, &[])));
        assert!(!is_own(&[CCM], 80, &group("k8s-a", 31000, &[])));
        assert!(!is_own(&[CCM], 80, &group("terraform", 30080, &[])));
        assert!(!is_own(&[LBC, BLUE], 80, &group("k8s-a", 30080, &[])));
    }

    #[test]
    fn without_any_tags_the_listeners_port_or_a_node_port_decides() {
        assert!(is_own(&[], 80, &group("terraform", 1, &[])));
        assert!(is_own(&[], 5432, &group("terraform", 30080, &[])));
        assert!(!is_own(&[], 5432, &group("terraform", 5432, &[])));
    }
}
