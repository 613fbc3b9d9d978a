//! Lists load balancers, target groups, listeners and tags. A listing is either whole or an error.

use std::collections::{BTreeMap, BTreeSet};

use operator_kit::aws::{self, AwsError, AwsErrorKind};

use super::{
    DESCRIBE_LISTENERS, DESCRIBE_LOAD_BALANCERS, DESCRIBE_TARGET_GROUPS, Elb, Result, parse,
};
use crate::model::load_balancer::{Arn, Listener, LoadBalancer, Tags, TargetGroup};

const PAGE_SIZE: i32 = 400;
/// A page is held both as XML and parsed. For more load balancers than this, that sets the process's
/// peak memory, while a few more calls are little beside one read for each.
const FLEET_PAGE_SIZE: i32 = 100;
const TAG_PAGE_SIZE: i32 = 100;
/// One DescribeTags takes at most this many ARNs.
pub const TAG_BATCH: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// One Service's pass waits for the listing.
    Urgent,
    /// It serves a sweep or a command.
    Routine,
}

impl Elb {
    /// A large account has so many pages that they would use up the burst that edits need.
    async fn before_page(&self, pace: Pace, token: &Option<String>) {
        if pace == Pace::Routine && token.is_some() {
            self.rate_limit().spare().await;
        }
    }

    /// Returns the Network Load Balancers that have one of these hostnames. With a `name`, it looks
    /// only at the load balancer of that name.
    pub async fn load_balancers(
        &self,
        hostnames: &BTreeSet<&str>,
        name: Option<&str>,
        pace: Pace,
    ) -> Result<Vec<LoadBalancer>> {
        let page_size = if hostnames.len() > FLEET_PAGE_SIZE as usize {
            FLEET_PAGE_SIZE
        } else {
            PAGE_SIZE
        };
        self.load_balancers_where(name, page_size, pace, |hostname| {
            hostnames.contains(hostname)
        })
        .await
    }

    pub async fn all_load_balancers(&self) -> Result<Vec<LoadBalancer>> {
        self.load_balancers_where(None, PAGE_SIZE, Pace::Routine, |_| true)
            .await
    }

    async fn load_balancers_where(
        &self,
        name: Option<&str>,
        page_size: i32,
        pace: Pace,
        accepts_hostname: impl Fn(&str) -> bool,
    ) -> Result<Vec<LoadBalancer>> {
        const ACTION: &str = DESCRIBE_LOAD_BALANCERS;
        let request = match name {
            Some(name) => self.client.describe_load_balancers().names(name),
            None => self.client.describe_load_balancers().page_size(page_size),
        };
        let mut found = Vec::new();
        pages(ACTION, async |marker| {
            self.before_page(pace, &marker).await;
            let request = request.clone().set_marker(marker);
            let page = self.caller.call(ACTION, || request.clone().send()).await?;
            for listed in required(ACTION, page.load_balancers)? {
                if let Some(load_balancer) = parse::load_balancer(listed)
                    && accepts_hostname(&load_balancer.hostname)
                {
                    found.push(load_balancer);
                }
            }
            Ok(page.next_marker)
        })
        .await?;
        Ok(found)
    }

    /// Returns a Network Load Balancer from the first page, on which `doctor` can try other calls.
    pub async fn any_load_balancer(&self) -> Result<Option<LoadBalancer>> {
        const ACTION: &str = DESCRIBE_LOAD_BALANCERS;
        let request = self.client.describe_load_balancers().page_size(PAGE_SIZE);
        let page = self.caller.call(ACTION, || request.clone().send()).await?;
        let listed = page.load_balancers.unwrap_or_default();
        Ok(listed.into_iter().find_map(parse::load_balancer))
    }

    /// Returns the tags of these load balancers and target groups from the tagging API. That takes
    /// few calls, but a new resource may be missing.
    pub async fn listed_tags(&self, arns: &BTreeSet<&Arn>) -> Result<BTreeMap<Arn, Tags>> {
        const ACTION: &str = "tag:GetResources";
        let mut request = self
            .tagging
            .get_resources()
            .resource_type_filters("elasticloadbalancing:loadbalancer")
            .resources_per_page(TAG_PAGE_SIZE);
        if arns.iter().any(|arn| arn.contains(":targetgroup/")) {
            request = request.resource_type_filters("elasticloadbalancing:targetgroup");
        }
        let mut found = BTreeMap::new();
        pages(ACTION, async |token| {
            self.before_page(Pace::Routine, &token).await;
            let request = request.clone().set_pagination_token(token);
            let page = self.caller.call(ACTION, || request.clone().send()).await?;
            for listed in page.resource_tag_mapping_list() {
                if let Some(arn) = &listed.resource_arn
                    && arns.contains(arn)
                {
                    let pairs = listed.tags().iter().map(|tag| (tag.key(), tag.value()));
                    found.insert(arn.clone(), parse::ownership_tags(pairs));
                }
            }
            Ok(page.pagination_token)
        })
        .await?;
        Ok(found)
    }

    /// Returns the current tags of up to [`TAG_BATCH`] resources of one kind.
    pub async fn tags(&self, arns: &[Arn]) -> Result<BTreeMap<Arn, Tags>> {
        const ACTION: &str = "elasticloadbalancing:DescribeTags";
        let request = self
            .client
            .describe_tags()
            .set_resource_arns(Some(arns.to_vec()));
        let reply = self.caller.call(ACTION, || request.clone().send()).await?;
        let mut found = BTreeMap::new();
        for arn in arns {
            let mut descriptions = reply.tag_descriptions().iter();
            // AWS describes a resource without tags too, so a missing description is an error.
            let Some(description) = descriptions.find(|entry| entry.resource_arn() == Some(arn))
            else {
                return Err(AwsError::incomplete(
                    ACTION,
                    "a resource that was asked for",
                ));
            };
            let tags = description.tags().iter();
            let pairs = tags.filter_map(|tag| Some((tag.key()?, tag.value().unwrap_or_default())));
            found.insert(arn.clone(), parse::ownership_tags(pairs));
        }
        Ok(found)
    }

    /// Returns the target groups of each of these load balancers, without their tags.
    pub async fn target_groups(
        &self,
        load_balancers: &BTreeSet<&Arn>,
        pace: Pace,
    ) -> Result<BTreeMap<Arn, Vec<TargetGroup>>> {
        const ACTION: &str = DESCRIBE_TARGET_GROUPS;
        let mut request = self.client.describe_target_groups().page_size(PAGE_SIZE);
        // AWS can filter by only one load balancer. For more, we list the whole account.
        if load_balancers.len() == 1
            && let Some(&only) = load_balancers.first()
        {
            request = request.load_balancer_arn(only);
        }
        let mut found = BTreeMap::<Arn, Vec<TargetGroup>>::new();
        pages(ACTION, async |marker| {
            self.before_page(pace, &marker).await;
            let request = request.clone().set_marker(marker);
            let page = self.caller.call(ACTION, || request.clone().send()).await?;
            for listed in required(ACTION, page.target_groups)? {
                for arn in listed.load_balancer_arns() {
                    if load_balancers.contains(arn)
                        && let Some(group) = parse::target_group(&listed)
                    {
                        found.entry(arn.clone()).or_default().push(group);
                    }
                }
            }
            Ok(page.next_marker)
        })
        .await?;
        for groups in found.values_mut() {
            groups.sort_by(|a, b| a.arn.cmp(&b.arn));
        }
        Ok(found)
    }

    pub async fn listeners(&self, load_balancer: &Arn) -> Result<Vec<Listener>> {
        const ACTION: &str = DESCRIBE_LISTENERS;
        let request = self
            .client
            .describe_listeners()
            .load_balancer_arn(load_balancer)
            .page_size(PAGE_SIZE);
        let mut found = Vec::new();
        pages(ACTION, async |marker| {
            let request = request.clone().set_marker(marker);
            let page = self.caller.call(ACTION, || request.clone().send()).await?;
            let listed = required(ACTION, page.listeners)?;
            found.extend(listed.iter().filter_map(parse::listener));
            Ok(page.next_marker)
        })
        .await?;
        found.sort_by_key(|listener| listener.port);
        Ok(found)
    }
}

/// A page that lacks its list is broken, and must not count as an empty one.
fn required<T>(action: &'static str, list: Option<Vec<T>>) -> Result<Vec<T>> {
    list.ok_or_else(|| AwsError::incomplete(action, "a list"))
}

/// Calls `read_page` with each page's token, until it returns no further one.
async fn pages(
    action: &'static str,
    mut read_page: impl AsyncFnMut(Option<String>) -> Result<Option<String>>,
) -> Result<()> {
    aws::pages(action, async |token: Option<String>| {
        let is_first = token.is_none();
        match read_page(token).await {
            // AWS answers "not found" if a listing by name or by parent has nothing to list.
            Err(error) if is_first && error.kind == AwsErrorKind::NotFound => Ok(None),
            result => result,
        }
    })
    .await
}
