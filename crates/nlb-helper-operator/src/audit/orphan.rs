//! Decides whether a load balancer has lost the Service or Gateway that it was built for.

use crate::model::key::ServiceKey;
use crate::model::load_balancer::Nlb;
use crate::model::ownership;
use crate::model::service::Service;

/// Returns the Service or Gateway that the tags name, if they name exactly one that could exist.
pub fn built_for(nlb: &Nlb) -> Option<ServiceKey> {
    let named = ownership::services_in(&nlb.tags);
    let first = named.first()?;
    let key = ServiceKey::new(first.kind, first.path.parse().ok()?);
    named.iter().all(|other| other.is(&key)).then_some(key)
}

/// Whether a Service that exists has no more use for this load balancer. One without a hostname may
/// be about to get this one, and one that is being deleted has yet to have it deleted.
pub fn has_moved_on(service: &Service, nlb: &Nlb) -> bool {
    if service.is_terminating {
        return false;
    }
    match &service.hostname {
        // A hostname outside AWS's domains may be an alias of this very load balancer.
        Some(hostname) => {
            hostname.contains(".amazonaws.com") && *hostname != nlb.load_balancer.hostname
        }
        None => !service.is_load_balancer && !may_have_nlb_with_any_type(service),
    }
}

/// Some releases of the Load Balancer Controller build a load balancer for these annotations
/// whatever the Service's type. Its status then need not show the hostname.
fn may_have_nlb_with_any_type(service: &Service) -> bool {
    matches!(
        service.owner_annotation("type"),
        Some("external" | "nlb-ip")
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::load_balancer::LoadBalancer;
    use crate::model::service::tests::service;

    const HOSTNAME: &str = "a-1.elb.eu-west-1.amazonaws.com";

    fn nlb(tags: &[(&str, &str)]) -> Nlb {
        let tags = tags
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()));
        Nlb {
            load_balancer: LoadBalancer {
                arn: "balancer".into(),
                name: "a".into(),
                hostname: HOSTNAME.into(),
                vpc: "vpc".into(),
                is_internal: false,
                has_security_groups: false,
            },
            tags: tags.collect(),
            target_groups: Vec::new(),
        }
    }

    #[test]
    fn the_tags_must_name_one_possible_service() {
        let stack = "service.k8s.aws/stack";
        assert_eq!(
            built_for(&nlb(&[(stack, "shop/web")])),
            Some(service(&[]).key)
        );
        let other = ("kubernetes.io/service-name", "shop/api");
        for tags in [
            &[][..],
            &[(stack, "web")],
            &[(stack, "../x")],
            &[(stack, "shop/web"), other],
        ] {
            assert_eq!(built_for(&nlb(tags)), None, "{tags:?}");
        }
    }

    #[test]
    fn a_service_moves_on_with_another_type_or_another_load_balancer() {
        for (hostname, is_load_balancer, has_moved) in [
            (Some(HOSTNAME), true, false),
            (Some("web.example"), true, false),
            (None, true, false),
            (Some("b-2.elb.eu-west-1.amazonaws.com"), true, true),
            (None, false, true),
        ] {
            let service = Service {
                hostname: hostname.map(str::to_owned),
                is_load_balancer,
                ..service(&[])
            };
            assert_eq!(has_moved_on(&service, &nlb(&[])), has_moved, "{hostname:?}");
        }
    }

    #[test]
    fn a_node_port_service_may_ask_the_controller_for_a_load_balancer() {
        for (asked, has_moved) in [("external", false), ("nlb-ip", false), ("nlb", true)] {
            let service = Service {
                hostname: None,
                is_load_balancer: false,
                ..service(&[("~type", asked)])
            };
            assert_eq!(has_moved_on(&service, &nlb(&[])), has_moved, "{asked}");
        }
    }
}
