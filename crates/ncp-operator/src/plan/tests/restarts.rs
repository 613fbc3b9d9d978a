//! Which edit restarts which pods.

use base64::prelude::*;
use serde_json::json;
use testbed::https::Certificate;

use super::fake_cluster::*;
use crate::model::flavour::Flavour;
use crate::model::id::Kind;
use crate::model::workload::Workload;
use crate::plan::record;

#[test]
fn each_edit_restarts_what_the_table_says_once_wherever_the_operator_dies() {
    let table: [(&str, &[&str]); 17] = [
        ("# a comment\n\n[NSX_V3]\nnsx_api_managers: \"a,b,\"", &[]),
        (
            "[ha]\nenable = yes\n[nsx_node_agent]\nmtu = 1500\n[k8s]\nca_file =",
            &[],
        ),
        (
            "[elsewhere]\nk = v\n[nsx_v3]\nmulti_t0 = True\npolicy_nsxapi = False",
            &[],
        ),
        ("[nsx_node_agent]\nmtu = 01500", &[]),
        ("nsx_api_password = other", &[NCP]),
        ("[vc]\nunknown = 1", &[NCP]),
        ("[ha]\nenable = off", &[NCP]),
        ("[k8s]\nloglevel = DEBUG\n[coe]\nloglevel = DEBUG", &[NCP]),
        ("[k8s]\napiserver_host_port = 1", &[NCP, AGENT]),
        ("[k8s]\nenable_hostport_snat = on", &[NCP, AGENT]),
        ("[coe]\nconnect_retry_timeout = 1", &[NCP, AGENT]),
        ("[DEFAULT]\ndebug = true", &[NCP, AGENT]),
        ("[DEFAULT]\nlog_dir = /logs", ALL),
        ("[nsx_kube_proxy]\nx = 1", &[AGENT]),
        ("[nsx_node_agent]\novs_operation_timeout = 9", &[AGENT]),
        ("[nsx_node_agent]\nmtu = 9000", &[BOOTSTRAP, AGENT]),
        (
            "[nsx_node_agent]\nuse_nsx_ovs_kernel_module = True",
            &[BOOTSTRAP, AGENT],
        ),
    ];
    for (edit, restarted) in table {
        for (is_takeover, dies_after) in [(false, 1), (false, 2), (true, 2), (true, 4)] {
            let mut cluster = FakeCluster::installed(Flavour::Rhel);
            if is_takeover {
                cluster.forget_records();
            }
            cluster.configure(edit);
            let before_crash = cluster.apply_at_most(dies_after);
            let after_crash = cluster.settle();
            assert_eq!([before_crash, after_crash].concat(), restarted, "{edit}");
        }
    }
}

#[test]
fn a_secret_restarts_ncp_alone_and_an_image_restarts_all() {
    let mut cluster = FakeCluster::installed(Flavour::OpenShift);
    cluster.store_secret("lb-secret", json!({"tls.crt": "", "tls.key": ""}));
    assert_eq!(cluster.settle(), NONE);
    let pairs = [
        Certificate::self_signed().unwrap(),
        Certificate::self_signed().unwrap(),
    ];
    for pair in &pairs {
        cluster.store_secret("nsx-secret", json!({"tls.ca": pair.pem()}));
        assert_eq!(cluster.settle(), [NCP]);
    }

    // Early releases had certificates in ncp.ini, in base64 that may go on over several lines.
    let crt = BASE64_STANDARD.encode(pairs[0].pem());
    let key = BASE64_STANDARD.encode(&pairs[0].key_pem);
    let (start, rest) = crt.split_at(60);
    cluster.configure(&format!(
        "[operator]\nlb_default_cert = {start}\n {rest}\nlb_priv_key = {key}"
    ));
    assert_eq!(cluster.settle(), [NCP]);
    assert_eq!(
        cluster.objects[&Kind::Secret.named("lb-secret")]["data"],
        json!({"tls.crt": crt, "tls.key": key})
    );
    cluster.site.image = "ncp:2".into();
    assert_eq!(cluster.settle(), ALL);
}

#[test]
fn a_restart_by_the_predecessor_during_a_rollback_is_not_repeated() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    let ours = cluster.objects[&Workload::Agent.id()]["metadata"].clone();
    cluster.configure("[nsx_kube_proxy]\nx = 1");
    cluster.settle();
    cluster.objects.get_mut(&Workload::Agent.id()).unwrap()["metadata"] = ours;
    assert_eq!(cluster.settle(), NONE);
}

#[test]
fn the_stored_record_keeps_its_form() {
    let cluster = FakeCluster::installed(Flavour::Ubuntu);
    assert_eq!(
        cluster.objects[&Workload::Ncp.id()]["metadata"]["annotations"][record::ANNOTATION],
        r#"{"has_login":true,"immutable":{"coe.cluster":"prod","nsx_v3.l4_lb_auto_scaling":"True"},"placement":"Stated","pod_networks":["10.4.0.0/16"],"settings":"0add62c716a6108c07a362a9da3fa455","stamp":""}"#
    );
}

#[test]
fn a_correction_that_reads_alike_still_reaches_ncp() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.forget_records();
    cluster.edit_files("hunter2", "pa$word");
    cluster.edit_files("[DEFAULT]", "[DEFAULT]\ndebug =");
    cluster.configure("nsx_api_password = pa$$word");
    assert_eq!(cluster.settle(), [NCP]);
    assert!(
        !cluster.objects[&Kind::ConfigMap.named("nsx-node-agent-config")]
            .to_string()
            .contains("debug")
    );
}
