//! Installs that the predecessor or an earlier release made.

use serde_json::{Value, json};
use testbed::https::Certificate;

use super::fake_cluster::*;
use crate::model::flavour::Flavour;
use crate::model::id::Kind;
use crate::model::json::{items, text};
use crate::model::workload::{INI_KEY, Workload};
use crate::plan::{Options, proxy, template};
use crate::reasons::Reason;

#[test]
fn an_adopted_template_gets_only_what_each_change_needs() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.use_foreign_templates();
    for workload in Workload::ALL {
        cluster.pod(workload)["tolerations"] = json!([{"key": "theirs"}]);
    }
    assert_eq!(cluster.settle(), NONE);

    cluster.configure("[nsx_node_agent]\nuse_nsx_ovs_kernel_module = True");
    assert_eq!(cluster.settle(), [BOOTSTRAP, AGENT]);
    assert!(
        cluster
            .pod(Workload::Bootstrap)
            .to_string()
            .contains("/usr/src")
    );

    let authority = Certificate::self_signed().unwrap().pem();
    cluster.store_secret(
        "nsx-secret",
        json!({"tls.ca": authority, "password": "new"}),
    );
    assert_eq!(cluster.settle(), [NCP]);
    let files = cluster.pod(Workload::Ncp)["volumes"][0].to_string();
    assert!(
        files.contains("nsx-cert/tls.ca") && !files.contains("configMap"),
        "{files}"
    );

    cluster.site.proxy = vec![("HTTPS_PROXY".into(), "http://proxy".into())];
    assert_eq!(cluster.settle(), [NCP]);
    cluster.site.image = "ncp:4.2.1".into();
    assert_eq!(cluster.settle(), ALL);
    for workload in Workload::ALL {
        let pod = cluster.pod(workload);
        assert_eq!(pod["containers"][0]["image"], "ncp:4.2.1");
        assert_eq!(
            pod["containers"][0]["livenessProbe"]["exec"]["command"][0],
            "old"
        );
        assert_eq!(pod["tolerations"], json!([{"key": "theirs"}]));
    }
}

#[test]
fn a_default_that_an_earlier_release_lacked_restarts_no_agent() {
    const LINE: &str = "enable_ovs_mcast_snooping = false\n";
    for is_takeover in [true, false] {
        let mut cluster = FakeCluster::installed(Flavour::OpenShift);
        if is_takeover {
            cluster.forget_records();
        }
        let id = Kind::ConfigMap.named("nsx-node-agent-config");
        let file = &mut cluster.objects.get_mut(&id).unwrap()["data"][INI_KEY];
        *file = text(file).replace(LINE, "").into();
        assert_eq!(cluster.settle(), NONE);
        // Otherwise it was an edit of our file, and is repaired.
        let is_repaired = text(&cluster.objects[&id]["data"][INI_KEY]).contains(LINE);
        assert_eq!(is_repaired, !is_takeover);
    }
}

#[test]
fn a_lost_or_edited_file_restarts_no_pod_that_runs_with_an_exception() {
    // Each row has a part of our file, what the pods run with instead, and what the user's file says.
    for (ours, theirs, stated) in [
        ("enable_ovs_mcast_snooping = false\n", "", ""),
        (
            "[DEFAULT]",
            "[DEFAULT]\nloglevel = info",
            "[DEFAULT]\nloglevel = info",
        ),
        (
            "[DEFAULT]",
            "[DEFAULT]\nloglevel = <None>",
            "[DEFAULT]\nloglevel = <None>",
        ),
        (
            "[nsx_v3]",
            "[nsx_v3]\nservice_size = XLARGE",
            "service_size = XLARGE",
        ),
    ] {
        for start_from in [FakeCluster::forget_records, FakeCluster::backdate_records] {
            let mut cluster = FakeCluster::installed(Flavour::OpenShift);
            cluster.edit_files(ours, theirs);
            cluster.configure(stated);
            start_from(&mut cluster);
            assert_eq!(cluster.settle(), NONE, "{theirs}");

            cluster.edit_files("mtu = 1500", "mtu = 1400");
            assert_eq!(cluster.settle(), NONE, "{theirs}");
            cluster
                .objects
                .retain(|id, _| !applied_config_maps().contains(id));
            assert_eq!(cluster.settle(), NONE, "{theirs}");
            assert!(
                applied_config_maps()
                    .iter()
                    .all(|id| cluster.objects.contains_key(id)),
                "{theirs}"
            );
        }
    }
}

#[test]
fn an_edit_of_an_adopted_image_is_reverted_and_no_more() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.use_foreign_templates();
    cluster.settle();
    let before = cluster.workload(Workload::Agent)["spec"]["template"].clone();
    cluster.pod(Workload::Agent)["containers"][0]["image"] = "ncp:debug".into();
    assert_eq!(cluster.settle(), [AGENT]);
    let after = &cluster.workload(Workload::Agent)["spec"]["template"];
    assert_eq!(template::differences(&before, after), NONE);
}

#[test]
fn a_password_reaches_only_ncps_own_volume_and_outlives_an_undo() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.use_foreign_templates();
    let others = [
        json!({"name": "ca", "configMap": {"name": "trusted-ca"}}),
        json!({"name": "token", "secret": {"secretName": "theirs"}}),
        json!({"name": "sidecars", "configMap": {"name": "nsx-ncp-config"}}),
    ];
    let source = json!({"configMap": {"name": "extra"}});
    let push = |list: &mut Value, item: Value| list.as_array_mut().unwrap().push(item);
    let pod = cluster.pod(Workload::Ncp);
    for volume in &others {
        push(&mut pod["volumes"], volume.clone());
    }
    push(
        &mut pod["volumes"][0]["projected"]["sources"],
        source.clone(),
    );
    push(
        &mut pod["containers"][0]["volumeMounts"],
        json!({"name": "ca", "mountPath": "/ca"}),
    );
    cluster.settle();
    let first = cluster.workload(Workload::Ncp).clone();

    cluster.store_secret("nsx-secret", json!({"password": "swordfish"}));
    assert_eq!(cluster.settle(), [NCP]);
    let volumes = cluster.pod(Workload::Ncp)["volumes"].clone();
    assert!(items(&volumes).ends_with(&others), "{volumes}");
    assert!(items(&volumes[0]["projected"]["sources"]).contains(&source));

    *cluster.workload(Workload::Ncp) = first;
    assert!(
        cluster
            .plan()
            .findings
            .iter()
            .any(|finding| finding.reason == Reason::EditReverted)
    );
    assert_eq!(cluster.settle(), [NCP]);
    assert_eq!(cluster.pod(Workload::Ncp)["volumes"], volumes);
}

#[test]
fn an_ncp_that_is_found_bypassing_the_clusters_proxy_goes_on_so() {
    for start_from in [
        FakeCluster::use_foreign_templates,
        FakeCluster::backdate_records,
    ] {
        let mut cluster = FakeCluster::installed(Flavour::OpenShift);
        start_from(&mut cluster);
        // The role may allow the Proxy only later.
        assert_eq!(cluster.settle(), NONE);
        for url in ["http://proxy", "http://another"] {
            cluster.set_proxy(json!({"httpsProxy": url}));
            assert_eq!(cluster.settle(), NONE);
        }
        cluster.configure("nsx_api_password = other");
        assert_eq!(cluster.settle(), [NCP]);
        assert_eq!(proxy::running_variables(&cluster.objects), []);
        assert!(proxy::cluster_proxy(&cluster.site, &cluster.objects).is_none());

        // A proxy that is set up later is followed.
        let mut cluster = FakeCluster::installed(Flavour::OpenShift);
        start_from(&mut cluster);
        cluster.set_proxy(json!({}));
        assert_eq!(cluster.settle(), NONE);
        cluster.set_proxy(json!({"httpsProxy": "http://proxy"}));
        assert_eq!(cluster.settle(), [NCP]);
    }
}

#[test]
fn a_joining_node_restarts_ncp_only_if_no_replica_is_available() {
    for start_from in [
        FakeCluster::use_foreign_templates,
        FakeCluster::backdate_records,
    ] {
        for (available, expected) in [(1, &[BOOTSTRAP, AGENT][..]), (0, ALL)] {
            let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
            start_from(&mut cluster);
            for workload in Workload::ALL {
                cluster.pod(workload)["tolerations"] = Value::Null;
            }
            assert_eq!(cluster.settle(), NONE);
            cluster.workload(Workload::Ncp)["status"] = json!({"availableReplicas": available});
            let options = Options {
                has_node_kept_out: true,
                ..Options::default()
            };
            let mut changes = cluster.plan_with(options).changes;
            changes.retain(|change| !change.restarts.is_empty());
            let restarted: Vec<_> = changes.into_iter().map(|change| change.id.name).collect();
            assert_eq!(restarted, expected);
        }
    }
}
