//! The second half of a pass: store the record, send the writes, and report.

use std::time::Instant;

use operator_kit::cluster::KubeError;
use operator_kit::finding::in_order;

use super::assess::{Planned, UndecodableObject, is_managed};
use super::memory::Memory;
use crate::apply::{self, Applied};
use crate::cluster::binding::Binding;
use crate::context::Context;
use crate::model::key::ServiceKey;
use crate::model::record::Record;
use crate::model::service::Service;
use crate::observe::Observation;
use crate::plan::{self, Write};
use crate::reasons::{Finding, Reason};
use crate::report;

/// Returns the findings, or `None` once there is nothing left to manage.
pub async fn apply_and_report(
    context: &Context,
    mut planned: Planned,
    memory: &mut Memory,
) -> Result<Option<Vec<Finding>>, KubeError> {
    let service = planned.service.clone();
    let plan = std::mem::take(&mut planned.plan);
    memory.binding.record = plan.record;
    note_load_balancer(&mut memory.binding, &service, planned.observation.as_ref());
    let applied = store_and_write(context, &service, &plan.writes, memory).await?;
    memory.verdicts = Some(planned.verdicts(&applied.written));

    let Memory {
        binding, history, ..
    } = memory;
    let mut findings = [plan.findings, applied.failures].concat();
    warn_of_unstored_dormancy(binding, &mut findings);
    let findings = in_order(findings);
    note_outcome(&mut binding.record, &planned, &applied.written, &findings);

    let subject = report::subject_of(&service);
    report::changes(&context.reporter, &subject, &applied.written).await;
    report::findings(
        &context.reporter,
        &subject,
        &findings,
        history,
        &mut binding.status,
    )
    .await;
    if !is_managed(&service, &binding.record) {
        binding.delete(&context.client, &service.key).await?;
        return Ok(None);
    }
    binding.save_spec(&context.client, &service).await?;
    context.keepers.release(&service.key, &binding.record);
    report::conditions(&findings, history, binding);
    binding.save_status(&context.client, &service.key).await?;
    Ok(Some(findings))
}

/// Takes the place of [`apply_and_report`] in a dry run.
pub fn log_plan(context: &Context, planned: Planned, memory: &mut Memory) -> Option<Vec<Finding>> {
    let Planned { service, plan, .. } = planned;
    let subject = report::subject(&service.key, None);
    report::dry_run(
        &context.reporter,
        &subject,
        &plan.writes,
        &plan.findings,
        &mut memory.history,
    );
    is_managed(&service, &plan.record).then_some(plan.findings)
}

/// Reports an object that cannot be decoded. The record and AWS stay as they are.
pub async fn report_undecodable(
    context: &Context,
    key: &ServiceKey,
    object: &UndecodableObject,
    memory: &mut Memory,
) -> Result<(), KubeError> {
    let Memory {
        binding, history, ..
    } = memory;
    let subject = report::subject(key, object.service_uid.as_deref());
    let findings = std::slice::from_ref(&object.finding);
    if context.is_dry_run {
        report::dry_run(&context.reporter, &subject, &[], findings, history);
        return Ok(());
    }
    report::findings(
        &context.reporter,
        &subject,
        findings,
        history,
        &mut binding.status,
    )
    .await;
    if object.is_binding_readable {
        report::conditions(findings, history, binding);
        binding.save_status(&context.client, key).await?;
    }
    Ok(())
}

/// Brings the record up to date with what was read and written.
fn note_outcome(record: &mut Record, planned: &Planned, written: &[Write], findings: &[Finding]) {
    let Some(observation) = &planned.observation else {
        return;
    };
    plan::record_outcome(record, &observation.seen, written);
    let is_done = !findings.iter().any(|finding| finding.reason.leaves_work());
    if is_done {
        record.applied_annotations = Some(planned.service.fingerprint());
    }
    let settings = &observation.intent.wanted.settings;
    let is_settled = |attribute| is_done && settings.contains(attribute);
    planned.resolution.drop_released(record, is_settled);
}

/// Notes which load balancer the record is about. Without one, the note stays while anything is left to restore.
fn note_load_balancer(binding: &mut Binding, service: &Service, observation: Option<&Observation>) {
    if let Some(observation) = observation {
        let load_balancer = &observation.nlb.load_balancer;
        binding.record.service_uid = service.uid.clone();
        binding.record.hostname = Some(load_balancer.hostname.clone());
        binding.status.load_balancer = Some(load_balancer.name.clone());
        binding.status.owner = Some(observation.intent.owner.name().to_owned());
    } else if binding.record.is_empty() {
        binding.record.hostname = None;
        binding.status.load_balancer = None;
        binding.status.owner = None;
    }
}

/// Stores the record that can undo the writes, and only then sends them.
async fn store_and_write(
    context: &Context,
    service: &Service,
    writes: &[Write],
    memory: &mut Memory,
) -> Result<Applied, KubeError> {
    let mut applied = Applied::default();
    if !writes.is_empty() {
        let mut changes = writes.iter().flat_map(|write| &write.changes);
        if changes.any(|change| !change.is_rewrite()) {
            memory.binding.record.has_write_under_way = true;
        }
        memory.binding.save_spec(&context.client, service).await?;
        applied = apply::apply(&context.elb, writes, &mut memory.refusals).await;
    }
    if applied
        .failures
        .iter()
        .any(|failure| failure.reason == Reason::RefusedByAws)
    {
        memory.learned.distrusts_inference = true;
    }
    if applied.may_land_late {
        memory
            .late_writes
            .expect_one(Instant::now(), context.write_settle_time);
    }
    // The mark stays set between retries. Otherwise each retry would store the binding twice.
    let record = &mut memory.binding.record;
    let will_retry = record.has_write_under_way && !applied.failures.is_empty();
    record.has_write_under_way = will_retry || memory.late_writes.may_land(Instant::now());
    Ok(applied)
}

/// Without a binding, only a sign of the predecessor keeps annotations dormant across a restart.
fn warn_of_unstored_dormancy(binding: &Binding, findings: &mut Vec<Finding>) {
    let has_dormant = findings
        .iter()
        .any(|finding| finding.reason == Reason::DormantAnnotation);
    if has_dormant && binding.is_in_memory_only() {
        findings.push(Finding::new(
            Reason::DormantAnnotation,
            "without an NlbBinding, a restart wakes the dormant annotations once the takeover has ended",
            "resolve them before you delete 3scale's Deployment, or install the CRD and its RBAC",
        ));
    }
}
