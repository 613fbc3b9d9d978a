//! The chart, and the folder for openshift-install that is made from it.

use crate::world::*;

#[tokio::test]
async fn the_installer_folder_brings_the_network_up() -> Result<()> {
    let mut world = World::bare(Cluster::start().await?).await?;
    let folder = testbed::workspace_root()?.join("manifests/ncp-operator/openshift-install");
    // As the installer does: again, until all are accepted.
    eventually("the folder", async || {
        world
            .cluster
            .kubectl(&["apply", "-f", folder.to_str().unwrap()])
            .await?
            .success()
    })
    .await?;
    testbed::openshift::install_config_crds(&world.cluster).await?;
    world.set_network(&["10.4.0.0/16"]).await?;
    let port = world.add_node(0).await?;
    let pod = world.cluster.pod_in(INPUTS).await?;
    assert_eq!(&pod["spec"]["hostNetwork"], &json!(true));
    assert_eq!(
        &pod["metadata"]["labels"]["name"],
        &json!("nsx-ncp-operator")
    );
    world.operator = world
        .operator
        .clone()
        .as_pod(&world.cluster, &pod)
        .await?
        .without_env("KUBERNETES_SERVICE_HOST");

    let replicas = [world.operator.start().await?, world.operator.start().await?];
    world
        .is_degraded("InvalidOperatorConfig", &["coe.cluster is required"])
        .await?;
    world.configure("").await?;
    world.says("Ready", "Converged").await?;
    world.is_tagged(&port, "node-0").await?;
    assert_eq!(
        replicas[0].metric("fairlead_active").await?
            + replicas[1].metric("fairlead_active").await?,
        1.0
    );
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
        .env(
            "KUBECONFIG",
            world
                .cluster
                .kubeconfig_of(INPUTS, "nsx-ncp-operator")
                .await?,
        )
        .env("FLAVOUR", "ubuntu");
    let operator = world.install(json!({})).await?;
    world.is_idle(&operator).await?;
    assert_has(
        &laptop.output(&["plan"]).await?.success()?,
        &["Flavour: ubuntu", "changes: 0, blocked: 0, restarts: none"],
    );

    let before = world.pods().await?;
    world.chart(json!({})).uninstall().await?;
    world
        .cluster
        .kubectl_line("delete crd ncpinstalls.operator.nsx.vmware.com")
        .await?;
    assert_eq!(world.pods().await?, before);
    Ok(())
}

#[tokio::test]
async fn the_example_in_doctors_help_names_the_account_that_is_installed() -> Result<()> {
    let path = testbed::workspace_root()?
        .join("manifests/ncp-operator/openshift-install/nsx-ncp-operator-10-serviceaccount.yaml");
    let account: Value = serde_saphyr::from_str(&std::fs::read_to_string(path)?)?;
    let name = account["metadata"]["name"].as_str().context("no name")?;
    assert_has(
        &binary().output(&["doctor", "--help"]).await?.success()?,
        &[&format!("--as system:serviceaccount:{INPUTS}:{name}\n")],
    );
    Ok(())
}
