//! Single histories, for the cases that random ones do not reach.

use operator_kit::cluster::{Metadata, Undecodable};

use super::simulation::{Simulation, Step, TRUSTED, dn};
use crate::model::fabric::Epg;
use crate::model::group::Group;
use crate::model::mark::PREDECESSORS_DESCRIPTION;
use crate::model::policy::Allowed;
use crate::model::resource::{Key, Resource, Spec};
use crate::model::status::Deletion;
use crate::model::usage::Attachments;
use crate::reasons::Reason;
use crate::report;

fn key(name: &str) -> Key {
    Key {
        name: name.into(),
        namespace: TRUSTED.into(),
    }
}

fn undecodable(kind: &str) -> Undecodable {
    Undecodable::new(kind, Metadata::default(), "a value is out of range")
}

impl Simulation {
    /// Creates or edits a managed resource.
    fn write(&mut self, name: &str, profile: &str, master: &str) {
        let spec = Spec {
            master: master.into(),
            profile: Some(profile.into()),
            is_managed: true,
            ..Spec::default()
        };
        self.usage.attachments.entry(dn(profile, name)).or_default();
        self.take(Step::Write {
            key: key(name),
            spec,
        });
        self.settle();
    }

    fn delete(&mut self, names: &[&str]) {
        for name in names {
            self.take(Step::Delete(key(name)));
        }
        self.settle();
    }

    fn resource(&mut self, name: &str) -> &mut Resource {
        self.resource_mut(&key(name))
    }

    fn approve(&mut self, name: &str) {
        self.resource(name).is_approved = true;
        self.settle();
    }

    fn attachments(&mut self, profile: &str, name: &str) -> &mut Attachments {
        self.usage.attachments.get_mut(&dn(profile, name)).unwrap()
    }

    /// Gives the Namespace a pod, and its EPG in the profile `a` an endpoint.
    fn start_pod(&mut self, name: &str) {
        let workloads = self.usage.workloads.as_mut().unwrap();
        workloads.namespaces_with_pods.insert(name.into());
        self.attachments("a", name).has_endpoints = true;
    }

    /// Puts the pods of the Namespace `other` into this EPG.
    fn share(&mut self, name: &str) {
        self.add_namespace("other").group = Group::from(&dn("a", name));
    }

    fn write_status(&mut self, name: &str) {
        let resource = &self.cluster.resources[&key(name)];
        let findings = self.plan(&key(name)).findings;
        let status = report::status(self.inputs(), resource, resource.record(), &findings);
        self.resource(name).status = status;
    }

    fn blocker(&self, name: &str) -> Option<Reason> {
        let findings = self.plan(&key(name)).findings;
        let blocker = findings.iter().find(|finding| finding.blocks())?;
        Some(blocker.reason)
    }

    fn has_epg(&self, name: &str) -> bool {
        self.fabric.epgs.contains_key(&dn("a", name))
    }
}

#[test]
fn a_master_outlasts_an_heir_whose_deletion_waits() {
    for is_cycle in [false, true] {
        let mut simulation = Simulation::new();
        simulation.write("master", "a", "gold");
        simulation.write("web", "a", "master");
        if is_cycle {
            simulation.write("master", "a", "web");
        }
        simulation.share("web");
        simulation.delete(&["master", "web"]);
        assert_eq!(simulation.blocker("web"), Some(Reason::EpgInUse));
        assert_eq!(simulation.blocker("master"), Some(Reason::HeirTerminating));

        simulation.namespaces_mut().remove("other");
        simulation.attachments("a", "web").has_endpoints = true;
        simulation.settle();
        assert!(simulation.has_epg("master"));
        assert!(simulation.has_epg("web"));

        simulation.attachments("a", "web").has_endpoints = false;
        simulation.settle();
        assert!(!simulation.has_epg("master"));
        assert!(!simulation.has_epg("web"));
    }
}

#[test]
fn a_former_epg_waits_for_its_endpoints_and_then_for_approval() {
    let mut simulation = Simulation::new();
    simulation.write("web", "a", "gold");
    simulation.start_pod("web");
    simulation.write("web", "b", "gold");
    assert_eq!(simulation.blocker("web"), Some(Reason::EndpointsRemain));

    simulation.circumstances.are_endpoints_overdue = true;
    simulation.write_status("web");
    // A restart forgets how long the deletion has waited.
    simulation.circumstances.are_endpoints_overdue = false;
    assert_eq!(
        simulation.blocker("web"),
        Some(Reason::DeletionNeedsApproval)
    );
    assert!(simulation.has_epg("web"));

    simulation.approve("web");
    assert!(!simulation.has_epg("web"));
    assert!(!simulation.resource("web").is_approved);
}

#[test]
fn endpoints_that_outlast_their_pods_need_no_approval() {
    for were_pods_pruned_first in [false, true] {
        let mut simulation = Simulation::new();
        simulation.write("web", "a", "gold");
        if !were_pods_pruned_first {
            simulation.start_pod("web");
        }
        simulation.attachments("a", "web").has_endpoints = true;
        simulation.delete(&["web"]);
        assert_eq!(simulation.blocker("web"), Some(Reason::EndpointsRemain));

        simulation.write_status("web");
        simulation.attachments("a", "web").has_endpoints = false;
        simulation.settle();
        assert!(!simulation.has_epg("web"));
    }
}

#[test]
fn an_approval_does_not_cover_a_use_that_shows_later() {
    let mut simulation = Simulation::new();
    simulation.write("web", "a", "gold");
    simulation.start_pod("web");
    // The brake has held the deletion.
    let record = simulation.resource("web").status.record.as_mut().unwrap();
    record.deletion = Some(Deletion::Held);
    simulation.delete(&["web"]);
    simulation.circumstances.are_endpoints_overdue = true;
    simulation.approve("web");
    assert!(!simulation.cluster.namespaces.contains_key("web"));
    assert_eq!(
        simulation.blocker("web"),
        Some(Reason::DeletionNeedsApproval)
    );

    simulation.approve("web");
    assert!(!simulation.has_epg("web"));
}

#[test]
fn a_recreated_epg_is_a_playbooks_only_if_it_was_before() {
    for (description, stays) in [(PREDECESSORS_DESCRIPTION, false), ("", true)] {
        let mut simulation = Simulation::new();
        let epg = Epg {
            annotation: "orchestrator:ansible".into(),
            description: PREDECESSORS_DESCRIPTION.into(),
            bridge_domain: "pods".into(),
            ..Epg::default()
        };
        simulation.fabric.epgs.insert(dn("a", "web"), epg.into());
        simulation.write("web", "a", "gold");
        let epg = simulation.epg_mut(&dn("a", "web"));
        epg.description = description.into();
        simulation.settle();
        assert_eq!(simulation.blocker("web"), None);

        simulation.take(Step::DeleteEpg(dn("a", "web")));
        simulation.settle();
        assert!(simulation.has_epg("web"));
        simulation.delete(&["web"]);
        assert_eq!(simulation.has_epg("web"), stays);
    }
}

#[test]
fn a_lost_link_returns_to_its_master_after_a_status_without_it() {
    for has_epg_vanished in [false, true] {
        let mut simulation = Simulation::new();
        simulation.write("web", "b", "gold");
        simulation.write_status("web");
        simulation.epg_mut(&dn("b", "web")).masters.clear();
        let epgs = &mut simulation.fabric.epgs;
        epgs.insert(dn("b", "gold"), Epg::default().into());
        if has_epg_vanished {
            epgs.remove(&dn("b", "web"));
        }
        simulation.write_status("web");
        simulation.settle();
        let masters = &simulation.fabric.epgs[&dn("b", "web")].masters;
        assert_eq!(masters[0].target, dn("a", "gold").to_string());
    }
}

#[test]
fn a_list_of_masters_may_leave_the_default_epg_out() {
    let mut simulation = Simulation::new();
    simulation.policy.allowed_masters = Some(vec![Allowed::One("gold".parse().unwrap())]);
    simulation.write("web", "a", "kube-default");
    assert_eq!(simulation.blocker("web"), Some(Reason::MasterNotAllowed));
}

#[test]
fn only_a_recorded_owner_goes_on_beside_a_rival_that_cannot_be_decoded() {
    let mut simulation = Simulation::new();
    simulation.write("owner", "a", "gold");
    for name in ["owner", "newcomer"] {
        let rival = Key {
            name: name.into(),
            namespace: "elsewhere".into(),
        };
        simulation
            .cluster
            .undecodable_resources
            .insert(rival, undecodable("AciNamespace"));
    }
    simulation.write("newcomer", "a", "gold");
    assert_eq!(simulation.blocker("owner"), None);
    assert_eq!(simulation.blocker("newcomer"), Some(Reason::Conflict));
    assert!(!simulation.has_epg("newcomer"));
}

#[test]
fn a_namespace_that_cannot_be_decoded_is_neither_created_nor_taken_for_empty() {
    let mut simulation = Simulation::new();
    simulation.write("web", "a", "gold");
    let undecodable_namespaces = &mut simulation.cluster.undecodable_namespaces;
    undecodable_namespaces.insert("odd".into(), undecodable("Namespace"));

    simulation.write("odd", "a", "gold");
    assert_eq!(simulation.blocker("odd"), Some(Reason::Undecodable));
    assert!(!simulation.cluster.namespaces.contains_key("odd"));
    assert_eq!(simulation.blocker("web"), None);

    simulation.delete(&["web"]);
    assert_eq!(simulation.blocker("web"), Some(Reason::Undecodable));
    assert!(simulation.has_epg("web"));
}

#[test]
fn a_status_without_stored_findings_still_remembers_that_approval_was_asked_for() {
    let mut simulation = Simulation::new();
    simulation.write("web", "a", "gold");
    simulation.start_pod("web");
    simulation.write("web", "b", "gold");
    simulation.circumstances.are_endpoints_overdue = true;
    simulation.write_status("web");

    simulation.circumstances.are_endpoints_overdue = false;
    simulation.resource("web").status.findings.clear();
    assert_eq!(
        simulation.blocker("web"),
        Some(Reason::DeletionNeedsApproval)
    );
}
