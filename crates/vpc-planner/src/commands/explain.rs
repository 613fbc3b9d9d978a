//! `explain`: follows one ClusterVpc from its spec through EC2 and its network to the checks.

use anyhow::{Context, Result};
use kube::{Client, ResourceExt};
use operator_kit::commands::Diagnosis;
use operator_kit::controls;
use operator_kit::finding::{FindingReason, Problem};

use crate::crd::ClusterVpc;
use crate::flags::Flags;
use crate::model::check_result::CheckStatus;
use crate::observe::{Observation, Observer, cluster_vpcs};
use crate::plan::change::Change;
use crate::plan::teardown::Teardown;
use crate::reasons::{Finding, Reason};
use crate::report::findings;
use crate::summarize::{change_lines, summarize};

const SPEC: &str = "Spec";
const EC2: &str = "EC2";
const NETWORK: &str = "Network";
const CHECKS: &str = "Checks";

/// What `explain` has seen of each link after the spec. A link that was not reached is `None`.
#[derive(Default)]
struct Chain {
    ec2: Option<String>,
    network: Option<String>,
    checks: Option<String>,
    /// Each problem comes with the link that it belongs to.
    problems: Vec<(&'static str, Problem)>,
    changes: Vec<Change>,
}

pub async fn run(flags: &Flags, client: &Client, name: &str) -> Result<Diagnosis> {
    let found = cluster_vpcs(client).get(name).await?;
    let found = found.with_context(|| format!("there is no ClusterVpc {name}"))?;
    let mut diagnosis = Diagnosis::of(format_args!("ClusterVpc {name}"));
    let resource = match found {
        Ok(resource) => resource,
        Err(undecodable) => {
            diagnosis.problem(SPEC, undecodable.finding(Reason::Undecodable));
            return Ok(diagnosis);
        }
    };
    if resource.is_paused() {
        diagnosis.problem(SPEC, controls::paused(Reason::Paused));
    }
    diagnosis.last_failure = last_failure(&resource);

    let chain = match follow(flags, client, &resource).await {
        Ok(chain) => chain,
        Err(error) => Chain::broken_by(findings::of_error(error)),
    };
    diagnosis.changes = change_lines(&chain.changes);
    let links = [
        (SPEC, Some("valid".to_owned())),
        (EC2, chain.ec2),
        (NETWORK, chain.network),
        (CHECKS, chain.checks),
    ];
    diagnosis.chain(links, chain.problems);
    Ok(diagnosis)
}

/// Returns a failure that the controller has stored for the current spec, if only a write may show it.
fn last_failure(resource: &ClusterVpc) -> Option<Problem> {
    let status = resource.status.as_ref()?;
    let ready = status.ready()?;
    if ready.observed_generation != resource.metadata.generation {
        return None;
    }
    let reason = Reason::named(&ready.reason)?;
    if link_of(reason) != EC2 && !matches!(reason, Reason::Blocked | Reason::InvalidSpec) {
        return None;
    }
    Some(Problem::behind_condition(
        &ready.reason,
        &ready.message,
        &status.problems,
    ))
}

async fn follow(flags: &Flags, client: &Client, resource: &ClusterVpc) -> Result<Chain> {
    let spec = resource.network(flags.cluster_id(client).await?)?;
    let region = spec.region.as_deref().or(resource.applied_in());
    let observer = Observer {
        ec2: flags.ec2(region).await,
        spec: &spec,
    };
    if resource.is_deleted() {
        let teardown = observer.teardown(&resource.name_any()).await?;
        Ok(Chain::of_teardown(teardown))
    } else {
        Ok(Chain::of_network(observer.observe().await?))
    }
}

impl Chain {
    fn broken_by(finding: Finding) -> Self {
        Self {
            problems: vec![(link_of(finding.reason), finding.into())],
            ..Self::default()
        }
    }

    fn of_teardown(teardown: Teardown) -> Self {
        let mut problems = Vec::new();
        for blocker in teardown.blockers {
            problems.push((NETWORK, findings::of_blockers(blocker).into()));
        }
        Self {
            ec2: Some("answers".to_owned()),
            problems,
            changes: teardown.changes,
            ..Self::default()
        }
    }

    fn of_network(observation: Observation) -> Self {
        let summary = summarize(&observation.account, &observation.plan);
        let mut problems = Vec::new();
        for result in &summary.checks {
            let problem = Problem::from(findings::of_check(result));
            let is_ignored = observation.plan.spec.ignored_checks.contains(&result.check);
            match result.status {
                CheckStatus::Pass => {}
                CheckStatus::Fail if !is_ignored => problems.push((CHECKS, problem)),
                _ => problems.push((CHECKS, problem.harmless())),
            }
        }
        let checks = match summary.failures().next() {
            Some(_) => "only ignored ones fail",
            None => "none fails",
        };
        let subnets = summary.subnets.len();
        Self {
            ec2: summary.region.map(|region| format!("answers in {region}")),
            network: summary
                .vpc
                .id
                .map(|id| format!("{id}, with {subnets} subnets")),
            checks: Some(checks.to_owned()),
            problems,
            changes: observation.plan.changes,
        }
    }
}

fn link_of(reason: Reason) -> &'static str {
    use Reason::*;
    match reason {
        Paused | Undecodable | InvalidSpec | KubernetesUnavailable => SPEC,
        UntrustedCertificate | InvalidCredentials | AccessDenied | RefusedByAws
        | AwsUnavailable => EC2,
        ForeignNetwork | Blocked | Creating => NETWORK,
        ChecksFailed => CHECKS,
    }
}
