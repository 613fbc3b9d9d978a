//! This operator's part of `doctor`: whether AWS answers, has the Services' load balancers, and lets us read them.

use std::collections::{BTreeMap, BTreeSet};

use operator_kit::aws::{AwsError, AwsErrorKind};
use operator_kit::cluster::{Decoded, KubeError};
use operator_kit::commands::Diagnosis;
use operator_kit::finding::Problem;

use crate::cluster::scope::Scope;
use crate::cluster::services;
use crate::context::Context;
use crate::elb::{Elb, Pace, inventory};
use crate::model::attribute::Kind;
use crate::model::load_balancer::{LoadBalancer, region_in};
use crate::model::resource::Resource;
use crate::model::service::Service;
use crate::observe;
use crate::reasons::{Finding, Reason};

const AWS: &str = "AWS";
const LOAD_BALANCERS: &str = "Load balancers";
const IAM_READS: &str = "IAM reads";

pub async fn check(context: &Context, diagnosis: &mut Diagnosis) {
    let elb = &context.elb;
    let sample = match elb.any_load_balancer().await {
        Ok(sample) => sample,
        Err(error) => return diagnosis.problem(AWS, Finding::from(error)),
    };
    diagnosis.ok(AWS, format!("answers in {}", elb.region));

    match nlb_hostnames(&context.scope).await {
        Ok(hostnames) => check_hostnames(elb, &hostnames, diagnosis).await,
        Err(error) => diagnosis.unknown(LOAD_BALANCERS, error),
    }
    match sample {
        Some(sample) => check_reads(elb, sample, diagnosis).await,
        None => diagnosis.unknown(
            IAM_READS,
            "there is no Network Load Balancer to try them on",
        ),
    }
    diagnosis.unknown("IAM writes", "AWS cannot be asked without writing");
}

/// Returns the hostnames of the annotated Services' NLBs, or before there are any, of all Services' NLBs.
async fn nlb_hostnames(scope: &Scope) -> Result<BTreeSet<String>, KubeError> {
    let mut all = BTreeSet::new();
    let mut annotated = BTreeSet::new();
    for namespace in scope.namespaces() {
        // The other Services are enough to judge the account by, so an undecodable one is skipped.
        let note = |decoded: Decoded<Service>| {
            if let Ok(service) = decoded
                && let Some(hostname) = &service.hostname
                && region_in(hostname).is_some()
            {
                all.insert(hostname.clone());
                if service.is_annotated() {
                    annotated.insert(hostname.clone());
                }
            }
        };
        services::list(scope, namespace, note).await?;
    }
    Ok(if annotated.is_empty() { all } else { annotated })
}

async fn check_hostnames(elb: &Elb, hostnames: &BTreeSet<String>, diagnosis: &mut Diagnosis) {
    if hostnames.is_empty() {
        let why = "no Service has the hostname of a Network Load Balancer yet";
        return diagnosis.unknown(LOAD_BALANCERS, why);
    }
    for hostname in hostnames {
        if let Some(finding) = observe::wrong_region(hostname, &elb.region) {
            return diagnosis.problem(LOAD_BALANCERS, finding);
        }
    }
    let mut missing = hostnames.iter().map(String::as_str).collect();
    let found = match elb.load_balancers(&missing, None, Pace::Routine).await {
        Ok(found) => found,
        Err(error) => return diagnosis.problem(LOAD_BALANCERS, Finding::from(error)),
    };
    for load_balancer in &found {
        missing.remove(load_balancer.hostname.as_str());
    }
    let total = hostnames.len();
    let Some(example) = missing.first() else {
        return diagnosis.ok(
            LOAD_BALANCERS,
            format!("{total} found, as the Services name them"),
        );
    };
    let mut problem = Problem::from(Finding::new(
        Reason::LoadBalancerNotFound,
        format!(
            "this account lacks {} of the {total} that Services name, such as {example}",
            missing.len()
        ),
        "check that the credentials are for the cluster's account",
    ));
    // If others are there, the account is right and these were deleted.
    if !found.is_empty() {
        problem = problem.harmless();
    }
    diagnosis.problem(LOAD_BALANCERS, problem);
}

async fn check_reads(elb: &Elb, sample: LoadBalancer, diagnosis: &mut Diagnosis) {
    let mut tolerable = Vec::new();
    match try_reads(elb, sample, &mut tolerable).await {
        Ok(()) => diagnosis.ok(IAM_READS, "those that are needed work"),
        Err(error) => diagnosis.problem(IAM_READS, Finding::from(error)),
    }
    for error in tolerable {
        diagnosis.problem(IAM_READS, Problem::from(Finding::from(error)).harmless());
    }
}

/// Makes each kind of read once. `tolerable` gets the failures of those that the operator can do without.
async fn try_reads(
    elb: &Elb,
    load_balancer: LoadBalancer,
    tolerable: &mut Vec<AwsError>,
) -> Result<(), AwsError> {
    let arn = load_balancer.arn.clone();
    if let Err(error) = elb.listed_tags(&BTreeSet::from([&arn])).await {
        tolerable.push(error);
    }
    let mut samples = vec![Resource::load_balancer(&load_balancer)];
    let nlbs = inventory::complete(elb, vec![load_balancer], BTreeMap::new()).await?;
    if let Some(group) = nlbs.first().and_then(|nlb| nlb.target_groups.first()) {
        samples.push(Resource::target_group(&Service::default(), group, &[]));
    }
    if let Some(listener) = elb.listeners(&arn).await?.first() {
        samples.push(Resource::listener(listener));
    }
    for resource in samples {
        // 3scale's IAM policy allows reading only the attributes of target groups.
        let is_optional = resource.kind() != Kind::TargetGroup;
        match elb.read(&resource).await {
            Ok(_) => {}
            Err(error) if is_optional && error.kind == AwsErrorKind::Denied => {
                tolerable.push(error)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
