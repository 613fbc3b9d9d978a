//! Makes a resource's status, and announces its changes.

use kube::CustomResourceExt;
use operator_kit::finding::{Readiness, Severity, StoredFinding};
use operator_kit::report::{ReadyCondition, Reporter, Subject, reference};

use crate::crd::AciNamespace;
use crate::model::fabric::Epg;
use crate::model::names::EpgDn;
use crate::model::resource::{Key, Resource};
use crate::model::status::{Contracts, Facts, Record, Status};
use crate::plan::{Change, EventReason, Inputs, Wanted};
use crate::reasons::Finding;

/// Returns the status for a pass that ends with this record and these findings.
pub fn status(
    inputs: Inputs<'_>,
    resource: &Resource,
    record: Option<&Record>,
    findings: &[Finding],
) -> Status {
    let facts = facts(inputs, resource, record);
    let mut ready = ReadyCondition::of(findings, "");
    // The message has every finding, warnings included.
    let mut sentences = Vec::new();
    if ready.readiness == Readiness::Ready
        && let Some(epg) = &facts.epg
    {
        sentences.push(format!("the namespace's pods are in {epg}"));
    }
    sentences.extend(findings.iter().map(Finding::message));
    ready.message = sentences.join(". ");
    Status {
        facts,
        record: record.cloned(),
        observed_generation: resource.generation,
        conditions: ready.conditions(&resource.status.conditions, resource.generation),
        findings: findings.iter().map(StoredFinding::from).collect(),
    }
}

/// Returns the status that stores a record in the middle of a pass.
pub fn status_in_progress(resource: &Resource, record: &Record) -> Status {
    let mut status = resource.status.clone();
    status.record = Some(record.clone());
    if status.ready().is_none() {
        let applying = ReadyCondition {
            readiness: Readiness::Reconciling,
            reason: "Applying",
            message: "work has begun".to_owned(),
        };
        status.conditions = applying.conditions(&[], resource.generation);
    }
    status
}

/// Describes only an EPG that the resource holds, because its author should not see another team's
/// contracts. While the APIC cannot be read, the facts stay as they were.
pub fn facts(inputs: Inputs<'_>, resource: &Resource, record: Option<&Record>) -> Facts {
    let previous = &resource.status.facts;
    let Ok((site, fabric)) = inputs.backend else {
        return previous.clone();
    };
    let wanted = Wanted::parse(resource, site, fabric).ok();
    let mut facts = Facts::default();
    if let Some(current) = record.and_then(|record| record.epgs.last())
        && let Some(epg) = fabric.epg(&current.dn)
    {
        let master = linked_master(epg, wanted.as_ref(), previous);
        let master_epg = master.as_ref().and_then(|dn| fabric.epg(dn));
        facts = describe(
            &current.dn,
            epg,
            master,
            master_epg.map(|master| &master.contracts),
        );
    }
    if facts.master.is_none() {
        facts.master = wanted.and_then(|wanted| remembered_master(&wanted, previous));
    }
    facts
}

/// While a new master is refused, the EPG still inherits from the previous one.
fn linked_master(epg: &Epg, wanted: Option<&Wanted>, previous: &Facts) -> Option<EpgDn> {
    if let Some(master) = wanted.and_then(|wanted| wanted.master.as_ref())
        && epg.inherits_from(master)
    {
        return Some(master.clone());
    }
    let previous_master = EpgDn::try_from(previous.master.clone()?).ok()?;
    epg.inherits_from(&previous_master)
        .then_some(previous_master)
}

/// If the master's name can mean two EPGs, the status remembers the chosen one while its link is
/// lost. Otherwise the repair might link the other one.
fn remembered_master(wanted: &Wanted, previous: &Facts) -> Option<String> {
    let master = wanted.master.as_ref()?.to_string();
    let is_ambiguous = wanted.master_candidates.len() > 1;
    (is_ambiguous && previous.master.as_ref() == Some(&master)).then_some(master)
}

fn describe(dn: &EpgDn, epg: &Epg, master: Option<EpgDn>, inherited: Option<&Contracts>) -> Facts {
    let master_text = master.as_ref().map(|dn| format!("['{dn}']"));
    let inherited_consumed = inherited.map(|contracts| as_text(&contracts.consumed));
    let inherited_provided = inherited.map(|contracts| as_text(&contracts.provided));
    Facts {
        bridge_domain: Some(epg.bridge_domain.clone()),
        consumer_contracts: Some(as_text(&epg.contracts.consumed)),
        provider_contracts: Some(as_text(&epg.contracts.provided)),
        // Without a master, the predecessor's fields are empty, not absent.
        mepg_dn: Some(master_text.unwrap_or_default()),
        mepg_consumer_contracts: Some(inherited_consumed.unwrap_or_default()),
        mepg_provider_contracts: Some(inherited_provided.unwrap_or_default()),
        epg: Some(dn.to_string()),
        contracts: Some(epg.contracts.clone()),
        master: master.map(String::from),
        master_contracts: inherited.cloned(),
    }
}

/// Writes DNs as the predecessor did: as a Python list within a list.
fn as_text(dns: &[String]) -> String {
    if dns.is_empty() {
        "[]".to_owned()
    } else {
        format!("[['{}']]", dns.join("', '"))
    }
}

/// Names an AciNamespace for the log and for Events.
pub fn subject(key: &Key, uid: &str) -> Subject {
    let kind = AciNamespace::api_resource();
    Subject {
        name: Some(key.to_string()),
        reference: Some(reference(kind, Some(&key.namespace), &key.name, uid)),
    }
}

/// Announces a change that has been made. `before` is the resource as it was ahead of the change.
pub async fn announce(reporter: &Reporter, before: &Resource, change: &Change) {
    let subject = subject(&before.key, &before.uid);
    for summary in change.summaries(before) {
        let mut message = summary.to_string();
        let mut severity = Severity::Normal;
        if summary.reason == EventReason::EpgRecreated {
            severity = Severity::Warning;
            // The status is about to forget the lost contracts, and someone may want to restore them.
            if let Some(lost) = &before.status.facts.contracts {
                let consumed = as_text(&lost.consumed);
                let provided = as_text(&lost.provided);
                message += &format!(" (it consumed {consumed} and provided {provided})");
            }
        }
        reporter
            .event(&subject, severity, summary.reason.into(), &message)
            .await;
    }
}
