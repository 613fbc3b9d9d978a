//! The nodes' paths through the internet to the AWS services that they need in order to join.

use super::CheckStatus::*;
use super::senders::{Sender, Senders};
use super::{Case, CheckResult, CheckStatus, Outcome, result};
use crate::model::account::TargetKind;
use crate::trace::{Destination, HTTPS, Path, Verdict};

pub fn egress(case: &Case<'_>) -> Outcome {
    let senders = case.senders.as_ref()?;
    let mut results = Vec::new();
    for sender in &senders.nodes {
        let who = format!("{} here", sender.what);
        let severity = severity(case, sender)?;
        let mut fault = None;
        if let Some((service, path)) = worst_public_path(case, senders, sender) {
            fault = senders.judge(&path, sender.subnet(), severity, &who, service);
        }
        if case.account.default_route(sender.host.subnet)?.is_some() {
            let path = senders
                .tracer
                .trace(&sender.host, &Destination::Internet, HTTPS);
            // With endpoints for all that they need, the nodes join anyway, so a closed internet only warns.
            let closed = senders.judge(&path, sender.subnet(), Warn, &who, "the internet");
            fault = fault.into_iter().chain(closed).min_by_key(|it| it.status);
            results.extend(distant_nat(case, sender, &path));
        } else if case.spec.is_fully_private
            && let Some(fault) = &mut fault
            && matches!(fault.status, Fail | Warn)
        {
            fault.fix = "add the endpoints that the check endpoints names".to_owned();
        }
        results.extend(fault);
    }
    Ok(results)
}

/// Among the needed services that no interface endpoint captures, returns the one with the worst path.
fn worst_public_path<'a>(
    case: &Case<'a>,
    senders: &Senders<'a>,
    sender: &Sender<'a>,
) -> Option<(&'a str, Path)> {
    let mut paths = Vec::new();
    for service in case.spec.services() {
        let path = senders
            .tracer
            .trace(&sender.host, &Destination::Service(service), HTTPS);
        if path.endpoint.is_none() {
            paths.push((service, path));
        }
    }
    paths.into_iter().min_by_key(|(_, path)| path.verdict)
}

/// Returns how bad it is if this sender cannot reach a service.
///
/// It may use endpoints in another VPC, behind a transit gateway. Those are found through hosted zones, which are not read.
pub fn severity(case: &Case<'_>, sender: &Sender<'_>) -> Result<CheckStatus, String> {
    let subnet = sender.host.subnet;
    let has_hub = case.account.table_of(subnet)?.leads_to(TargetKind::Transit);
    let may_use_hub = case.spec.extras.skips_endpoints
        && has_hub
        && case.account.default_route(subnet)?.is_none();
    Ok(if may_use_hub {
        Unknown
    } else {
        sender.severity()
    })
}

/// Warns if the path leads through a NAT gateway in another zone.
fn distant_nat(case: &Case<'_>, sender: &Sender<'_>, path: &Path) -> Option<CheckResult> {
    if path.verdict == Verdict::Blocked {
        return None;
    }
    let id = path.nat_gateway.as_ref()?;
    let home = case
        .account
        .subnet(case.account.nat_gateway(id)?.subnet_id.as_ref()?)?;
    let zone = &home.availability_zone;
    let message = format!(
        "its NAT gateway {id} is in {zone}, so it pays for traffic between zones and fails with that one"
    );
    let fix = "use a gateway in each zone: --vpc-nat-mode HighlyAvailable";
    (*zone != sender.host.subnet.availability_zone)
        .then(|| result(Warn, sender.subnet(), message, fix))
}

pub fn public_ips(case: &Case<'_>) -> Outcome {
    let senders = case.senders.as_ref()?;
    let mut results = Vec::new();
    for sender in senders.nodes.iter().filter(|it| it.host.has_public_address) {
        let id = sender.subnet();
        match sender.host.subnet.map_public_ip_on_launch {
            Some(true) => {}
            Some(false) => {
                let message = "nodes in this public subnet get no public IP, and so cannot join";
                let command = case.account.command(&[
                    "modify-subnet-attribute",
                    "--subnet-id",
                    id,
                    "--map-public-ip-on-launch",
                ]);
                let fix = format!("use private nodes (--node-private-networking), or: {command}");
                results.push(result(sender.severity(), id, message, fix));
            }
            None => {
                let message = "MapPublicIpOnLaunch is unknown";
                results.push(result(Unknown, id, message, "save the subnets whole"));
            }
        }
    }
    Ok(results)
}
