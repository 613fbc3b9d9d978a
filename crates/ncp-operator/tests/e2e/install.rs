//! Installing, reporting and repairing.

use testbed::openshift::install_config_crds;

use crate::world::*;

#[tokio::test]
async fn on_openshift_the_inputs_arrive_in_any_order_while_nsx_is_down() -> Result<()> {
    let mut world = World::new("").await?;
    let scratch = Scratch::new()?;
    world.operator = world.operator.clone().env(
        "OS_RELEASE_FILE",
        scratch.write("os-release", "ID=\"rhel\"\nOPENSHIFT_VERSION=\"4.19\"\n")?,
    );
    world.nsx.hosts[0].stop();
    world.kubelet.start_pods(false);
    let operator = world.operator.start().await?;
    operator.logs("there is no Network cluster").await?;
    assert_eq!(operator.probe("/readyz").await?, 200);

    let says = async |type_, reason| {
        world
            .condition("ClusterOperator", "nsx-ncp", type_, reason)
            .await
    };
    install_config_crds(&world.cluster).await?;
    assert_has(
        &says("Degraded", "NoClusterConfig").await?,
        &["Network cluster", "nsx-ncp-operator-config"],
    );
    world.set_network(&["10.10.0.0/14", "fd01::/48"]).await?;
    let theirs = json!({
        "clusterNetwork": [{"cidr": "10.10.0.0/14", "hostPrefix": 23}],
        "migration": {"networkType": "OVNKubernetes"},
    });
    world
        .patch("Network", "cluster", json!({"status": theirs}))
        .await?;
    says("Degraded", "NoOperatorConfig").await?;
    assert!(world.get("Namespace", "nsx-system").await?.is_null());

    // With no NcpInstall, the early defaults apply: three replicas, and tagging.
    world.configure("").await?;
    assert_has(
        &says("Degraded", "ProcessClusterNodeError").await?,
        &["cannot be reached"],
    );
    says("Available", "Startup").await?;
    world.kubelet.start_pods(true);
    says("Available", "").await?;
    says("Upgradeable", "").await?;
    let pods = world.pods().await?;
    assert_eq!(pods.values().filter(|workload| *workload == NCP).count(), 3);
    assert_eq!(
        world.get("ClusterOperator", "nsx-ncp").await?["status"]["versions"][0]["name"],
        "operator"
    );
    assert_has(
        &world.rendered("nsx-ncp-config").await?,
        &[
            "adaptor = openshift4",
            "container_ip_blocks = 10.10.0.0/14,fd01::/48",
        ],
    );
    let network = world.get("Network", "cluster").await?;
    assert_eq!(
        network["status"],
        json!({
            "networkType": "NCP",
            "serviceNetwork": ["172.30.0.0/16"],
            "clusterNetworkMTU": 1500,
            "migration": theirs["migration"],
            "clusterNetwork": [theirs["clusterNetwork"][0], {"cidr": "fd01::/48"}],
        })
    );
    assert_eq!(
        world.get("DaemonSet", AGENT).await?["metadata"]["ownerReferences"][0]["uid"],
        network["metadata"]["uid"]
    );
    assert_eq!(
        world.get("Namespace", "nsx-system").await?["metadata"]["labels"]["openshift.io/run-level"],
        "0"
    );

    let before = world.pods().await?;
    let example = testbed::workspace_root()?
        .join("manifests/ncp-operator/openshift-install/nsx-ncp-operator-02-install.yaml");
    world
        .cluster
        .apply(
            "",
            &std::fs::read_to_string(example)?.replace("addNodeTag: true", "addNodeTag: false"),
        )
        .await?;
    assert_eq!(world.restarted(&operator, &before).await?, [""; 0]);
    let before = world.pods().await?;
    world.set_network(&["10.10.0.0/14"]).await?;
    eventually("the refusal", async || {
        let message = says("Degraded", "InvalidOperatorConfig").await?;
        ensure!(message.contains("fd01::/48"), "{message}");
        Ok(())
    })
    .await?;
    operator.sweeps(1).await?;
    assert_eq!(world.pods().await?, before);
    assert_has(&world.rendered("nsx-ncp-config").await?, &["fd01::/48"]);

    let mut confirmed = config_map(&world.ini(""));
    confirmed["metadata"]["annotations"] = json!({"ncp.fairlead.dev/remove-networks": "fd01::/48"});
    let scratch = Scratch::new()?;
    let file = scratch.write("confirmed.json", &confirmed.to_string())?;
    let plan = ["plan", "-f", file.to_str().unwrap()];
    assert_has(
        &world.operator.output(&plan).await?.stdout,
        &["NetworkRemoved", "restarts: nsx-ncp\n"],
    );
    world.cluster.apply(INPUTS, &confirmed.to_string()).await?;
    assert_eq!(world.restarted(&operator, &before).await?, [NCP]);
    assert_has(&world.says("Ready", "Converged").await?, &["fd01::/48"]);
    let events = world.cluster.events(INPUTS, "ncp-install").await?;
    let warnings = events
        .iter()
        .filter(|event| event.starts_with("Warning NetworkRemoved") && event.contains("fd01::/48"));
    assert_eq!(warnings.count(), 1, "{events:#?}");
    world.is_idle(&operator).await?;

    world
        .cluster
        .kubectl_line("-n nsx-system-operator delete ncpinstall ncp-install")
        .await?;
    says("Degraded", "NoNcpInstallCRD").await?;
    world.is_idle(&operator).await?;
    assert_eq!(world.get("Deployment", NCP).await?["spec"]["replicas"], 1);
    Ok(())
}

#[tokio::test]
async fn on_kubernetes_drift_is_repaired_and_bad_input_changes_nothing() -> Result<()> {
    let mut world = World::new("ubuntu").await?;
    world.operator = world
        .operator
        .clone()
        .env("HTTPS_PROXY", "http://127.0.0.1:9")
        .env("NO_PROXY", "127.0.0.1");
    let operator = world.install(json!({})).await?;
    let ncp = world.get("Deployment", NCP).await?;
    assert_eq!(ncp["spec"]["replicas"], 1);
    assert_eq!(
        ncp["spec"]["template"]["spec"]["containers"][0]["env"][2],
        json!({"name": "HTTPS_PROXY", "value": "http://127.0.0.1:9"})
    );
    assert_eq!(
        world.get("Secret", "nsx-secret").await?["data"],
        json!({"tls.crt": "", "tls.key": "", "tls.ca": ""})
    );
    let agent_ini = world.rendered("nsx-node-agent-config").await?;
    assert!(!agent_ini.contains("nsx_v3"));
    assert!(world.nsx.journal().is_empty());
    assert_eq!(
        world
            .cluster
            .kubectl_line("get nsxerrors,nsxlocks,ncpconfigs,lb,lbm,net-attach-def -o name")
            .await?,
        ""
    );
    world.is_idle(&operator).await?;

    let before = world.pods().await?;
    let rendered = world.rendered("nsx-ncp-config").await?;
    let role = world.get("ClusterRole", "ncp-patch-role").await?;
    world
        .patch(
            "ConfigMap",
            "nsx-ncp-config",
            json!({"data": {"ncp.ini": "[coe]\ncluster = other"}}),
        )
        .await?;
    world
        .patch("ClusterRole", "ncp-patch-role", json!({"rules": []}))
        .await?;
    let deleted =
        "configmap/nsx-node-agent-config secret/lb-secret rolebinding/ncp-exec-role-binding";
    world
        .cluster
        .kubectl_line(&format!("-n nsx-system delete {deleted}"))
        .await?;
    world
        .cluster
        .kubectl_line("delete crd nsxlocks.nsx.vmware.com")
        .await?;
    world
        .cluster
        .kubectl_line("-n nsx-system delete daemonset nsx-ncp-bootstrap")
        .await?;
    assert_eq!(world.restarted(&operator, &before).await?, [BOOTSTRAP]);
    assert_eq!(world.rendered("nsx-ncp-config").await?, rendered.clone());
    assert_eq!(
        &world.get("ClusterRole", "ncp-patch-role").await?["rules"],
        &role["rules"]
    );
    let get = format!("-n nsx-system get {deleted} crd/nsxlocks.nsx.vmware.com");
    world.cluster.kubectl_line(&get).await?;

    let six_errors = "tier0_gateway =\n  oops = 1\n[coe]\ncluster = renamed\n[ha]\nenable = maybe\n\
                      [nsx_node_agent]\nmtu = big\n[DEFAULT]\nlog_file = x";
    world.configure(six_errors).await?;
    let parts = [
        "line 13",
        "tier0_gateway or",
        "set it back to \"prod\"",
        "ha.enable",
        "mtu",
        "log_file",
    ];
    let message = world.is_degraded("InvalidOperatorConfig", &parts).await?;
    assert_eq!(message.lines().count(), parts.len());
    world.says("Available", "").await?;
    world.is_idle(&operator).await?;
    assert_eq!(world.rendered("nsx-ncp-config").await?, rendered);

    world.configure("[ha]\nenable = no").await?;
    for (asked, running) in [(0, 0), (3, 1)] {
        world.set_install(json!({"ncpReplicas": asked})).await?;
        eventually_eq("the replicas", running, async || {
            Ok(world.get("Deployment", NCP).await?["spec"]["replicas"].clone())
        })
        .await?;
        world.says("Ready", "Converged").await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_unknown_system_and_a_hung_rollout_are_reported() -> Result<()> {
    let mut world = World::new("").await?;
    let scratch = Scratch::new()?;
    world.configure("").await?;
    world.set_install(json!({})).await?;
    let operator = world
        .operator
        .clone()
        .env("OS_RELEASE_FILE", scratch.write("os-release", "ID=alpine")?)
        .start()
        .await?;
    world
        .is_degraded("InternalError", &["no supported system", "--flavour"])
        .await?;
    operator.stop().await?;

    // No event and no resync comes to tell that the time is up.
    world.kubelet.start_pods(false);
    world.operator = world
        .operator
        .clone()
        .env("FLAVOUR", "rhel")
        .env("ROLLOUT_TIMEOUT", "3s");
    let operator = world
        .operator
        .clone()
        .env("RESYNC_INTERVAL", "1h")
        .start()
        .await?;
    world
        .is_degraded(
            "RolloutHung",
            &[
                "Deployment nsx-system/nsx-ncp has 1 of 1 pods up to date, and 0 available",
                "DaemonSet nsx-system/nsx-ncp-bootstrap has 1 of 1 pods up to date, and 0 available",
                "DaemonSet nsx-system/nsx-node-agent has 1 of 1 pods up to date, and 0 available",
            ],
        )
        .await?;
    operator.stop().await?;
    let writes = world.cluster.writes_from(INPUTS)?;
    let operator = world.operator.start().await?;
    operator.sweeps(1).await?;
    assert_eq!(
        world.cluster.writes_from(INPUTS)?,
        writes,
        "a restart does not clear it"
    );
    world.kubelet.start_pods(true);
    world.says("Ready", "Converged").await.map(drop)
}
