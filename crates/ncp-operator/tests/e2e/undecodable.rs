//! An object that the API server accepts and we cannot decode is reported alone, and never counts as absent.

use kube::api::{ListParams, Patch, PatchParams};

use crate::world::*;

const END_OF_TIME: &str = "9999-12-31T23:59:59Z";
const UNDECODABLE_GAUGE: &str = r#"fairlead_objects_not_ready{reason="Undecodable""#;

async fn patch_status(world: &World, kind: &str, name: &str, status: Value) -> Result<()> {
    let patch = Patch::Merge(json!({"status": status}));
    world
        .api(kind)
        .patch_status(name, &PatchParams::default(), &patch)
        .await?;
    Ok(())
}

/// Sets an object's `managedFields` to one entry of this time. It takes kubectl, since our client could not read the reply.
async fn set_managed_time(world: &World, namespace: &str, object: &str, time: &str) -> Result<()> {
    let kubectl = async |args: &[&str]| {
        world
            .cluster
            .kubectl(&[&["-n", namespace], args].concat())
            .await?
            .success()
    };
    let api_version = kubectl(&["get", object, "-o", "jsonpath={.apiVersion}"]).await?;
    let entry = json!({
        // The API server ignores an edit that changes only the time.
        "manager": format!("clock-{time}"),
        "operation": "Update",
        "apiVersion": api_version,
        "time": time,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:spec": {}},
    });
    let patch = json!({"metadata": {"managedFields": [entry]}});
    kubectl(&["patch", object, "--type=merge", "-p", &patch.to_string()]).await?;
    Ok(())
}

/// Checks that `plan` has one finding, which says that this object cannot be decoded. Returns the plan.
async fn plan_reports_only(world: &World, object: &str) -> Result<Value> {
    let (code, plan) = world.operator.report(&["plan"]).await?;
    assert_eq!(code, 1);
    assert_eq!(
        plan["findings"].as_array().map(Vec::len),
        Some(1),
        "{plan:#}"
    );
    assert_eq!(plan["findings"][0]["reason"], "Undecodable");
    assert_has(
        &plan["findings"][0].to_string(),
        &[&format!("{object} cannot be decoded")],
    );
    Ok(plan)
}

#[tokio::test]
async fn an_undecodable_node_keeps_its_port_and_holds_up_no_other_node() -> Result<()> {
    let world = World::new("ubuntu").await?;
    let operator = world.install(json!({"addNodeTag": true})).await?;
    world.is_tagged(FIRST_PORT, "node-0").await?;
    world.has_open_nodes().await?;
    let taint = json!({"key": "later", "effect": "PreferNoSchedule", "timeAdded": END_OF_TIME});
    world
        .patch("Node", "node-0", json!({"spec": {"taints": [taint]}}))
        .await?;
    world
        .is_degraded("Undecodable", &["Node node-0", "timeAdded"])
        .await?;
    operator.stop().await?;

    // This node's capacity does not fit 32 bits, which is no obstacle.
    let other_port = world.add_node(1).await?;
    patch_status(
        &world,
        "Node",
        "node-1",
        json!({"capacity": {"pods": 5_000_000_000_u64}}),
    )
    .await?;
    let plan = plan_reports_only(&world, "Node node-0").await?;
    assert_has(&plan["changes"].to_string(), &["tag for node node-1"]);
    let operator = world.operator.start().await?;
    world.is_tagged(&other_port, "node-1").await?;
    world.has_open_nodes().await?;
    let (_, explained) = world.operator.report(&["explain", "node-0"]).await?;
    assert_eq!(explained["firstBroken"]["reason"], "Undecodable");
    assert_eq!(world.operator.report(&["explain", "node-1"]).await?.0, 0);

    // Another Node of the same machine must not take the port over.
    world
        .kubelet
        .add_node("twin", "vsphere://uuid-0", "", &[])
        .await?;
    world
        .is_degraded("Undecodable", &["node twin", "is tagged for Node node-0"])
        .await?;
    world.is_tagged(FIRST_PORT, "node-0").await?;
    world.cluster.kubectl_line("delete node twin").await?;

    operator.stop().await?;
    let (code, detached) = world.operator.report(&["detach"]).await?;
    assert_eq!(code, 1);
    assert_eq!(
        detached["unfinished"].as_array().map(Vec::len),
        Some(1),
        "{detached:#}"
    );
    assert_eq!(detached["unfinished"][0]["name"], "node-0");

    let _operator = world.operator.start().await?;
    world
        .patch("Node", "node-0", json!({"spec": {"taints": null}}))
        .await?;
    world.says("Ready", "Converged").await?;
    Ok(())
}

#[tokio::test]
async fn an_undecodable_agent_does_not_close_its_node() -> Result<()> {
    let world = World::new("ubuntu").await?;
    let operator = world.install(json!({})).await?;
    world.has_open_nodes().await?;
    operator.stop().await?;
    let agents = ListParams::default().labels("component=nsx-node-agent");
    let agent = world
        .api("Pod")
        .list(&agents)
        .await?
        .items
        .pop()
        .context("no agent")?;
    let name = agent.metadata.name.context("no name")?;
    let mut status = agent.data["status"].clone();
    status["containerStatuses"][0]["state"]["running"]["startedAt"] = END_OF_TIME.into();
    patch_status(&world, "Pod", &name, status).await?;

    let plan = plan_reports_only(&world, &format!("Pod nsx-system/{name}")).await?;
    assert_eq!(plan["changes"], json!([]));
    let operator = world.operator.start().await?;
    world
        .is_degraded("Undecodable", &[&name, "startedAt"])
        .await?;
    world.add_node(1).await?;
    world
        .condition("Node", "node-1", "NetworkUnavailable", "NSXNodeAgentReady")
        .await?;
    world.is_idle(&operator).await?;
    Ok(())
}

#[tokio::test]
async fn an_undecodable_part_of_the_install_restarts_nothing_while_nodes_go_on() -> Result<()> {
    let world = World::new("ubuntu").await?;
    let operator = world.install(json!({"ncpReplicas": 2})).await?;
    world.is_idle(&operator).await?;
    operator.stop().await?;
    let before = world.get("Deployment", NCP).await?["spec"].take();

    let parts = [
        (
            INPUTS,
            "ncpinstall/ncp-install",
            "NcpInstall nsx-system-operator/ncp-install",
        ),
        (
            "nsx-system",
            "daemonset/nsx-node-agent",
            "DaemonSet nsx-system/nsx-node-agent",
        ),
    ];
    for (n, (namespace, object, name)) in (1..).zip(parts) {
        set_managed_time(&world, namespace, object, END_OF_TIME).await?;
        let plan = plan_reports_only(&world, name).await?;
        assert_eq!(plan["changes"], json!([]));
        world.operator.output(&["detach"]).await?.success()?;

        let operator = world.operator.start().await?;
        world
            .cluster
            .has_event(INPUTS, "ncp-install", &format!("Undecodable: {name}"))
            .await?;
        world.add_node(n).await?;
        world
            .condition(
                "Node",
                &format!("node-{n}"),
                "NetworkUnavailable",
                "NSXNodeAgentReady",
            )
            .await?;
        assert_eq!(operator.metric(UNDECODABLE_GAUGE).await?, 1.0);

        set_managed_time(&world, namespace, object, "2020-01-01T00:00:00Z").await?;
        let undecodable = async || operator.metric(UNDECODABLE_GAUGE).await;
        eventually_eq("the cure", 0.0, undecodable).await?;
        world.says("Ready", "Converged").await?;
        operator.stop().await?;
    }
    assert_eq!(world.get("Deployment", NCP).await?["spec"], before);
    Ok(())
}
