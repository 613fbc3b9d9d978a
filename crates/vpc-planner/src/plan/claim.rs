//! Two clusters in one account may each have a ClusterVpc of one name. The network is the first one's.

use crate::account::{Account, Tag, Tags};
use crate::change::{Change, Handle, New, Step};
use crate::spec::Spec;
use crate::tags::CONTROLLER;

#[derive(Debug, thiserror::Error)]
#[error(
    "the network of this name is kept by the cluster {controller:?}; choose another name, or to take it over: \
     aws ec2 delete-tags --resources {resource} --tags Key={CONTROLLER}"
)]
pub struct Foreign {
    controller: String,
    resource: String,
}

/// The network's parts that can bear the claim, the most lasting first.
fn parts<'a>(spec: &'a Spec, account: &'a Account) -> impl Iterator<Item = (Handle, &'a Tags)> {
    let vpcs = account.vpcs.iter().map(|it| (&it.vpc_id, &it.tags));
    let subnets = account.subnets.iter().map(|it| (&it.subnet_id, &it.tags));
    let groups = account.groups.iter().flatten().map(|it| (&it.group_id, &it.tags));
    vpcs.chain(subnets).chain(groups).filter_map(|(id, tags)| {
        Some((Handle { part: tags.part_of(spec.name.as_ref()?)?.to_owned(), id: Some(id.clone()) }, tags))
    })
}

pub fn check(spec: &Spec, account: &Account) -> Result<(), Foreign> {
    let Some(ours) = &spec.extras.controller else { return Ok(()) };
    let foreign = |(part, tags): (Handle, &Tags)| {
        let controller = tags.get(CONTROLLER).filter(|it| it != ours)?;
        Some(Foreign { controller: controller.to_owned(), resource: part.id? })
    };
    parts(spec, account).find_map(foreign).map_or(Ok(()), Err)
}

/// Makes a plan claim a network that nobody has: before anything else, or with the first part that it creates.
pub(super) fn stake(spec: &Spec, account: &Account, changes: &mut Vec<Change>) {
    let is_claimed = parts(spec, account).any(|(_, tags)| tags.get(CONTROLLER).is_some());
    let Some(ours) = spec.extras.controller.clone().filter(|_| !is_claimed) else { return };
    let claim = Tag { key: CONTROLLER.to_owned(), value: ours };
    if let Some((subject, _)) = parts(spec, account).next() {
        return changes.insert(0, Change { subject, step: Step::Tag(Tags(vec![claim])) });
    }
    for change in changes {
        if let Step::Create(New::Vpc(_) | New::Subnet { .. } | New::Group { .. }, tags) = &mut change.step {
            return tags.0.push(claim);
        }
    }
}
