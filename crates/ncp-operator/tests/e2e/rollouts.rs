//! How a change reaches the nodes, and what an administrator can do about it.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};

use crate::world::*;

async fn taint_not_ready(world: &World, node: &str) -> Result<()> {
    let taint = json!({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"});
    world
        .patch("Node", node, json!({"spec": {"taints": [taint]}}))
        .await
}

async fn agents(world: &World) -> Result<Vec<Value>> {
    let of_agent = ListParams::default().labels("component=nsx-node-agent");
    let pods = world.api("Pod").list(&of_agent).await?;
    Ok(pods.into_iter().map(|pod| json!(pod)).collect())
}

/// The most nodes that were unavailable together since this version of the list.
async fn most_unavailable(world: &World, since: &str) -> Result<usize> {
    let replay = world
        .api("Node")
        .watch(&WatchParams::default().timeout(1), since)
        .await?;
    let mut unavailable = BTreeSet::new();
    let mut most = 0;
    for event in replay.try_collect::<Vec<_>>().await? {
        let WatchEvent::Modified(node) = event else {
            continue;
        };
        if node.data.to_string().contains("NSXNodeAgentNotReady") {
            unavailable.insert(node.metadata.name);
        } else {
            unavailable.remove(&node.metadata.name);
        }
        most = most.max(unavailable.len());
    }
    Ok(most)
}

#[tokio::test]
async fn the_example_starts_on_tainted_nodes_and_a_change_takes_one_at_a_time() -> Result<()> {
    let mut world = World::new("ubuntu").await?;
    world.operator = world.operator.env("AGENT_WARM_UP", "2s");
    for n in 0..4 {
        if n > 0 {
            world.add_node(n).await?;
        }
        taint_not_ready(&world, &format!("node-{n}")).await?;
    }
    let example = world.example()?;
    world.cluster.apply(INPUTS, &example).await?;
    let operator = world.operator.start().await?;
    world.says("Ready", "Converged").await?;
    world.is_idle(&operator).await?;
    assert_eq!(agents(&world).await?.len(), 4);

    let before = world.pods().await?;
    let listed = world.api("Node").list(&ListParams::default()).await?;
    let jumbo = example.replace("[nsx_node_agent]", "[nsx_node_agent]\n    mtu = 9000");
    world.cluster.apply(INPUTS, &jumbo).await?;
    let first_agents = agents(&world).await?;
    eventually(
        "the agents to wait for the last bootstrap pod",
        async || {
            let progress = world.says("Progressing", "Deploying").await?;
            ensure!(
                progress.contains("nsx-ncp-bootstrap has 4 of 4"),
                "{progress}"
            );
            ensure!(
                progress.contains("nsx-node-agent waits until"),
                "{progress}"
            );
            Ok(())
        },
    )
    .await?;
    assert_eq!(agents(&world).await?, first_agents);
    assert_eq!(
        world.restarted(&operator, &before).await?,
        [BOOTSTRAP, AGENT]
    );
    let since = listed.metadata.resource_version.context("no version")?;
    assert_eq!(most_unavailable(&world, &since).await?, 1);
    Ok(())
}

#[tokio::test]
async fn on_delete_is_honoured_and_an_undo_is_warned_about() -> Result<()> {
    let world = World::new("ubuntu").await?;
    let operator = world.install(json!({})).await?;
    let on_delete =
        json!({"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}});
    world.patch("DaemonSet", AGENT, on_delete).await?;
    let before = agents(&world).await?;
    world.configure("[DEFAULT]\ndebug = True").await?;
    let has_event = async |text: &str| world.cluster.has_event(INPUTS, "ncp-install", text).await;
    has_event("ManualRollout").await?;
    operator.sweeps(1).await?;
    assert_has(
        &world.says("Progressing", "Deploying").await?,
        &["OnDelete", "0 of 1"],
    );
    world.says("Degraded", "").await?;
    assert_eq!(agents(&world).await?, before);
    let kubectl = async |line: &str| {
        world
            .cluster
            .kubectl_line(&format!("-n nsx-system {line}"))
            .await
    };
    kubectl("delete pod -l component=nsx-node-agent").await?;
    world.says("Ready", "Converged").await?;
    world.survives_orphaning(&operator, AGENT).await?;

    kubectl("rollout undo deployment/nsx-ncp").await?;
    kubectl("rollout undo daemonset/nsx-node-agent").await?;
    has_event("RolloutUndone: Deployment nsx-system/nsx-ncp: ").await?;
    has_event("RolloutUndone: DaemonSet nsx-system/nsx-node-agent: ").await?;
    kubectl("set image daemonset/nsx-ncp-bootstrap nsx-host-ovs-monitor=older").await?;
    has_event("EditReverted: DaemonSet nsx-system/nsx-ncp-bootstrap: ").await?;

    // The way back that the warning names ends it.
    world.configure("").await?;
    eventually_eq("no warning", false, async || {
        let plan = world.operator.output(&["plan"]).await?.stdout;
        Ok(plan.contains("RolloutUndone"))
    })
    .await
}

#[tokio::test]
async fn an_upgrade_restarts_no_agent_until_a_node_needs_the_default_tolerations() -> Result<()> {
    // The last release gave omitted tolerations none, set no pace, and saved no copies.
    let world = World::new("ubuntu").await?;
    let none = json!({"nsx-ncp": {"tolerations": []}, "nsx-node-agent": {"tolerations": []}});
    world.install(none).await?.stop().await?;
    world.set_install(json!({"ncpReplicas": 1})).await?;
    for name in ["nsx-ncp-config", "nsx-node-agent-config"] {
        world
            .patch(
                "ConfigMap",
                name,
                json!({"metadata": {"annotations": null}}),
            )
            .await?;
    }
    let before = world.pods().await?;

    let operator = world
        .operator
        .clone()
        .env("AGENT_WARM_UP", "1s")
        .start()
        .await?;
    assert_eq!(world.restarted(&operator, &before).await?, [""; 0]);
    assert_eq!(
        world.get("DaemonSet", AGENT).await?["spec"]["minReadySeconds"],
        2
    );
    world.is_idle(&operator).await?;

    // The API server taints a new node as not ready.
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "new"}});
    world
        .api("Node")
        .create(&Default::default(), &serde_json::from_value(node)?)
        .await?;
    world
        .condition("Node", "new", "NetworkUnavailable", "NSXNodeAgentReady")
        .await?;
    assert_eq!(
        world.restarted(&operator, &before).await?,
        [BOOTSTRAP, AGENT]
    );
    Ok(())
}
