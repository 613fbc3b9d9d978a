//! The chart, and the folder for openshift-install that is made from it.

use crate::world::*;

#[tokio::test]
async fn the_chart_ships_the_crd_that_the_binary_prints() -> Result<()> {
    Chart::check_crd(NAME, &binary()).await
}

/// openshift-install reads one object from each file. `FAIRLEAD_UPDATE=1` rewrites them.
#[tokio::test]
async fn the_installer_folder_is_the_charts_and_brings_the_network_up() -> Result<()> {
    let mut world = World::bare(Cluster::start().await?).await?;
    let folder = testbed::workspace_root()?.join("manifests/ncp-operator/openshift-install");
    let values = json!({"flavour": "openshift", "apiServer": {"host": "api-int.CLUSTER.DOMAIN"}});
    for object in world.chart(values).render().await? {
        let path = folder.join(format!("nsx-ncp-operator-10-{}.yaml", object["kind"].as_str().unwrap().to_lowercase()));
        if std::env::var_os("FAIRLEAD_UPDATE").is_some() {
            std::fs::write(&path, serde_saphyr::to_string(&object)?)?;
        }
        assert_eq!(
            serde_saphyr::from_str::<Value>(&std::fs::read_to_string(&path)?)?,
            object,
            "run this test with FAIRLEAD_UPDATE=1"
        );
    }

    // As the installer does: again, until all are accepted.
    eventually("the folder", async || {
        world.cluster.kubectl(&["apply", "-f", folder.to_str().unwrap()]).await?.success()
    })
    .await?;
    testbed::openshift::install_config_crds(&world.cluster).await?;
    world.set_network(&["10.4.0.0/16"]).await?;
    let port = world.add_node(0).await?;
    let pods = world.cluster.api("v1", "Pod", Some(INPUTS));
    let pod =
        json!(eventually("the pod", async || pods.list(&Default::default()).await?.items.pop().context("none")).await?);
    assert_eq!(
        (&pod["spec"]["hostNetwork"], &pod["metadata"]["labels"]["name"]),
        (&json!(true), &json!("nsx-ncp-operator"))
    );
    world.operator = world.operator.clone().as_pod(&world.cluster, &pod).await?.without_env("KUBERNETES_SERVICE_HOST");

    let replicas = [world.operator.start().await?, world.operator.start().await?];
    world.is_degraded("InvalidOperatorConfig", &["coe.cluster is required"]).await?;
    world.configure("").await?;
    world.says("Ready", "Converged").await?;
    world.is_tagged(&port, "node-0").await?;
    assert_eq!(replicas[0].metric("fairlead_active").await? + replicas[1].metric("fairlead_active").await?, 1.0);
    Ok(())
}

#[tokio::test]
async fn on_kubernetes_1_17_uninstalling_the_chart_leaves_the_network_running() -> Result<()> {
    let mut world = World::bare(Cluster::start_oldest().await?).await?;
    assert!(world.chart(json!({"ncpImage": ""})).render().await.is_err());
    world.chart(json!({})).helm("install").await?.success()?;
    world.add_node(0).await?;
    let laptop = world.operator.clone();
    world.operator = world
        .operator
        .clone()
        .env("KUBECONFIG", world.cluster.kubeconfig_of(INPUTS, "nsx-ncp-operator").await?)
        .env("FLAVOUR", "ubuntu");
    let operator = world.install(json!({})).await?;
    world.is_idle(&operator).await?;
    assert_has(
        &laptop.output(&["plan"]).await?.success()?,
        &["Flavour: ubuntu", "changes: 0, blocked: 0, restarts: none"],
    );

    let before = world.pods().await?;
    world.chart(json!({})).uninstall().await?;
    world.kubectl("delete crd ncpinstalls.operator.nsx.vmware.com").await?;
    assert_eq!(world.pods().await?, before);
    Ok(())
}
