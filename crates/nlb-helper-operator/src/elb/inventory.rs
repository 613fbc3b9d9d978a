//! Finds load balancers by hostname. AWS cannot filter by hostname, so this takes listings.

use std::collections::{BTreeMap, BTreeSet};

use operator_kit::aws::AwsError;

use super::Elb;
use super::listings::{Pace, TAG_BATCH};
use crate::model::load_balancer::{Arn, LoadBalancer, Nlb, Tags};

/// The load balancers that have each hostname. A hostname without an entry needs a [`look_up`].
pub type Inventory = BTreeMap<String, Vec<Nlb>>;

/// Finds many load balancers at once, in three paged listings. Only those whose hostname is in
/// `with_groups` get their target groups, and without any such the groups are not listed.
pub async fn list(
    elb: &Elb,
    hostnames: &BTreeSet<&str>,
    with_groups: &BTreeSet<String>,
) -> Result<Inventory, AwsError> {
    let mut inventory: Inventory = hostnames
        .iter()
        .map(|hostname| ((*hostname).to_owned(), Vec::new()))
        .collect();
    if hostnames.is_empty() {
        return Ok(inventory);
    }
    let load_balancers = elb.load_balancers(hostnames, None, Pace::Routine).await?;
    if load_balancers.is_empty() {
        return Ok(inventory);
    }
    let (whole, bare): (Vec<_>, Vec<_>) = load_balancers
        .into_iter()
        .partition(|load_balancer| with_groups.contains(&load_balancer.hostname));
    let mut nlbs = with_target_groups(elb, whole, Pace::Routine).await?;
    nlbs.extend(bare.into_iter().map(|load_balancer| Nlb {
        load_balancer,
        tags: Tags::new(),
        target_groups: Vec::new(),
    }));
    let mut tags = available_tags(elb, &nlbs).await;
    let mut incomplete = Vec::new();
    for nlb in nlbs {
        let hostname = nlb.load_balancer.hostname.clone();
        if taggable_parts(&nlb).all(|arn| tags.contains_key(arn)) {
            let found = inventory.entry(hostname).or_default();
            // Nearly every hostname has one load balancer, and a `Vec` would make room for four.
            found.reserve_exact(1);
            found.push(tagged(nlb, &mut tags));
        } else {
            incomplete.push(hostname);
        }
    }
    inventory.retain(|hostname, _| !incomplete.contains(hostname));
    Ok(inventory)
}

/// Returns every Network Load Balancer of the region, with its target groups and all tags.
pub async fn list_all(elb: &Elb) -> Result<Vec<Nlb>, AwsError> {
    let nlbs = with_target_groups(elb, elb.all_load_balancers().await?, Pace::Routine).await?;
    let mut tags = available_tags(elb, &nlbs).await;
    let mut all = Vec::new();
    for nlb in nlbs {
        if taggable_parts(&nlb).all(|arn| tags.contains_key(arn)) {
            all.push(tagged(nlb, &mut tags));
        } else {
            all.extend(look_up(elb, &nlb.load_balancer.hostname).await?);
        }
    }
    Ok(all)
}

/// Returns the tags that can be had in few calls. Those of some resources may be missing.
async fn available_tags(elb: &Elb, nlbs: &[Nlb]) -> BTreeMap<Arn, Tags> {
    let all = nlbs.iter().flat_map(taggable_parts).collect();
    let mut tags = match elb.listed_tags(&all).await {
        Ok(tags) => tags,
        // Private clusters often lack an endpoint for the tagging API, and it only saves calls.
        Err(error) => {
            tracing::warn!("{error}; using DescribeTags instead");
            BTreeMap::new()
        }
    };
    for (index, batch) in batches_without_tags(nlbs, &tags).iter().enumerate() {
        // Like the pages of a listing, the batches leave the burst to edits.
        if index > 0 {
            elb.rate_limit().spare().await;
        }
        match elb.tags(batch).await {
            Ok(described) => tags.extend(described),
            // One deleted resource fails its whole batch.
            Err(error) => tracing::debug!("{error}; looking these up one by one"),
        }
    }
    tags
}

/// Finds one load balancer, in four small calls whatever the size of the account.
pub async fn look_up(elb: &Elb, hostname: &str) -> Result<Vec<Nlb>, AwsError> {
    let hostnames = BTreeSet::from([hostname]);
    let mut found = Vec::new();
    if let Some(name) = name_in(hostname) {
        found = elb
            .load_balancers(&hostnames, Some(name), Pace::Urgent)
            .await?;
    }
    if found.is_empty() {
        found = elb.load_balancers(&hostnames, None, Pace::Urgent).await?;
    }
    complete(elb, found, BTreeMap::new()).await
}

/// Lists a known load balancer's target groups again, in one call unless its owner has replaced one.
pub async fn refresh(elb: &Elb, known: Nlb) -> Result<Vec<Nlb>, AwsError> {
    let hostname = known.load_balancer.hostname.clone();
    let mut tags = BTreeMap::from([(known.load_balancer.arn.clone(), known.tags)]);
    // A group without tags may have been too new to have them, so we ask again.
    let groups = known
        .target_groups
        .into_iter()
        .filter(|group| !group.tags.is_empty());
    tags.extend(groups.map(|group| (group.arn, group.tags)));
    let found = complete(elb, vec![known.load_balancer], tags).await?;
    let may_be_deleted = found.iter().all(|nlb| nlb.target_groups.is_empty());
    if may_be_deleted {
        look_up(elb, &hostname).await
    } else {
        Ok(found)
    }
}

/// Adds the target groups, and the tags that are not known yet.
pub async fn complete(
    elb: &Elb,
    load_balancers: Vec<LoadBalancer>,
    mut tags: BTreeMap<Arn, Tags>,
) -> Result<Vec<Nlb>, AwsError> {
    let nlbs = with_target_groups(elb, load_balancers, Pace::Urgent).await?;
    for batch in batches_without_tags(&nlbs, &tags) {
        tags.extend(elb.tags(&batch).await?);
    }
    Ok(nlbs.into_iter().map(|nlb| tagged(nlb, &mut tags)).collect())
}

/// Adds the target groups. The result has no tags yet.
async fn with_target_groups(
    elb: &Elb,
    load_balancers: Vec<LoadBalancer>,
    pace: Pace,
) -> Result<Vec<Nlb>, AwsError> {
    if load_balancers.is_empty() {
        return Ok(Vec::new());
    }
    let mut target_groups = elb.target_groups(&arns(&load_balancers), pace).await?;
    let nlb = |load_balancer: LoadBalancer| Nlb {
        tags: Tags::new(),
        target_groups: target_groups.remove(&load_balancer.arn).unwrap_or_default(),
        load_balancer,
    };
    Ok(load_balancers.into_iter().map(nlb).collect())
}

fn taggable_parts(nlb: &Nlb) -> impl Iterator<Item = &Arn> {
    let groups = nlb.target_groups.iter().map(|group| &group.arn);
    groups.chain([&nlb.load_balancer.arn])
}

/// Splits the resources whose tags are missing into requests, each for one kind of resource.
fn batches_without_tags(nlbs: &[Nlb], tags: &BTreeMap<Arn, Tags>) -> Vec<Vec<Arn>> {
    let load_balancers = nlbs.iter().map(|nlb| nlb.load_balancer.arn.clone());
    let groups = nlbs
        .iter()
        .flat_map(|nlb| &nlb.target_groups)
        .map(|group| group.arn.clone());
    let mut batches = Vec::new();
    for mut arns in [Vec::from_iter(load_balancers), Vec::from_iter(groups)] {
        arns.retain(|arn| !tags.contains_key(arn));
        batches.extend(arns.chunks(TAG_BATCH).map(<[Arn]>::to_vec));
    }
    batches
}

fn tagged(mut nlb: Nlb, tags: &mut BTreeMap<Arn, Tags>) -> Nlb {
    nlb.tags = tags.remove(&nlb.load_balancer.arn).unwrap_or_default();
    for group in &mut nlb.target_groups {
        group.tags = tags.remove(&group.arn).unwrap_or_default();
    }
    nlb
}

fn arns(load_balancers: &[LoadBalancer]) -> BTreeSet<&Arn> {
    load_balancers
        .iter()
        .map(|load_balancer| &load_balancer.arn)
        .collect()
}

/// Guesses the name from `<name>-<id>.elb.<region>.amazonaws.com`, unless AWS would refuse the guess.
fn name_in(hostname: &str) -> Option<&str> {
    let (name, _id) = hostname.split('.').next()?.rsplit_once('-')?;
    let is_legal = (1..=32).contains(&name.len())
        && name.trim_matches('-') == name
        && !name.starts_with("internal-");
    is_legal.then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_legal_names_are_guessed() {
        assert_eq!(
            name_in("k8s-shop-web-4f2a-0123456789abcdef.elb.eu-west-1.amazonaws.com"),
            Some("k8s-shop-web-4f2a")
        );
        for hostname in [
            "web.example.com",
            "internal-a1-123.eu-west-1.elb.amazonaws.com",
            "a--1.example.com",
            "",
        ] {
            assert_eq!(name_in(hostname), None, "{hostname}");
        }
    }
}
