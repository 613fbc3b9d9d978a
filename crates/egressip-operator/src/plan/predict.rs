//! Plays the planner forward through all its stages, for `plan`, `explain` and `--dry-run`.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::change::{Change, Edit, RecordEdit};
use super::learned::{Doubt, Learned};
use super::{Inputs, Plan, plan};
use crate::model::cloud::{Cloud, Purpose, Reservation};
use crate::model::cluster::{Cluster, Record};
use crate::reasons::Finding;

/// An edit that swaps addresses takes about ten stages, and nothing takes more.
const MAX_STAGES: usize = 50;

/// What would happen if each write succeeded and OpenShift did nothing.
pub struct Prediction {
    /// The changes of every stage, in order.
    pub changes: Vec<Change>,
    /// The cluster after those changes.
    pub cluster: Cluster,
    /// The plan that is left at the end, with the warnings of all stages.
    pub rest: Plan,
}

pub fn predict(inputs: Inputs<'_>) -> Prediction {
    let mut cluster = inputs.cluster.clone();
    let mut cloud = inputs.cloud.clone();
    let mut learned = inputs.learned.clone();
    let mut changes = Vec::new();
    let mut warnings = Vec::new();
    let mut rest = Plan::default();
    for _ in 0..MAX_STAGES {
        rest = plan(Inputs {
            cluster: &cluster,
            cloud: &cloud,
            learned: &learned,
            ..inputs
        });
        if rest.changes.is_empty() {
            break;
        }
        warnings.extend(warnings_of(&rest));
        for change in &rest.changes {
            assume_in_cluster(change, &mut cluster, inputs.now);
            assume_in_cloud(change, &mut cloud);
            assume_learned(change, &mut learned);
        }
        changes.append(&mut rest.changes);
    }
    for (namespace, warning) in warnings {
        rest.namespaces.entry(namespace).or_default().push(warning);
    }
    Prediction {
        changes,
        cluster,
        rest,
    }
}

/// The findings that block nothing, each with its namespace.
fn warnings_of(plan: &Plan) -> Vec<(String, Finding)> {
    let mut warnings = Vec::new();
    for (namespace, findings) in &plan.namespaces {
        for finding in findings.iter().filter(|finding| !finding.blocks()) {
            warnings.push((namespace.clone(), finding.clone()));
        }
    }
    warnings
}

/// Makes the cluster look as if the change had succeeded at the time `now`.
pub(super) fn assume_in_cluster(change: &Change, cluster: &mut Cluster, now: Timestamp) {
    match change {
        Change::Record(edit) => assume_record(edit, cluster, now),
        Change::Namespace(edit) => {
            let Edit { name, to, .. } = &**edit;
            set(
                &mut cluster.namespaces,
                name,
                (!to.meta.is_gone()).then_some(to),
            );
        }
        Change::NetNamespace(edit) => {
            let Edit { name, to, .. } = &**edit;
            set(
                &mut cluster.net_namespaces,
                name,
                (!to.meta.is_gone()).then_some(to),
            );
        }
        Change::HostSubnet(edit) => {
            let Edit { name, to, .. } = &**edit;
            set(
                &mut cluster.host_subnets,
                name,
                (!to.meta.is_gone()).then_some(to),
            );
        }
        Change::EgressIp(edit) => set(&mut cluster.egress_ips, &edit.name, edit.to.as_ref()),
        Change::Assign { .. }
        | Change::Unassign { .. }
        | Change::Reserve { .. }
        | Change::Unreserve { .. } => {}
    }
}

fn assume_record(edit: &RecordEdit, cluster: &mut Cluster, now: Timestamp) {
    let records = Arc::make_mut(&mut cluster.records);
    let Some(spec) = &edit.to else {
        records.remove(&edit.ip);
        return;
    };
    let record = records.entry(edit.ip).or_insert_with(|| {
        Box::new(Record {
            created: now.as_second(),
            ..Record::default()
        })
    });
    record.spec = spec.clone();
}

/// Stores an object, or removes it if there is none.
fn set<T: Clone, Stored: Clone + From<T>>(
    objects: &mut Arc<BTreeMap<String, Stored>>,
    name: &str,
    object: Option<&T>,
) {
    let objects = Arc::make_mut(objects);
    match object {
        Some(object) => objects.insert(name.to_owned(), object.clone().into()),
        None => objects.remove(name),
    };
}

/// Makes EC2 look as if the change had succeeded.
pub(super) fn assume_in_cloud(change: &Change, cloud: &mut Cloud) {
    match change {
        Change::Assign { interface, ips, .. } => {
            for ip in ips {
                cloud.relocate(*ip, Some(interface));
            }
        }
        Change::Unassign { interface, ips } => {
            if let Some(interface) = cloud.interfaces.get_mut(interface) {
                interface.secondaries.retain(|ip| !ips.contains(ip));
            }
        }
        Change::Reserve { subnet, ip, until } => {
            let reservation = Reservation {
                id: format!("the reservation of {ip}"),
                cidr: (*ip).into(),
                purpose: Purpose::Hold { until: *until },
            };
            if let Some(subnet) = cloud.subnet_mut(subnet) {
                subnet.reservations.insert(*ip, reservation);
            }
        }
        Change::Unreserve { subnet, ip, .. } => {
            if let Some(subnet) = cloud.subnet_mut(subnet) {
                subnet.reservations.remove(ip);
            }
        }
        _ => {}
    }
}

/// Adds what the tracker would learn from the change.
fn assume_learned(change: &Change, learned: &mut Learned) {
    match change {
        Change::Unassign { interface, ips } => {
            for ip in ips {
                learned.unassigned.insert((*ip, interface.clone()));
            }
        }
        Change::HostSubnet(edit) => {
            let Edit { from, to, .. } = &**edit;
            // An address that is listed anew gives SDN a new chance.
            for ip in from.ips.iter().filter(|ip| !to.ips.contains(ip)) {
                learned.confirmed.remove(&(*ip, Doubt::ConfigDeleted));
                learned.confirmed.remove(&(*ip, Doubt::ConfigOverdue));
            }
        }
        _ => {}
    }
}
