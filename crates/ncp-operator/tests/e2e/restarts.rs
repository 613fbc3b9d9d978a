//! What restarts, and what never does.

use crate::world::*;

#[tokio::test]
async fn plan_foretells_each_restart_and_a_crash_loses_none() -> Result<()> {
    let world = World::new("rhel").await?;
    let scratch = Scratch::new()?;
    let operator = world.install(json!({})).await?;
    // As from a laptop: neither the image nor this machine's proxy counts.
    let laptop = world
        .operator
        .clone()
        .without_env("NCP_IMAGE")
        .env("HTTPS_PROXY", "http://127.0.0.1:9")
        .env("NO_PROXY", "127.0.0.1");
    let mut edits = String::new();
    for (edit, restarted, because) in [
        ("# A comment.\n[ha]\nenable = true\n", &[][..], ""),
        (
            "[nsx_v3]\nnsx_api_password = a#b;c\n",
            &[NCP],
            "nsx_api_password changes from ******** to ********",
        ),
        (
            "[nsx_node_agent]\nmtu = 9000\n",
            &[BOOTSTRAP, AGENT],
            r#"mtu changes from \"1500\" to \"9000\""#,
        ),
    ] {
        edits.push_str(edit);
        let before = world.pods().await?;
        let file = scratch.write("ncp.ini", &world.ini(&edits))?;
        let plan = laptop
            .output(&["plan", "-o", "json", "-f", file.to_str().unwrap()])
            .await?;
        let planned: Value = serde_json::from_str(&plan.stdout)?;
        let restarts = planned["restarts"].as_array().unwrap();
        let workloads: Vec<_> = restarts
            .iter()
            .map(|restart| &restart["workload"])
            .collect();
        assert_eq!(workloads, restarted);
        assert_eq!(plan.code, Some(i32::from(!restarted.is_empty())));
        assert_has(&plan.stdout, &[because]);
        world.configure(&edits).await?;
        assert_eq!(world.restarted(&operator, &before).await?, restarted);
    }
    let events = world.cluster.events(INPUTS, "ncp-install").await?;
    assert!(!events.concat().contains("a#b;c"));
    assert!(!operator.log().contains("a#b;c"));

    // A rollout that the API server would refuse keeps its configuration back too.
    world
        .set_install(
            json!({"nsx-node-agent": {"tolerations": [{"key": "a", "effect": "NoSchedul"}]}}),
        )
        .await?;
    world
        .is_degraded("ApplyObjectsError", &["NoSchedul"])
        .await?;
    world.configure(&format!("{edits}mtu = 1400")).await?;
    operator.sweeps(2).await?;
    assert_has(
        &world.rendered("nsx-node-agent-config").await?,
        &["mtu = 9000"],
    );
    world.configure(&edits).await?;
    world.set_install(json!({"ncpReplicas": 1})).await?;
    world.says("Ready", "Converged").await?;

    // The ConfigMap is written, the DaemonSet may not be, and then the operator dies.
    let role = world.get("ClusterRole", "nsx-ncp-operator").await?["rules"].clone();
    let mut lesser = role.clone();
    let workloads = lesser
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find(|rule| rule["resourceNames"][0] == NCP)
        .unwrap();
    workloads["verbs"] = json!(["get", "list", "watch"]);
    world
        .patch("ClusterRole", "nsx-ncp-operator", json!({"rules": lesser}))
        .await?;
    let before = world.pods().await?;
    world
        .configure(&(edits + "[nsx_kube_proxy]\nx = 1"))
        .await?;
    world
        .is_degraded(
            "ApplyObjectsError",
            &["DaemonSet nsx-system/nsx-node-agent", "forbidden"],
        )
        .await?;
    assert_has(&world.rendered("nsx-node-agent-config").await?, &["x = 1"]);
    drop(operator);
    world
        .patch("ClusterRole", "nsx-ncp-operator", json!({"rules": role}))
        .await?;
    let operator = world.operator.start().await?;
    assert_eq!(world.restarted(&operator, &before).await?, [AGENT]);

    let before = world.pods().await?;
    world.cluster.restart_api_server().await?;
    let pair = Certificate::self_signed()?;
    let data = json!({"tls.crt": pair.pem(), "tls.key": pair.key_pem});
    world
        .cluster
        .store_secret(INPUTS, "lb-secret", data)
        .await?;
    eventually_eq("the copy", true, async || {
        Ok(world.get("Secret", "lb-secret").await?["data"]["tls.crt"] != "")
    })
    .await?;
    assert_eq!(world.restarted(&operator, &before).await?, [NCP]);
    Ok(())
}

/// Gives a DaemonSet a mount and a probe that only another release of NCP has.
fn make_obsolete(object: &mut Value) {
    if object["kind"] != "DaemonSet" {
        return;
    }
    object["spec"]["minReadySeconds"] = Value::Null;
    let pod = &mut object["spec"]["template"]["spec"];
    let volume = json!({"name": "obsolete", "hostPath": {"path": "/usr"}});
    pod["volumes"].as_array_mut().unwrap().push(volume);
    let container = &mut pod["containers"][0];
    let mount = json!({"name": "obsolete", "mountPath": "/host/usr"});
    container["volumeMounts"]
        .as_array_mut()
        .unwrap()
        .push(mount);
    container["livenessProbe"] = json!({"exec": {"command": ["obsolete"]}});
}

#[tokio::test]
async fn an_adopted_template_is_kept_until_a_new_image_comes() -> Result<()> {
    let world = World::new("openshift").await?;
    let scratch = Scratch::new()?;
    testbed::openshift::install_config_crds(&world.cluster).await?;
    world.set_network(&["10.4.0.0/16"]).await?;
    world.configure("").await?;
    let example = testbed::workspace_root()?
        .join("manifests/ncp-operator/openshift-install/nsx-ncp-operator-02-install.yaml");
    world
        .cluster
        .apply("", &std::fs::read_to_string(example)?)
        .await?;
    let file = scratch.write("ncp.ini", &world.ini(""))?;
    world
        .install_as_predecessor(&file, "openshift", make_obsolete)
        .await?;
    world
        .cluster
        .kubectl_line("-n nsx-system-operator create deployment nsx-ncp-operator --image=old")
        .await?;
    let before = world.pods().await?;
    let rendered = world.rendered("nsx-ncp-config").await?;

    let plan = world.operator.output(&["plan"]).await?.stdout;
    assert_has(
        &plan,
        &[
            "PredecessorRunning",
            "tag for node node-0",
            "restarts: none\n",
        ],
    );
    let dry_run = world.operator.clone().args(&["--dry-run"]).start().await?;
    dry_run
        .logs("dry run: would change DaemonSet nsx-system/nsx-ncp-bootstrap: adopt")
        .await?;
    dry_run.logs("dry run: would change Port ").await?;
    dry_run.stop().await?;
    let operator = world.operator.start().await?;
    operator.logs("has pods of the previous operator").await?;
    assert_eq!(world.cluster.writes_from(INPUTS)?, 0);
    assert_eq!(world.nsx.writes().len(), 0);

    world
        .cluster
        .kubectl_line("-n nsx-system-operator scale deployment nsx-ncp-operator --replicas=0")
        .await?;
    assert_eq!(world.restarted(&operator, &before).await?, [""; 0]);
    assert_eq!(world.rendered("nsx-ncp-config").await?, rendered);
    world.is_idle(&operator).await?;
    world.operator.output(&["plan"]).await?.success()?;
    world.survives_orphaning(&operator, AGENT).await?;

    let pod = async || {
        anyhow::Ok(world.get("DaemonSet", AGENT).await?["spec"]["template"]["spec"].take())
    };
    let adopted = pod().await?;
    world.configure("[nsx_kube_proxy]\nx = 1").await?;
    assert_eq!(world.restarted(&operator, &before).await?, [AGENT]);
    assert_eq!(pod().await?, adopted);

    operator.stop().await?;
    let operator = world
        .operator
        .clone()
        .env("NCP_IMAGE", "nsx-ncp:9.2.1")
        .start()
        .await?;
    assert_eq!(
        world.restarted(&operator, &before).await?,
        [NCP, BOOTSTRAP, AGENT]
    );
    assert!(!pod().await?.to_string().contains("obsolete"));
    Ok(())
}
