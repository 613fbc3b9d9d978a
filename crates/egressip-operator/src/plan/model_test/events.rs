//! What users, administrators and AWS do to the model at random.

use std::sync::Arc;

use super::{Model, NAMESPACES, aws, openshift};
use crate::model::address_list::{self, join};
use crate::model::cluster::{Meta, Namespace};
use crate::model::mode::Mode;
use crate::model::names::NAMESPACE_FINALIZER;
use crate::plan::change::{Change, Edit, RecordEdit};
use crate::plan::predict::assume_in_cluster;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NamespaceEdit {
    OptIn,
    ListOtherAddresses,
    ListNonsense,
    /// `kubectl replace` with a manifest that has only the opt-in.
    ReplaceKeepingOptIn,
    OptOut,
    /// `kubectl replace` with a manifest that has nothing of ours.
    ReplaceLosingOptIn,
    Delete,
}

impl Model {
    pub(super) fn random_event(&mut self) {
        let name = self.rng.choice(NAMESPACES).unwrap();
        let node = self
            .rng
            .choice(self.cluster.nodes.keys())
            .cloned()
            .unwrap_or_default();
        let event = self.rng.u8(..21);
        let subnet = self.rng.usize(..2);
        self.note(format!("event {event} for {name}, {node}"));
        match event {
            0..=3 => self.edit_namespace(name, NamespaceEdit::OptIn),
            4 | 5 => self.edit_namespace(name, NamespaceEdit::ListOtherAddresses),
            6 => self.edit_namespace(name, NamespaceEdit::ListNonsense),
            7 => self.edit_namespace(name, NamespaceEdit::ReplaceKeepingOptIn),
            8 => self.edit_namespace(name, NamespaceEdit::OptOut),
            9 => self.edit_namespace(name, NamespaceEdit::ReplaceLosingOptIn),
            10 => self.edit_namespace(name, NamespaceEdit::Delete),
            11 | 12 => {
                if let Some(node) = Arc::make_mut(&mut self.cluster.nodes).get_mut(&node) {
                    node.is_ready = !node.is_ready;
                }
            }
            13 => self.aws.stop(&node, &mut self.cluster),
            14 => {
                openshift::leave(&mut self.cluster, &node);
                if self.rng.bool() {
                    self.aws.terminate(&node);
                }
            }
            15 | 16 => self.add_node(subnet),
            17 | 18 => self.give_address_to_stranger(subnet, &node),
            19 => self.back_up(),
            _ => {
                if let Some(&ip) = self.rng.choice(self.cluster.cloud_ips.keys()) {
                    openshift::delete_config(&mut self.cluster, &mut self.aws, ip);
                }
            }
        }
    }

    fn give_address_to_stranger(&mut self, subnet: usize, node: &String) {
        // Half of the time, AWS hands out just the address that we are about to ask for.
        let ip = match self.rng.choice(self.cluster.records.keys()) {
            Some(&ours) if self.rng.bool() => ours,
            _ => aws::any_address(subnet, &mut self.rng),
        };
        // It goes on a node only where it cannot be taken for ours.
        let is_ambiguous = self.cluster.records.contains_key(&ip) || self.mode != Mode::Sdn;
        self.aws.occupy(ip, (!is_ambiguous).then_some(node));
    }

    fn edit_namespace(&mut self, name: &str, edit: NamespaceEdit) {
        let new = Namespace {
            uid: format!("{name}-{}", self.second),
            created: self.second as i64,
            ..Namespace::default()
        };
        let namespaces = Arc::make_mut(&mut self.cluster.namespaces);
        let namespace = namespaces.entry(name.to_owned()).or_insert(Box::new(new));
        let promised = self.promised.entry(name.to_owned()).or_default();
        match edit {
            _ if namespace.meta.is_terminating => {}
            NamespaceEdit::OptIn => namespace.is_opted_in = true,
            NamespaceEdit::ListOtherAddresses => {
                let mut ips = address_list::parse_or_empty(namespace.addresses.as_deref());
                ips.retain(|_| self.rng.bool());
                ips.push(aws::any_address(self.rng.usize(..2), &mut self.rng));
                namespace.is_opted_in = true;
                namespace.addresses = Some(join(&ips));
                promised.retain(|ip, _| ips.contains(ip));
            }
            NamespaceEdit::ListNonsense => namespace.addresses = Some("10.0.0.300".into()),
            NamespaceEdit::ReplaceKeepingOptIn | NamespaceEdit::ReplaceLosingOptIn => {
                namespace.is_opted_in &= edit == NamespaceEdit::ReplaceKeepingOptIn;
                namespace.addresses = None;
                namespace.meta = Meta::default();
            }
            NamespaceEdit::OptOut => namespace.is_opted_in = false,
            NamespaceEdit::Delete => namespace.meta.is_terminating = true,
        }
        // Whoever removes the opt-in and leaves the finalizer means it. Without the finalizer, only
        // what is live is kept.
        let has_opted_out = !namespace.is_opted_in && namespace.meta.has(NAMESPACE_FINALIZER);
        if has_opted_out || namespace.meta.is_terminating {
            promised.clear();
        } else if !namespace.is_opted_in {
            promised.retain(|ip, was_live| *was_live && self.cluster.records.contains_key(ip));
        }
        let line = format!("{namespace:?}");
        self.note(line);
    }

    /// Empties the API server of namespaces and records. They come back one a second, with new UIDs.
    fn back_up(&mut self) {
        if self
            .cluster
            .namespaces
            .values()
            .any(|namespace| namespace.meta.is_terminating)
        {
            return;
        }
        // Until its record is back, nothing shows that an address which was never live is spoken for.
        for promised in self.promised.values_mut() {
            promised.retain(|_, was_live| *was_live);
        }
        for (name, namespace) in std::mem::take(Arc::make_mut(&mut self.cluster.namespaces)) {
            let to = Namespace {
                uid: format!("{name}-{}", self.second),
                ..*namespace
            };
            let from = to.clone();
            self.backup
                .push(Change::Namespace(Box::new(Edit { name, from, to })));
        }
        for (ip, record) in std::mem::take(Arc::make_mut(&mut self.cluster.records)) {
            self.backup.push(Change::Record(Box::new(RecordEdit {
                ip,
                version: None,
                from: None,
                to: Some(record.spec),
            })));
        }
    }

    /// Brings back any one object of the backup. A restore skips what exists.
    pub(super) fn restore_one(&mut self) {
        let change = self.backup.swap_remove(self.rng.usize(..self.backup.len()));
        self.note(format!("restore {change}"));
        let exists =
            matches!(&change, Change::Record(edit) if self.cluster.records.contains_key(&edit.ip));
        if !exists {
            let now = self.wall_clock();
            assume_in_cluster(&change, &mut self.cluster, now);
        }
    }
}
