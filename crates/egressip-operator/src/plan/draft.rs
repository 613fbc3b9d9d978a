//! The plan while it is being made. Each step of the planner edits the same draft.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::address_set::AddressSet;
use super::change::{Change, Edit, RecordEdit};
use super::learned::Doubt;
use super::survey::Survey;
use super::{Inputs, Plan, State};
use crate::crd::Spec;
use crate::model::address_list::Ip;
use crate::model::cloud::InterfaceId;
use crate::reasons::Finding;

pub(super) struct Draft<'a> {
    pub survey: Survey<'a>,
    /// The records as they should be.
    pub records: BTreeMap<Ip, Arc<Spec>>,
    /// New records that wait for their Namespace's finalizer. They keep others from picking the same address.
    pub withheld: BTreeSet<Ip>,
    /// The addresses to assign, by interface and by whether they are taken from another node.
    pub assigns: BTreeMap<(InterfaceId, bool), Vec<Ip>>,
    /// The addresses that may not be picked. They are gathered at the first pick, since most plans have none.
    pub unavailable: Option<AddressSet>,
    pub plan: Plan,
}

impl<'a> Draft<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        let stored = inputs.cluster.records.iter();
        Self {
            survey: Survey::new(inputs),
            records: stored
                .map(|(ip, record)| (*ip, record.spec.clone()))
                .collect(),
            withheld: BTreeSet::new(),
            assigns: BTreeMap::new(),
            unavailable: None,
            plan: Plan::default(),
        }
    }

    /// Whether the API server holds the record as drafted, so that it may be acted on.
    pub fn is_stored(&self, ip: Ip) -> bool {
        let stored = self.survey.cluster.records.get(&ip);
        stored.map(|record| &record.spec) == self.records.get(&ip)
    }

    /// Whether the API server holds any version of the record.
    pub fn exists(&self, ip: Ip) -> bool {
        self.survey.cluster.records.contains_key(&ip)
    }

    /// Whether the address has a drafted record, and that passes the test.
    pub fn record_is(&self, ip: Ip, test: impl FnOnce(&Spec) -> bool) -> bool {
        self.records.get(&ip).is_some_and(|spec| test(spec))
    }

    /// The addresses of each namespace's records, released ones included.
    pub fn recorded_by_namespace(&self) -> BTreeMap<String, Vec<Ip>> {
        let mut recorded = BTreeMap::<String, Vec<Ip>>::new();
        for (ip, spec) in &self.records {
            recorded
                .entry(spec.namespace.clone())
                .or_default()
                .push(*ip);
        }
        recorded
    }

    /// Plans a write unless `from` and `to` are equal. Returns whether they are.
    pub fn propose<T: Clone + PartialEq>(
        &mut self,
        name: &str,
        from: &T,
        to: T,
        change: fn(Box<Edit<T>>) -> Change,
    ) -> bool {
        if *from == to {
            return true;
        }
        let edit = Edit {
            name: name.to_owned(),
            from: from.clone(),
            to,
        };
        self.plan.changes.push(change(Box::new(edit)));
        false
    }

    pub fn edit(&mut self, ip: Ip, edit: impl FnOnce(&mut Spec)) {
        let Some(spec) = self.records.get_mut(&ip) else {
            return;
        };
        // Most edits change nothing, and then the draft goes on sharing the stored spec.
        let mut edited = Spec::clone(spec);
        edit(&mut edited);
        if edited != **spec {
            *spec = Arc::new(edited);
        }
    }

    /// Notes a doubt, and returns whether it has lasted long enough to act on.
    pub fn doubt(&mut self, ip: Ip, doubt: Doubt) -> bool {
        self.plan.noticed.doubts.insert((ip, doubt));
        self.survey.learned.confirmed.contains(&(ip, doubt))
    }

    pub fn report(&mut self, namespace: &str, finding: Finding) {
        let findings = self
            .plan
            .namespaces
            .entry(namespace.to_owned())
            .or_default();
        findings.push(finding);
    }

    /// Adds the writes that were gathered. The assignments go first, since a failover may wait for them.
    pub fn finish(mut self) -> Plan {
        let mut changes = Vec::new();
        for ((interface, reassign), ips) in std::mem::take(&mut self.assigns) {
            changes.push(Change::Assign {
                interface,
                ips,
                reassign,
            });
        }
        changes.append(&mut self.plan.changes);

        let stored = self.survey.cluster.records.keys();
        let addresses: BTreeSet<Ip> = stored.chain(self.records.keys()).copied().collect();
        for ip in addresses {
            if !self.is_stored(ip) && !self.withheld.contains(&ip) {
                changes.push(self.take_record_change(ip));
                self.plan.addresses.insert(ip, State::Changing);
            }
        }
        Plan {
            changes,
            ..self.plan
        }
    }

    fn take_record_change(&mut self, ip: Ip) -> Change {
        let stored = self.survey.cluster.records.get(&ip);
        Change::Record(Box::new(RecordEdit {
            ip,
            version: stored.map(|record| record.version.clone()),
            from: stored.map(|record| record.spec.clone()),
            to: self.records.remove(&ip),
        }))
    }
}
