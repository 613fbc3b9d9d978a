//! The `explain` command: follows one AciNamespace from its spec to its Namespace.

use anyhow::{Result, bail};
use operator_kit::cluster::Lookup;
use operator_kit::commands::Diagnosis;
use operator_kit::controls;
use operator_kit::finding::{FindingReason, Problem};

use super::links::{APIC, EPG, FABRIC, NAMESPACE, SETTINGS, SPEC, link_of};
use crate::model::cluster::Namespace;
use crate::model::resource::{Key, Resource};
use crate::model::site::Site;
use crate::model::status::Status;
use crate::observe::Observer;
use crate::plan::{Circumstances, Inputs, Plan, Summary};
use crate::reasons::Reason;
use crate::report;

pub async fn run(observer: &Observer, key: &Key) -> Result<Diagnosis> {
    observer.cluster.load().await?;
    let mut diagnosis = Diagnosis::of(format!("AciNamespace {key}"));
    let mut resource = match observer.cluster.resources.get(key) {
        Lookup::Found(resource) => resource,
        Lookup::Undecodable(resource) => {
            diagnosis.problem(SPEC, resource.finding(Reason::Undecodable));
            return Ok(diagnosis);
        }
        Lookup::Absent => bail!("there is no AciNamespace {key}"),
    };
    if resource.controls.is_paused {
        diagnosis.problem(SPEC, controls::paused(Reason::Paused));
        // The rest of the diagnosis shows what would happen without the pause.
        resource.controls.is_paused = false;
    }
    diagnosis.last_failure = last_failure(&resource.status);

    // If the listing fails, the plan has that failure as its finding.
    let _listed = observer.list_fabric().await;
    let circumstances = Circumstances {
        is_crd_deleted: observer.is_deleted_with_crd(&resource).await?,
        ..Circumstances::default()
    };
    let plan = observer
        .plan(&resource, circumstances)
        .await
        .unwrap_or_else(Plan::blocked_by);
    diagnosis.changes = plan
        .summaries(&resource)
        .iter()
        .map(Summary::to_string)
        .collect();
    let links = observer.with_inputs(circumstances, |inputs| describe_links(inputs, &resource));
    let problems = plan
        .findings
        .into_iter()
        .map(|finding| (link_of(finding.reason), finding));
    diagnosis.chain(links, problems);
    Ok(diagnosis)
}

/// Returns the controller's last finding, if it is one that this command may not find by itself. The
/// controller has its own settings and credentials, and only it writes and asks the brake.
fn last_failure(status: &Status) -> Option<Problem> {
    use Reason::*;
    let ready = status.ready()?;
    let reason = Reason::named(&ready.reason)?;
    let is_controllers_own = link_of(reason) == APIC
        || matches!(
            reason,
            InvalidConfiguration
                | RefusedByApic
                | RefusedByKubernetes
                | KubernetesUnavailable
                | DeletionNeedsApproval
        );
    is_controllers_own
        .then(|| Problem::behind_condition(&ready.reason, &ready.message, &status.findings))
}

/// Says what was seen of each link. A link that was not reached has no description.
fn describe_links(inputs: Inputs<'_>, resource: &Resource) -> [(&'static str, Option<String>); 6] {
    let spec = &resource.spec;
    let site = inputs.backend.ok().map(|(site, _)| site);
    let are_settings_broken = inputs
        .backend
        .is_err_and(|failure| link_of(failure.reason) == SETTINGS);
    let namespace = inputs.cluster.namespace(&resource.key.name);
    [
        (
            SPEC,
            Some(format!(
                "master {}, managed: {}",
                spec.master, spec.is_managed
            )),
        ),
        (
            SETTINGS,
            (!are_settings_broken).then(|| "complete".to_owned()),
        ),
        (
            APIC,
            site.map(|site| format!("lists the EPGs of tenant {}", site.tenant)),
        ),
        (
            FABRIC,
            site.map(|site| format!("VMM domain {}", site.domain)),
        ),
        (EPG, describe_epg(inputs, resource)),
        (
            NAMESPACE,
            namespace.map(|namespace| describe_namespace(namespace, site)),
        ),
    ]
}

fn describe_epg(inputs: Inputs<'_>, resource: &Resource) -> Option<String> {
    if inputs.backend.is_err() {
        return None;
    }
    let facts = report::facts(inputs, resource, resource.record());
    Some(format!("{}, in {}", facts.epg?, facts.bridge_domain?))
}

/// Without the CNI's defaults in `site`, only an annotation that names an EPG in full can be read.
fn describe_namespace(namespace: &Namespace, site: Option<&Site>) -> String {
    let epg = match site {
        Some(site) => namespace.epg(site),
        None => namespace.group.dn(),
    };
    match epg {
        Some(epg) => format!("its pods join {epg}"),
        None => "its pods join the default EPG".to_owned(),
    }
}
