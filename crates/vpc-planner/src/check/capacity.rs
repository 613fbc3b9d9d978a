//! Whether every group's nodes fit, with all groups at their full size.

use super::CheckStatus::*;
use super::{Case, CheckResult, Outcome, READ_MORE, result};
use crate::capacity::{CostError, Fit, GroupFit, NodeCost};
use crate::model::cidr;
use crate::model::cluster::Instances;

pub fn capacity(case: &Case<'_>) -> Outcome {
    let groups = &case.capacity.groups;
    let results: Vec<_> = groups
        .iter()
        .filter_map(|group| of_group(case, group))
        .collect();
    let wanted: u64 = groups.iter().map(|it| u64::from(it.wanted)).sum();
    if !results.is_empty() || wanted == 0 {
        return Ok(results);
    }
    if let Err(why) = &case.account.reservations {
        return Err(format!(
            "{wanted} nodes fit unless addresses are reserved, but {why}"
        ));
    }
    let message = match &groups[..] {
        [GroupFit { cost: Ok(cost), .. }] => format!("{wanted} {} nodes fit", cost.instance_type),
        _ => format!(
            "the {wanted} nodes of all groups fit, with {} addresses",
            total_need(case)
        ),
    };
    Ok(vec![result(Pass, case.vpc, message, "")])
}

fn of_group(case: &Case<'_>, group: &GroupFit<'_>) -> Option<CheckResult> {
    // Whatever cannot be read, each node takes an address, and no more fit than the VPC has.
    let each = group.cost.as_ref().map_or(1, NodeCost::addresses);
    let least_need = u64::from(group.wanted) * u64::from(each);
    let vpc = case.account.vpc(case.vpc);
    let size = vpc.map_or(u64::MAX, |it| it.blocks().into_iter().map(cidr::size).sum());
    let mut found = match (&group.cost, &group.fit) {
        (Err(CostError::Impossible { message, fix }), _) => result(Fail, case.vpc, message, fix),
        (Err(_), _) | (_, Err(_)) if least_need > size => {
            let message = format!(
                "{} nodes take at least {least_need} addresses, and the whole VPC has {size}",
                group.wanted
            );
            result(
                Fail,
                case.vpc,
                message,
                "plan for fewer nodes, or add CIDR blocks and subnets",
            )
        }
        (Err(CostError::UnknownType(why)), _) if group.group.pool.is_some() => {
            let fix = "check the pool's requirements, or judge it by similar types that are known";
            result(Unknown, case.vpc, why, fix)
        }
        (Err(CostError::UnknownType(why)), _) => result(
            Unknown,
            case.vpc,
            why,
            "name a known one with --instance-type, or save describe-instance-types for it",
        ),
        (_, Err(why)) => return Some(result(Unknown, case.vpc, why, READ_MORE)),
        (Ok(_), Ok(fit)) if fit.nodes >= group.wanted.max(1) => return None,
        (Ok(cost), Ok(_)) if group.wanted == 0 => none_fits(case, group, cost),
        (Ok(cost), Ok(fit)) => too_few_fit(case, group.wanted, cost, fit),
    };
    if found.status == Fail && group.group.pool.is_some() && group.cost.is_ok() {
        found.fix = "this is the pool's worst case: lower its limits or its maxPods, narrow its types, or select more subnets".to_owned();
    }
    if case.capacity.groups.len() > 1 || group.group.pool.is_some() {
        found.message = format!("{}: {}", group.group.name, found.message);
    }
    Some(found)
}

/// For a group whose size the workload decides.
fn none_fits(case: &Case<'_>, group: &GroupFit<'_>, cost: &NodeCost) -> CheckResult {
    // A smaller node than the default might fit, unless it needs a prefix too.
    let is_certain = group.group.instances != Instances::Default || cost.prefixes() > 0;
    // A pool is counted with its worst type, and may start others.
    let is_certain = is_certain && group.group.pool.is_none();
    let message = format!(
        "not one {} node fits: each takes {}",
        cost.instance_type,
        takes(cost)
    );
    result(
        if is_certain { Fail } else { Warn },
        case.vpc,
        message,
        fix(case, cost),
    )
}

fn too_few_fit(case: &Case<'_>, wanted: u32, cost: &NodeCost, fit: &Fit<'_>) -> CheckResult {
    let need = u64::from(wanted) * u64::from(cost.addresses());
    let mut message = format!(
        "only {} of {wanted} {} nodes fit: each takes {}, {need} addresses in all",
        fit.nodes,
        cost.instance_type,
        takes(cost)
    );
    if total_need(case) > need {
        message += &format!(", and all groups need {}", total_need(case));
    }
    let full: Vec<_> = fit
        .zones
        .iter()
        .filter(|it| it.is_full)
        .map(|it| it.zone)
        .collect();
    if !full.is_empty() && full.len() < fit.zones.len() {
        message += &format!(
            "; the group spreads evenly, and {} fills first",
            full.join(" and ")
        );
    }
    result(Fail, case.vpc, message, fix(case, cost))
}

fn takes(cost: &NodeCost) -> String {
    if cost.prefixes() == 0 || cost.falls_back_to_addresses {
        return format!("{} addresses", cost.addresses());
    }
    format!("{} whole free /28s", cost.prefixes())
}

fn total_need(case: &Case<'_>) -> u64 {
    case.capacity.groups.iter().map(GroupFit::need).sum()
}

fn fix(case: &Case<'_>, cost: &NodeCost) -> String {
    if let Some(range) = case.spec.topology.pod_cidr {
        return format!(
            "the nodes' subnets or the pods' {range} are too small: use a larger --vpc-cidr or --pod-cidr, or WARM_IP_TARGET"
        );
    }
    // The largest range is a /16, and the nodes' subnets get at most three quarters of it.
    let is_beyond_any_vpc = total_need(case) > cidr::size(cidr::net(10, 0, 16)) * 3 / 4;
    let fix = match case.is_new_vpc() {
        true if is_beyond_any_vpc => {
            "no single range holds that: use fewer pods, WARM_IP_TARGET, secondary CIDR blocks, or --ipv6-family"
        }
        true => "use a larger --vpc-cidr, or WARM_IP_TARGET",
        false if cost.prefixes() > 0 => {
            "add subnets, and keep them whole with a prefix reservation"
        }
        false => "add subnets, in a secondary CIDR block if need be, or set WARM_IP_TARGET",
    };
    if case.spec.cluster.name.is_none() && case.spec.name.is_none() && !case.is_new_vpc() {
        return format!(
            "{fix}; if some of these nodes run already, name their cluster with --cluster"
        );
    }
    fix.to_owned()
}
