//! Reads the attributes of one load balancer that something is expected of, and makes its entry.

use std::collections::BTreeMap;

use operator_kit::aws::{AwsError, AwsErrorKind};
use operator_kit::text::one_line;

use super::clusters::{Cluster, Clusters};
use super::output::{Entry, State};
use crate::audit::expectation::Expectations;
use crate::elb::{Elb, Location};
use crate::model::annotations;
use crate::model::attribute::{Attribute, Kind};
use crate::model::key::ServiceKind;
use crate::model::load_balancer::Nlb;
use crate::model::owner::Owner;
use crate::model::ownership::{self, Ownership};
use crate::model::policy::Mode;
use crate::model::record::Record;
use crate::model::resource::Resource;
use crate::model::service::Service;
use crate::model::wanted::UnsetSettings;
use crate::observe;
use crate::plan::{self, Intent};
use crate::reasons::Finding;

pub struct Inspector<'a> {
    pub elb: &'a Elb,
    pub clusters: &'a Clusters,
    pub required: &'a BTreeMap<Attribute, String>,
}

/// A load balancer, or one of its target groups or listeners.
struct Part {
    resource: Resource,
    /// It belongs to the load balancer's Service.
    is_own: bool,
}

impl Inspector<'_> {
    /// Returns `None` if the load balancer has been deleted since it was listed.
    pub async fn inspect(&self, nlb: &Nlb) -> Option<Entry> {
        let mut entry = entry_from_tags(nlb);
        let mut expectations = Expectations::required(self.required);
        let found = self.clusters.service_of(nlb);
        if let Some((cluster, service)) = found {
            let mut policies = cluster.policies.current().selecting(service);
            if policies.iter().any(|policy| policy.mode == Mode::Default) {
                match intent_of(cluster, service, nlb).await {
                    Ok(intent) => expectations.intent = Some(intent),
                    Err(finding) => {
                        entry.fail(&finding);
                        policies.retain(|policy| policy.mode != Mode::Default);
                    }
                }
            }
            expectations.add_policies(&policies);
            entry.context = cluster.context.clone();
            entry.owner = Owner::of(service, &nlb.tags).name();
            for object in service.selectable() {
                entry.set_object(object.key.kind, object.key.path());
            }
        }

        let service = found.map(|(_, service)| service);
        let mut result = self.compare(nlb, service, &expectations, &mut entry).await;
        if service.is_none() {
            match self.clusters.have_lost(nlb).await {
                Ok(true) => result = result.and(self.confirm_orphan(nlb, &mut entry).await),
                Ok(false) => {}
                Err(finding) => entry.fail(&finding),
            }
        }
        match result {
            Ok(()) => {}
            Err(error) if error.kind == AwsErrorKind::NotFound => return None,
            Err(error) => entry.fail(&Finding::from(error)),
        }
        Some(entry)
    }

    /// The Service and its load balancer may both have been deleted since AWS was listed.
    async fn confirm_orphan(&self, nlb: &Nlb, entry: &mut Entry) -> Result<(), AwsError> {
        let location = self
            .elb
            .locate(Kind::LoadBalancer, &nlb.load_balancer.arn)
            .await?;
        if !matches!(location, Location::Deleted) {
            entry.state = State::Orphan;
        }
        Ok(())
    }

    async fn compare(
        &self,
        nlb: &Nlb,
        service: Option<&Service>,
        expectations: &Expectations,
        entry: &mut Entry,
    ) -> Result<(), AwsError> {
        for Part { resource, is_own } in self.parts(nlb, service, expectations).await? {
            let expected = expectations.of(&resource, is_own);
            if expected.is_empty() {
                continue;
            }
            let reported = match self.elb.read(&resource).await {
                Ok(reported) => reported,
                Err(error)
                    if resource.kind() == Kind::LoadBalancer
                        && error.kind == AwsErrorKind::NotFound =>
                {
                    return Err(error);
                }
                Err(error) => {
                    entry.fail(&Finding::from(error).about(&resource));
                    continue;
                }
            };
            entry.state = entry.state.max(State::Compliant);
            for expectation in expected {
                if let Some(difference) = expectation.difference(&resource, &reported) {
                    entry.state = State::Differs;
                    entry.differences.push(difference);
                }
            }
        }
        Ok(())
    }

    async fn parts(
        &self,
        nlb: &Nlb,
        service: Option<&Service>,
        expectations: &Expectations,
    ) -> Result<Vec<Part>, AwsError> {
        // Without tags, only the listeners show which target groups are the Service's.
        let is_untagged = service.is_some() && !ownership::names_a_service(&nlb.tags);
        let groups_need_listeners = is_untagged || expectations.vary_by_port();
        let mut listeners = Vec::new();
        if expectations.concern(Kind::Listener)
            || (expectations.concern(Kind::TargetGroup) && groups_need_listeners)
        {
            listeners = self.elb.listeners(&nlb.load_balancer.arn).await?;
        }

        // Without a Service no policy applies, so it does not matter what counts as its own.
        let no_service = Service::default();
        let ownership = Ownership {
            service: service.unwrap_or(&no_service),
            nlb,
            listeners: &listeners,
            cluster: None,
        };
        let mut parts = vec![Part {
            resource: Resource::load_balancer(&nlb.load_balancer),
            is_own: true,
        }];
        for group in &nlb.target_groups {
            parts.push(Part {
                resource: Resource::target_group(ownership.service, group, &listeners),
                is_own: ownership.is_own_group(group),
            });
        }
        for listener in &listeners {
            parts.push(Part {
                resource: Resource::listener(listener),
                is_own: ownership.is_own_listener(listener),
            });
        }
        Ok(parts)
    }
}

/// Works out who sets each attribute, as the controller does. An audit reads no binding.
async fn intent_of(cluster: &Cluster, service: &Service, nlb: &Nlb) -> Result<Intent, Finding> {
    let record = Record::default();
    let mut wanted = annotations::parse(service).wanted;
    plan::resolve(&cluster.policies.current(), service, &record, &mut wanted);
    observe::intent(
        &cluster.scope,
        service,
        nlb,
        wanted,
        UnsetSettings::Keep,
        &record,
    )
    .await
}

/// Returns what the tags alone say about a load balancer.
fn entry_from_tags(nlb: &Nlb) -> Entry {
    let load_balancer = &nlb.load_balancer;
    let mut entry = Entry {
        name: load_balancer.name.clone(),
        arn: load_balancer.arn.clone(),
        hostname: load_balancer.hostname.clone(),
        owner: Owner::in_tags(&nlb.tags).unwrap_or(Owner::Unknown).name(),
        ..Entry::default()
    };
    let clusters = Vec::from_iter(ownership::clusters_in(&nlb.tags));
    if !clusters.is_empty() {
        entry.cluster = Some(one_line(&clusters.join(",")));
    }
    if let Some(named) = ownership::services_in(&nlb.tags).first() {
        entry.set_object(named.kind, one_line(named.path));
    }
    entry
}

impl Entry {
    fn set_object(&mut self, kind: ServiceKind, path: String) {
        match kind {
            ServiceKind::Service => self.service = Some(path),
            ServiceKind::Gateway => self.gateway = Some(path),
        }
    }

    fn fail(&mut self, finding: &Finding) {
        self.state = self.state.max(State::Unknown);
        self.error.get_or_insert_with(|| finding.to_string());
    }
}
