//! Inputs that are missing, refused, paused or undecodable.

use operator_kit::cluster::{Metadata, Undecodable};
use serde_json::json;

use super::fake_cluster::*;
use crate::model::flavour::Flavour;
use crate::model::id::{Id, Kind};
use crate::model::json::items;
use crate::model::site::Site;
use crate::model::workload::Workload;
use crate::plan::{Basis, Options, Plan, objects, plan};
use crate::reasons::Reason;

#[test]
fn without_an_ncp_install_only_an_early_openshift_install_goes_on() {
    let mut cluster = FakeCluster::installed(Flavour::OpenShift);
    cluster.objects.remove(&cluster.site.install());
    let lost = cluster.plan();
    assert!(lost.changes.is_empty());
    assert_eq!(lost.findings[0].reason, Reason::NoNcpInstallCRD);

    // Workloads that we find keep their replicas.
    cluster.forget_records();
    assert_eq!(cluster.settle(), NONE);
    assert_eq!(cluster.workload(Workload::Ncp)["spec"]["replicas"], 1);

    // A new install gets the early defaults.
    for workload in Workload::ALL {
        cluster.objects.remove(&workload.id());
    }
    cluster.settle();
    assert_eq!(cluster.workload(Workload::Ncp)["spec"]["replicas"], 3);
    assert_eq!(items(&cluster.pod(Workload::Agent)["tolerations"]).len(), 5);
}

#[test]
fn either_input_pauses_the_install() {
    for input in [Site::install, Site::config_map] {
        let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
        cluster.configure("[coe]\nloglevel = DEBUG\n");
        assert!(!cluster.plan().changes.is_empty());
        cluster.objects.get_mut(&input(&cluster.site)).unwrap()["metadata"]["annotations"] =
            json!({"fairlead.dev/paused": "true"});
        let Plan {
            changes, findings, ..
        } = cluster.plan();
        assert!(changes.is_empty());
        assert_eq!(findings[0].reason, Reason::Paused);
    }
}

#[test]
fn a_list_in_brackets_is_refused() {
    for (list, is_valid) in [
        ("[pool]", false),
        ("[10.4.0.0/16]", false),
        ("[fd00::/64]", false),
        ("['a', 'b']", false),
        ("[]", true),
        ("[fd00::1], [fd00::2]:53", true),
        ("[prod] pool", true),
    ] {
        let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
        cluster.configure(&format!("external_ip_pools_lb = {list}"));
        assert_eq!(cluster.plan().inputs.is_some(), is_valid, "{list}");
    }
}

fn plan_while_undecodable(cluster: &FakeCluster, id: &Id) -> Plan {
    let mut observed = cluster.observed();
    observed.objects.remove(id);
    let undecodable = Undecodable::new("Object", Metadata::default(), "its time is out of range");
    observed.undecodable.insert(id.clone(), undecodable);
    plan(&cluster.site, &observed, Options::default())
}

#[test]
fn no_undecodable_object_counts_as_absent() {
    let cluster = FakeCluster::installed(Flavour::OpenShift);
    for id in objects::ids(&cluster.site) {
        let plan = plan_while_undecodable(&cluster, &id);
        assert!(plan.changes.is_empty(), "{id}: {:?}", plan.changes);
        let reasons: Vec<_> = plan.findings.iter().map(|finding| finding.reason).collect();
        assert_eq!(reasons, [Reason::Undecodable], "{id}");
    }
}

#[test]
fn an_undecodable_role_holds_no_edit_back() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.configure("[coe]\nloglevel = DEBUG");
    let plan = plan_while_undecodable(&cluster, &Kind::Role.named("ncp-exec-role"));
    assert!(
        plan.changes
            .iter()
            .any(|change| change.id == Workload::Ncp.id())
    );
}

#[test]
fn an_idle_plan_is_reused_after_progress_and_after_nothing_else() {
    let mut cluster = FakeCluster::installed(Flavour::OpenShift);
    cluster.set_proxy(json!({}));
    let basis = Basis::of(&cluster.observed(), false);
    cluster.set_status(Workload::Agent, 4, 2);
    cluster.workload(Workload::Agent)["metadata"]["resourceVersion"] = "2".into();
    assert!(Basis::of(&cluster.observed(), false) == basis);
    assert!(Basis::of(&cluster.observed(), true) == basis);

    // A node that is kept out matters once the agents lack their tolerations.
    cluster.pod(Workload::Agent)["tolerations"] = json!([]);
    assert!(Basis::of(&cluster.observed(), true) != Basis::of(&cluster.observed(), false));

    let edits: [fn(&mut FakeCluster); 4] = [
        |cluster| cluster.pod(Workload::Agent)["hostNetwork"] = false.into(),
        |cluster| cluster.forget_records(),
        |cluster| cluster.set_proxy(json!({"httpsProxy": "http://proxy"})),
        |cluster| cluster.configure("[coe]\nloglevel = DEBUG"),
    ];
    for edit in edits {
        let before = Basis::of(&cluster.observed(), false);
        edit(&mut cluster);
        assert!(Basis::of(&cluster.observed(), false) != before);
    }
}

#[test]
fn no_pod_network_is_removed_without_confirmation() {
    let histories: [fn(&mut FakeCluster); 4] = [
        |_| {},
        FakeCluster::forget_records,
        FakeCluster::backdate_records,
        |cluster| cluster.edit_files("10.9.0.0/16", "edited"),
    ];
    for history in histories {
        for both in [
            "container_ip_blocks = 10.4.0.0/16, 10.9.0.0/16",
            "no_snat_ip_blocks = 10.9.0.0/16",
        ] {
            let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
            cluster.configure(both);
            assert_eq!(cluster.settle(), [NCP]);
            history(&mut cluster);
            cluster.configure("");
            let plan = cluster.plan();
            assert!(plan.changes.is_empty(), "{both}");
            assert!(plan.findings[0].cause.contains("10.9.0.0/16"), "{both}");
        }
    }
}
