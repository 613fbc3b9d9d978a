//! The first half of a pass: observe and plan. It writes nothing, so the commands share it.

use std::rc::Rc;
use std::time::Instant;

use operator_kit::cluster::{KubeError, KubeErrorKind, Undecodable};
use operator_kit::controls;
use operator_kit::finding::in_order;

use super::memory::{Inherited, Memory};
use crate::cluster::{catalog, services};
use crate::context::Context;
use crate::model::annotations::{self, Parsed};
use crate::model::attribute::Attribute;
use crate::model::key::ServiceKey;
use crate::model::pairing;
use crate::model::policy::PolicySet;
use crate::model::record::Record;
use crate::model::service::{Pairing, Service};
use crate::model::wanted::Wanted;
use crate::observe::{self, Observation, Sweep};
use crate::plan::{self, Plan, Resolution, Traffic};
use crate::reasons::{Finding, Reason};

pub enum Assessment {
    /// The Service does not exist.
    Gone,
    /// The Service cannot be decoded, but has neither an annotation for us nor a binding.
    Unrelated,
    /// The pass of the Service behind this Gateway does all that there is to do.
    LeftToService,
    Undecodable(UndecodableObject),
    Planned(Box<Planned>),
}

/// The Service or its binding cannot be decoded, or is a Gateway that we may no longer read. Nothing may be changed for the Service.
pub struct UndecodableObject {
    pub finding: Finding,
    /// This is `None` if the Service does not exist.
    pub service_uid: Option<String>,
    pub is_binding_readable: bool,
}

pub struct Planned {
    pub service: Rc<Service>,
    /// This is `None` if the load balancer was not looked for, or not found.
    pub observation: Option<Observation>,
    pub plan: Plan,
    /// The policies as they were when the pass began.
    pub policies: Rc<PolicySet>,
    pub resolution: Resolution,
    pub traffic: Traffic,
    /// Something sets its attributes, or is left to restore.
    pub is_managed: bool,
}

pub fn is_managed(service: &Service, record: &Record) -> bool {
    service.is_annotated() || !record.is_empty() || !record.governed.is_empty()
}

/// Reads the Service and its binding, and plans for them if both can be decoded.
pub async fn assess(
    context: &Context,
    key: &ServiceKey,
    cached: Option<Rc<Service>>,
    memory: &mut Memory,
    sweep: Option<&Sweep>,
) -> Result<Assessment, KubeError> {
    let service = match cached {
        Some(service) => Some(Ok(service)),
        None => match catalog::read(&context.scope, key).await {
            Ok(read) => read.map(|decoded| decoded.map(Rc::new)),
            Err(denial) if key.is_gateway() && denial.kind == KubeErrorKind::Denied => {
                return assess_forbidden_gateway(context, key, &denial, memory).await;
            }
            Err(error) => return Err(error),
        },
    };
    let listed_version = sweep.map(|sweep| sweep.bindings.of(key));
    let binding = &mut memory.binding;
    if let Err(undecodable) = binding.load(&context.scope, key, listed_version).await? {
        let service_uid = service.map(|service| match service {
            Ok(service) => service.uid.clone(),
            Err(service) => service.metadata.uid,
        });
        return Ok(Assessment::Undecodable(UndecodableObject {
            finding: undecodable.finding(Reason::Undecodable),
            service_uid,
            is_binding_readable: false,
        }));
    }
    match service {
        None => Ok(Assessment::Gone),
        Some(Err(undecodable)) => Ok(assess_undecodable_service(&undecodable, memory)),
        Some(Ok(gateway)) if is_left_to_service(&gateway, &memory.binding.record) => {
            Ok(Assessment::LeftToService)
        }
        Some(Ok(service)) => {
            let planned = assess_service(context, service, memory, sweep).await?;
            Ok(Assessment::Planned(Box::new(planned)))
        }
    }
}

/// The Gateway's binding is all that is left to report on.
async fn assess_forbidden_gateway(
    context: &Context,
    key: &ServiceKey,
    denial: &KubeError,
    memory: &mut Memory,
) -> Result<Assessment, KubeError> {
    let loaded = memory.binding.load(&context.scope, key, None).await?;
    Ok(Assessment::Undecodable(UndecodableObject {
        finding: Finding::new(Reason::GatewayUnavailable, denial.to_string(), denial.fix()),
        service_uid: None,
        is_binding_readable: loaded.is_ok(),
    }))
}

/// A Gateway that has earlier values for this very load balancer keeps its own pass, or they would be lost.
fn is_left_to_service(gateway: &Service, record: &Record) -> bool {
    let has_values = !record.is_empty() && record.hostname == gateway.hostname;
    matches!(gateway.pairing, Pairing::ServedBy(_)) && !has_values
}

fn assess_undecodable_service(service: &Undecodable, memory: &Memory) -> Assessment {
    let has_record = memory.binding.is_stored() || !memory.binding.record.is_empty();
    if !has_record && !services::is_annotated(service) {
        return Assessment::Unrelated;
    }
    Assessment::Undecodable(UndecodableObject {
        finding: service.finding(Reason::Undecodable),
        service_uid: Some(service.metadata.uid.clone()),
        is_binding_readable: true,
    })
}

async fn assess_service(
    context: &Context,
    service: Rc<Service>,
    memory: &mut Memory,
    sweep: Option<&Sweep>,
) -> Result<Planned, KubeError> {
    memory.note_service(&service);
    let Parsed {
        mut wanted,
        findings,
    } = parse_with_gateway(&service, &mut memory.binding.record);
    update_dormant(context, &service, &wanted, memory).await?;

    let record = &memory.binding.record;
    let late_writes = &mut memory.late_writes;
    late_writes.inherit(
        record.has_write_under_way,
        Instant::now(),
        context.write_settle_time,
    );
    // We ask before we read AWS: a read is final only if it began after the last write could land.
    let is_provisional = late_writes.may_land(Instant::now());

    let policies = context.policies.current();
    let resolution = plan::resolve(&policies, &service, record, &mut wanted);
    let mut planned = Planned {
        service: service.clone(),
        observation: None,
        plan: Plan::unchanged(record),
        is_managed: is_managed(&service, record) || !resolution.governed.is_empty(),
        traffic: Traffic::default(),
        policies,
        resolution,
    };
    if !planned.is_managed && wanted.compared.is_empty() {
        return Ok(planned);
    }
    if service.controls.is_paused {
        planned.plan.findings.push(controls::paused(Reason::Paused));
        return Ok(planned);
    }
    match observe::observe(
        context,
        &service,
        wanted,
        record,
        &mut memory.learned,
        sweep,
    )
    .await
    {
        Ok(mut observation) => {
            observation.seen.is_provisional = is_provisional;
            planned.plan_for(context, observation, record);
        }
        Err(finding) => planned.plan_without_load_balancer(context, record, finding),
    }
    planned.finish(findings);
    Ok(planned)
}

impl Planned {
    /// Gathers the findings, and notes the traffic changes that a failure may have hidden.
    fn finish(&mut self, of_annotations: Vec<Finding>) {
        let mut findings = std::mem::take(&mut self.plan.findings);
        if findings.iter().any(|finding| finding.reason.is_failure()) {
            self.traffic.unchecked = plan::unadmitted(&self.policies, &self.resolution);
        }
        findings.extend(of_annotations);
        findings.extend(self.resolution.findings.iter().cloned());
        self.plan.findings = in_order(findings);
    }

    fn plan_for(&mut self, context: &Context, observation: Observation, record: &Record) {
        let admits = |name: &str| {
            let ledger = context.ledger.borrow();
            let policy = self.policies.policies.get(name);
            context.is_command
                || policy.is_some_and(|it| ledger.admits(it, &self.service.key, Instant::now()))
        };
        let Observation {
            intent,
            seen,
            failures,
            ..
        } = &observation;
        (self.plan, self.traffic) =
            plan::plan_governed(intent, seen, record, &mut self.resolution, admits);
        self.plan.record.governed = self.resolution.notes();
        self.plan.findings.extend(failures.iter().cloned());
        self.observation = Some(observation);
    }

    /// `finding` says why there is no load balancer. The earlier values go only if it was deleted.
    fn plan_without_load_balancer(&mut self, context: &Context, record: &Record, finding: Finding) {
        let service = &self.service;
        if !observe::is_deleted(service, record, &context.elb.region, &finding) {
            self.plan.record.governed = self.resolution.notes();
            self.plan.findings.push(finding);
            return;
        }
        self.plan = Plan::default();
        self.resolution = Resolution::default();
        // A Service that lives on with its annotations should learn that they have no effect.
        if service.is_annotated() && !service.is_terminating {
            self.plan.findings.push(finding);
        }
    }
}

/// Parses the annotations, and notes in the record which Gateway has contributed to them.
fn parse_with_gateway(service: &Service, record: &mut Record) -> Parsed {
    let mut parsed = annotations::parse(service);
    parsed
        .findings
        .extend(pairing::overridden_annotations(service));
    if let Some(finding) = pairing::lost_gateway(service, record) {
        parsed.wanted.doubted.extend(Attribute::ALL);
        parsed.findings.push(finding);
    } else {
        record.gateway = service.gateway().map(|gateway| gateway.key.path());
    }
    parsed
}

/// Records the dormant annotations of a Service that no release of ours has served before, and
/// drops those that have been edited or approved since.
async fn update_dormant(
    context: &Context,
    service: &Service,
    wanted: &Wanted,
    memory: &mut Memory,
) -> Result<(), KubeError> {
    if let Some(inherited) = &memory.inherited
        && !memory.binding.is_stored()
        && !service.key.is_gateway()
    {
        let dormant = match inherited {
            Inherited::AsListed(listed) => plan::possibly_dormant(listed),
            Inherited::AsFirstRead => plan::possibly_dormant(service),
        };
        if !dormant.is_empty() && context.takeover.has_predecessor().await? {
            memory.binding.record.dormant = dormant;
        }
    }
    memory.inherited = None;

    let dormant = &mut memory.binding.record.dormant;
    if wanted.approves_dormant {
        dormant.clear();
    }
    dormant.retain(|name, text| service.annotations.get(name) == Some(text));
    Ok(())
}
