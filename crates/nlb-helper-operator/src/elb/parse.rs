//! Converts the SDK's types into this crate's. An entry that lacks what identifies it yields `None`.

use aws_sdk_elasticloadbalancingv2::types;
use operator_kit::text::one_line;

use crate::model::load_balancer::{Listener, LoadBalancer, Protocol, Tags, TargetGroup};
use crate::model::ownership;

pub fn ownership_tags<'a>(tags: impl Iterator<Item = (&'a str, &'a str)>) -> Tags {
    tags.filter(|(key, _)| ownership::is_ownership_tag(key))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

/// Returns `None` also for a load balancer that is no Network Load Balancer.
pub fn load_balancer(listed: types::LoadBalancer) -> Option<LoadBalancer> {
    if listed.r#type? != types::LoadBalancerTypeEnum::Network {
        return None;
    }
    Some(LoadBalancer {
        arn: listed.load_balancer_arn?,
        name: one_line(&listed.load_balancer_name?),
        hostname: listed.dns_name?.to_ascii_lowercase(),
        vpc: listed.vpc_id.unwrap_or_default(),
        is_internal: listed.scheme == Some(types::LoadBalancerSchemeEnum::Internal),
        has_security_groups: listed
            .security_groups
            .is_some_and(|groups| !groups.is_empty()),
    })
}

pub fn target_group(listed: &types::TargetGroup) -> Option<TargetGroup> {
    let has_http_check = matches!(
        listed.health_check_protocol,
        Some(types::ProtocolEnum::Http | types::ProtocolEnum::Https)
    );
    let http_check_port = match listed.health_check_port() {
        Some(port) if has_http_check => port.parse().ok(),
        _ => None,
    };
    Some(TargetGroup {
        arn: listed.target_group_arn.clone()?,
        name: one_line(listed.target_group_name()?),
        protocol: Protocol::parse(listed.protocol()?.as_str()),
        target_port: listed.port.and_then(|port| port.try_into().ok()),
        targets_ips: listed.target_type == Some(types::TargetTypeEnum::Ip),
        http_check_port,
        tags: Tags::new(),
    })
}

pub fn listener(listed: &types::Listener) -> Option<Listener> {
    // An action names either one target group, or several with weights.
    let mut target_groups = Vec::new();
    for action in listed.default_actions() {
        target_groups.push(action.target_group_arn());
        if let Some(forward) = action.forward_config() {
            let weighted = forward.target_groups().iter();
            target_groups.extend(weighted.map(|group| group.target_group_arn()));
        }
    }
    Some(Listener {
        arn: listed.listener_arn.clone()?,
        protocol: Protocol::parse(listed.protocol()?.as_str()),
        port: listed.port?.try_into().ok()?,
        target_groups: target_groups
            .into_iter()
            .flatten()
            .map(str::to_owned)
            .collect(),
    })
}
