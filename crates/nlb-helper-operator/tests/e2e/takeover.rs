//! Swapping in for 3scale's operator.

use crate::world::*;

pub fn predecessor(replicas: u32) -> String {
    let labels = json!({"app": "predecessor"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "manager", "image": "predecessor"}]}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "aws-nlb-helper-operator-controller-manager"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    })
    .to_string()
}

#[tokio::test]
async fn what_works_is_taken_over_without_a_write() -> Result<()> {
    let world = World::new().await?;
    let nlb = world
        .create(world.web(&[(PROTECT, "true"), (PROXY, "true")]))
        .await?;
    world
        .cloud
        .set_attributes(&nlb.arn, &[(PROTECTION, "true")])
        .await?;
    world
        .cloud
        .set_attributes(nlb.target_group(80)?, &[(PROXY_PROTOCOL, "true")])
        .await?;
    let go_style = [
        "-leader-elect=true",
        "--zap-log-level=debug",
        "--zap-encoder",
        "json",
        "--zap-stacktrace-level=error",
    ];
    let operator = world
        .operator
        .clone()
        .args(&go_style)
        .env("LOG_MODE", "production")
        .env("LOG_VERBOSITY", "0")
        .env("LOG_LEVEL", "");
    let operator = operator.start().await?;
    world.becomes("Converged").await?;
    operator.logs(r#""level":"DEBUG""#).await?;

    // As with 3scale's, removing the last annotation leaves what we did not change.
    world.unannotate(&[PROTECT, PROXY]).await?;
    world.binding_goes().await?;
    assert!(world.cloud.writes().is_empty());
    Ok(())
}

#[tokio::test]
async fn nothing_is_written_while_the_predecessor_has_pods() -> Result<()> {
    let world = World::new().await?;
    let home = "aws-nlb-helper-operator-system";
    // Other tests look for the predecessor there, so this one lives elsewhere.
    let elsewhere = format!("{home}-{}", world.namespace);
    world
        .cluster
        .kubectl(&["create", "namespace", &elsewhere])
        .await?
        .success()?;
    world.cluster.apply(&elsewhere, &predecessor(1)).await?;
    let nlb = world
        .create(world.web(&ALL_FOUR).annotations(&[(APPROVE, "true")]))
        .await?;
    let configured = world.operator.clone().env(
        "PREDECESSOR",
        format!("{elsewhere}/aws-nlb-helper-operator-controller-manager"),
    );

    let operator = configured.clone().args(&["--leader-elect"]).start().await?;
    operator
        .logs("scale deployment aws-nlb-helper-operator-controller-manager --replicas=0")
        .await?;
    let plan = configured.output(&["plan"]).await?;
    assert!(
        plan.code == Some(1)
            && plan.stdout.contains("PredecessorRunning")
            && plan.stdout.contains(PROTECTION),
        "{plan:?}"
    );
    // Unless its namespace is named, it may serve others, and is only pointed out.
    let searching = world.operator.clone().without_env("PREDECESSOR_NAMES");
    testbed::assert_has(
        &searching.output(&["plan"]).await?.stdout,
        &["PossiblePredecessor", &elsewhere],
    );
    assert_eq!(operator.metric("fairlead_predecessor_running").await?, 1.0);
    assert_eq!(operator.probe("/readyz").await?, 200);
    assert!(world.cloud.writes().is_empty());
    assert!(
        !world
            .cluster
            .requests_from(&world.namespace)?
            .iter()
            .any(testbed::Request::is_write)
    );

    world.cluster.apply(&elsewhere, &predecessor(0)).await?;
    world.gets_all_four(&nlb).await?;

    // A rollback needs the Lease, which both operators use.
    world.cluster.apply(&elsewhere, &predecessor(1)).await?;
    operator.logs("released the Lease").await?;
    assert_eq!(operator.metric("fairlead_active").await?, 0.0);
    assert_eq!(operator.metric("fairlead_objects").await?, 0.0);
    Ok(())
}

/// A world with the predecessor's Deployment in the test's own namespace.
async fn after_predecessor(replicas: u32) -> Result<World> {
    let mut world = World::new().await?;
    world
        .cluster
        .apply(&world.namespace, &predecessor(replicas))
        .await?;
    let deployment = format!(
        "{}/aws-nlb-helper-operator-controller-manager",
        world.namespace
    );
    world.operator = world.operator.env("PREDECESSOR", deployment);
    Ok(world)
}

#[tokio::test]
async fn dormant_annotations_wait_until_they_are_edited_or_approved() -> Result<()> {
    const WELL_SPELT: &str = "aws-nlb-helper.3scale.net/enable-targetgroups-stickiness";
    let world = after_predecessor(0).await?;
    let annotations = [
        (PROTECT, "true"),
        (PROXY, "yes"),
        (DELAY, "450"),
        (WELL_SPELT, "true"),
    ];
    let nlb = world.create(world.web(&annotations)).await?;
    let group = nlb.target_group(80)?;
    let plan = world.operator.output(&["plan"]).await?.stdout;
    assert!(plan.contains("changes: 1, blocked: 3"), "{plan}");

    let operator = world.start().await?;
    world.becomes("DormantAnnotation").await?;
    for name in [PROXY, DELAY, WELL_SPELT] {
        world.warns("DormantAnnotation", &[name, APPROVE]).await?;
    }
    world.has(&nlb.arn, &[(PROTECTION, "true")]).await?;
    world.is_idle(&operator).await?;
    operator.stop().await?;
    assert_eq!(world.writes_to(group), 0);

    // An edit wakes its own annotation. Neither a restart nor the predecessor's removal wakes the rest.
    let deployments = world
        .cluster
        .api("apps/v1", "Deployment", Some(&world.namespace));
    deployments
        .delete_collection(&Default::default(), &Default::default())
        .await?;
    world.annotate(&[(DELAY, "451")]).await?;
    let _operator = world.start_without_sweeps().await?;
    world
        .has(
            group,
            &[
                (DELAY_SECONDS, "451"),
                (PROXY_PROTOCOL, "false"),
                (STICKINESS, "false"),
            ],
        )
        .await?;

    world.annotate(&[(APPROVE, "true")]).await?;
    world.becomes("Converged").await?;
    world.unannotate(&[APPROVE]).await?;
    world.set_by_hand(group, PROXY_PROTOCOL, "false").await?;
    world
        .annotate(&[("fairlead.dev/reconcile-at", "now")])
        .await?;
    world
        .gets(group, &[(PROXY_PROTOCOL, "true"), (STICKINESS, "true")])
        .await
}

#[tokio::test]
async fn a_dormant_annotation_outlives_the_pruning_of_an_outdated_crd() -> Result<()> {
    let world = after_predecessor(0).await?;
    world.create(world.web(&[(PROXY, "yes")])).await?;
    world.start_without_sweeps().await?.stop().await?;
    let pruned = kube::api::Patch::Merge(json!({"spec": {"dormantAnnotations": null}}));
    world
        .bindings()
        .patch("web", &Default::default(), &pruned)
        .await?;
    let _operator = world.start_without_sweeps().await?;
    world.becomes("DormantAnnotation").await?;
    assert!(world.cloud.writes().is_empty());
    Ok(())
}

const RBAC_WITHOUT_BINDINGS: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: limited}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: limited}
rules:
- {apiGroups: [''], resources: [services], verbs: [get, list, watch]}
- {apiGroups: [''], resources: [events], verbs: [create]}
- {apiGroups: [apps], resources: [deployments], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: limited}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: limited}
subjects: [{kind: ServiceAccount, name: limited}]
";

#[tokio::test]
async fn without_bindings_the_warning_says_to_keep_the_old_deployment() -> Result<()> {
    let world = after_predecessor(0).await?;
    let cluster = &world.cluster;
    let namespace = &world.namespace;
    cluster.apply(namespace, RBAC_WITHOUT_BINDINGS).await?;
    world.create(world.web(&[(PROXY, "yes")])).await?;
    let kubeconfig = cluster.kubeconfig_of(namespace, "limited").await?;
    let limited = world.operator.clone().env("KUBECONFIG", kubeconfig);
    let _operator = limited.start().await?;
    world
        .warns(
            "DormantAnnotation",
            &["before you delete 3scale's Deployment"],
        )
        .await
}

#[tokio::test]
async fn what_is_in_force_or_comes_after_the_takeover_is_not_dormant() -> Result<()> {
    let world = after_predecessor(0).await?;
    let nlb = world.create(world.web(&[(DELAY, "450")])).await?;
    let group = nlb.target_group(80)?;
    world.set_by_hand(group, DELAY_SECONDS, "450").await?;
    let _operator = world.start().await?;
    world.becomes("Converged").await?;
    world.set_by_hand(group, DELAY_SECONDS, "7").await?;
    world.gets(group, &[(DELAY_SECONDS, "450")]).await?;

    let later = Blueprint::new(&world.namespace, "later").annotations(&ALL_FOUR);
    world.gets_all_four(&world.create(later).await?).await
}

#[tokio::test]
async fn a_service_that_the_predecessor_skipped_waits_even_if_that_is_deleted_to_stop_it()
-> Result<()> {
    let world = after_predecessor(1).await?;
    let mut web = world
        .web(&[(STICK, "true")])
        .owner(Owner::LoadBalancerController);
    web.annotations
        .insert(format!("{OWNER}-type"), "external".into());
    let nlb = world.create(web).await?;
    world
        .set_by_hand(nlb.target_group(80)?, DELAY_SECONDS, "60")
        .await?;
    let defaulting = world.operator.clone().args(&["--unset-settings=default"]);
    let operator = defaulting.start().await?;
    operator.logs("has pods of the previous operator").await?;

    let deployments = world
        .cluster
        .api("apps/v1", "Deployment", Some(&world.namespace));
    deployments
        .delete_collection(&Default::default(), &Default::default())
        .await?;
    world.becomes("DormantAnnotation").await?;
    world.is_idle(&operator).await?;
    assert!(world.cloud.writes().is_empty());
    Ok(())
}

/// A holder as controller-runtime names it.
const OLD_HOLDER: &str = "manager-5d-x7_0b6f6c1e-8a53-4c0e-9d2b-3f1a7c9e4d10";

/// Every other test on the shared control plane would find a Lease that is left behind.
async fn world_for_leases() -> Result<World> {
    let mut world = World::bare(Cluster::start().await?, Cloud::simulator().await?).await?;
    let chart = world.chart(json!({"watchNamespaces": [world.namespace]}));
    let kubeconfig = chart.grant().await?;
    world.operator = world.operator.env("KUBECONFIG", kubeconfig);
    Ok(world)
}

fn expired_lease(holder: &str) -> String {
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": LEASE},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": 1, "renewTime": "2024-01-01T00:00:00.000000Z"},
    });
    lease.to_string()
}

/// Creates a Service that says "yes" to proxy protocol, and a Lease with this holder in another namespace.
async fn after_lease_of(holder: &str) -> Result<(World, Nlb)> {
    let world = world_for_leases().await?;
    let lease = expired_lease(holder);
    world.cluster.apply("default", &lease).await?;
    let nlb = world.create(world.web(&[(PROXY, "yes")])).await?;
    Ok((world, nlb))
}

#[tokio::test]
async fn the_lease_of_a_deleted_predecessor_keeps_annotations_dormant() -> Result<()> {
    let (world, _) = after_lease_of(OLD_HOLDER).await?;
    let plan = world.operator.output(&["plan"]).await?.stdout;
    assert!(plan.contains("changes: 0, blocked: 1"), "{plan}");

    let electing = world.operator.clone().args(&["--leader-elect"]);
    let _operator = electing.start().await?;
    world.becomes("DormantAnnotation").await?;
    assert!(world.cloud.writes().is_empty());

    let later = Blueprint::new(&world.namespace, "later").annotations(&ALL_FOUR);
    world.gets_all_four(&world.create(later).await?).await
}

#[tokio::test]
async fn a_takeover_outlives_the_process_that_took_the_predecessors_lease() -> Result<()> {
    let world = world_for_leases().await?;
    let home = &world.namespace;
    let lease = expired_lease(OLD_HOLDER);
    world.cluster.apply(home, &lease).await?;
    let electing = world.operator.clone().args(&["--leader-elect"]);
    let first = electing.start().await?;
    first.logs("leading").await?;
    first.stop().await?;

    // To the next process, this is a Service that the first had not reached.
    world.create(world.web(&[(PROXY, "yes")])).await?;
    let second = electing.start().await?;
    world.becomes("DormantAnnotation").await?;
    assert!(world.cloud.writes().is_empty());

    let end_takeover = format!("-n {home} annotate lease {LEASE} fairlead.dev/taken-from-");
    world.cluster.kubectl_line(&end_takeover).await?;
    // The leader must neither lose the Lease over that, nor put the annotation back.
    let leases = world
        .cluster
        .api("coordination.k8s.io/v1", "Lease", Some(home));
    let edited = leases.get(LEASE).await?.data;
    eventually("a renewal", async || {
        anyhow::ensure!(leases.get(LEASE).await?.data != edited, "not renewed");
        Ok(())
    })
    .await?;
    second.stop().await?;
    let later = Blueprint::new(home, "later").annotations(&ALL_FOUR);
    let later = world.create(later).await?;
    let _third = electing.start().await?;
    world.gets_all_four(&later).await
}

#[tokio::test]
async fn a_lease_of_our_own_is_no_predecessor() -> Result<()> {
    let (world, nlb) = after_lease_of("nlb-helper-operator-5d-x7_00c0ffee00c0ffee").await?;
    let _operator = world.start().await?;
    world
        .gets(nlb.target_group(80)?, &[(PROXY_PROTOCOL, "true")])
        .await
}

#[tokio::test]
async fn proxy_protocol_that_was_changed_by_hand_outlives_the_takeover() -> Result<()> {
    for (annotated, by_hand) in [("true", "false"), ("false", "true")] {
        let world = after_predecessor(0).await?;
        let nlb = world.create(world.web(&[(PROXY, annotated)])).await?;
        let group = nlb.target_group(80)?;
        world.set_by_hand(group, PROXY_PROTOCOL, by_hand).await?;
        let operator = world.start().await?;
        world.warns("DormantAnnotation", &[PROXY, APPROVE]).await?;
        world.is_idle(&operator).await?;
        world.has(group, &[(PROXY_PROTOCOL, by_hand)]).await?;

        world.annotate(&[(APPROVE, "true")]).await?;
        world.gets(group, &[(PROXY_PROTOCOL, annotated)]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn proxy_protocol_that_is_in_force_at_the_takeover_is_repaired_afterwards() -> Result<()> {
    let world = after_predecessor(0).await?;
    let nlb = world.create(world.web(&[(PROXY, "true")])).await?;
    let group = nlb.target_group(80)?;
    world.set_by_hand(group, PROXY_PROTOCOL, "true").await?;
    world.set_by_hand(group, DELAY_SECONDS, "60").await?;
    let defaulting = ["plan", "--unset-settings=default"];
    let plan = world.operator.output(&defaulting).await?.stdout;
    assert!(plan.contains("changes: 1, blocked: 0"), "{plan}");

    let _operator = world.start().await?;
    world.becomes("Converged").await?;
    world.set_by_hand(group, PROXY_PROTOCOL, "false").await?;
    world.gets(group, &[(PROXY_PROTOCOL, "true")]).await
}

/// Services everywhere; Events and Leases in its own namespace only.
const THREESCALE_RBAC: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: manager}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: manager}
rules: [{apiGroups: [''], resources: [services], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager}
subjects: [{kind: ServiceAccount, name: manager, namespace: default}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: manager}
rules:
- {apiGroups: [''], resources: [events], verbs: [create, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: manager}
subjects: [{kind: ServiceAccount, name: manager, namespace: default}]
";

#[tokio::test]
async fn threescales_rbac_and_no_crd_are_enough_and_ours_can_follow_later() -> Result<()> {
    let world = World::bare(Cluster::start().await?, Cloud::simulator().await?).await?;
    world.cloud.allow_only(&THREESCALE_POLICY);
    world.cluster.apply("default", THREESCALE_RBAC).await?;
    let nlb = world.create(world.web(&ALL_FOUR)).await?;
    world
        .cloud
        .set_attributes(nlb.target_group(80)?, &[(DELAY_SECONDS, "120")])
        .await?;
    let kubeconfig = world.cluster.kubeconfig_of("default", "manager").await?;
    let operator = world
        .operator
        .clone()
        .env("KUBECONFIG", kubeconfig)
        .env("WATCH_NAMESPACE", "")
        .args(&["--leader-elect"]);
    let operator = operator.start().await?;
    world.gets_all_four(&nlb).await?;
    world.annotate(&[(STICK, "false")]).await?;
    world
        .gets(nlb.target_group(80)?, &[(STICKINESS, "false")])
        .await?;
    operator
        .logs("earlier values are kept in memory only")
        .await?;
    assert_eq!(operator.probe("/readyz").await?, 200);

    let account = json!({"serviceAccount": {"create": false, "name": "manager"}});
    Chart {
        namespace: "default",
        ..world.chart(account)
    }
    .helm("install")
    .await?
    .success()?;
    world.becomes("Converged").await?;
    operator.stop().await?;
    assert!(
        world.bindings().get("web").await?.data["spec"]
            .to_string()
            .contains(&format!(r#""{DELAY_SECONDS}":"120""#))
    );
    Ok(())
}
