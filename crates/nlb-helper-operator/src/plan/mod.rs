//! Decides what to write. The planner is pure, and the controller, the commands and the tests share it.
//!
//! First [`precedence`] lays the policies over the annotations. Then each resource goes through these steps:
//!
//! 1. [`goals`] gives each attribute a goal.
//! 2. [`dormancy`] and [`holds`] take out the goals that could break something.
//! 3. [`limits`] takes out those that AWS would refuse.
//! 4. [`compare`] turns the rest into writes, and records the values that those replace.
//!
//! Last, [`traffic`] holds back what a policy may not do to a fleet without approval.

mod change;
mod compare;
mod compliance;
mod dormancy;
mod draft;
mod goals;
mod hazards;
#[cfg(test)]
mod histories;
mod holds;
mod intent;
mod limits;
mod notices;
#[cfg(test)]
mod policy_tests;
mod precedence;
#[cfg(test)]
mod properties;
mod recording;
mod seen;
mod tally;
#[cfg(test)]
mod tests;
mod traffic;
mod upstream;

pub use self::change::{Cause, Change, Write, shown};
pub use self::compliance::{Comparison, can_have, compare, is_compared, yields};
use self::dormancy::Dormancy;
pub use self::dormancy::possibly_dormant;
use self::draft::Draft;
pub use self::hazards::has_hazard;
use self::holds::Holds;
pub use self::intent::Intent;
pub use self::precedence::{Resolution, resolve};
pub use self::recording::record_outcome;
pub use self::seen::{OffLimits, Seen};
pub use self::tally::{Compliance, Ledger, Tally, Verdict};
pub use self::traffic::{Traffic, plan_governed, unadmitted};
use crate::model::attribute::Kind;
use crate::model::record::{EarlierValues, Record};
use crate::model::resource::Resource;
use crate::reasons::Finding;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// This is stored before the first write. An earlier value leaves it only after its restore
    /// has succeeded, so stopping anywhere loses nothing.
    pub record: Record,
    /// These are sent in order, and it is safe to stop after any of them.
    pub writes: Vec<Write>,
    pub findings: Vec<Finding>,
}

impl Plan {
    /// Returns a plan that writes nothing and keeps the record as it is.
    pub fn unchanged(record: &Record) -> Self {
        Self {
            record: record.clone(),
            ..Self::default()
        }
    }
}

pub fn plan(intent: &Intent, seen: &Seen, record: &Record) -> Plan {
    let mut plan = Plan::unchanged(record);
    let mut drafts = Vec::new();
    for (resource, reading) in &seen.resources {
        let mut earlier = record.earlier_of(&resource.arn);
        recording::resolve_presumed(&mut earlier, resource, reading);
        drafts.push(Draft::new(intent, resource, reading, &earlier));
        plan.record.earlier.insert(resource.arn.clone(), earlier);
    }

    let dormancy = Dormancy::new(intent, record, &drafts);
    let mut holds = Holds::new(intent, seen, record);
    for mut draft in drafts {
        dormancy.review(&mut draft);
        holds.review(&mut draft);
        limits::review(intent, &mut draft);
        plan.findings.append(&mut draft.findings);
        if draft.resource.kind() == Kind::LoadBalancer {
            plan.findings.extend(notices::protection(intent, &draft));
            plan.findings.extend(notices::access_logs(seen, &draft));
        }
        compare::add_writes(&mut plan, &draft, seen.is_provisional);
        recording::take_notes(&mut plan.record, &draft, &dormancy, seen.is_provisional);
    }

    for (resource, why) in &seen.off_limits {
        plan.findings
            .extend(notices::off_limits(intent, seen, resource, why));
    }
    recording::release_out_of_reach(&mut plan, intent, seen, &holds);
    plan.record
        .dormant
        .retain(|annotation, _| !dormancy.is_awake(annotation));
    plan.record.tidy();
    plan.findings.extend(notices::no_listener(intent, seen));
    plan.findings
        .extend(notices::unknown_keys(intent, &plan.record));
    plan
}

/// Whether the plan depends on this resource's attributes.
pub fn needs_reading(intent: &Intent, resource: &Resource, earlier: &EarlierValues) -> bool {
    let goals = goals::for_resource(intent, resource, earlier, &mut Vec::new());
    goals.iter().any(|(&attribute, goal)| match goal.value() {
        Some(value) => limits::protocol_objection(resource, attribute, value).is_none(),
        None => false,
    })
}
