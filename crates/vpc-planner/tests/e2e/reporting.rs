//! What the controller and `explain` say about a ClusterVpc, also one that they cannot read or store in full.

use testbed::eventually_eq;

use crate::controlled::*;
use crate::world::*;

#[tokio::test]
async fn explain_gives_each_finding_its_own_fix_whether_it_finds_it_or_reads_it_from_the_status()
-> Result<()> {
    let world = World::new().await?;
    let (cluster, operator) = cluster(&world, "1s").await?;
    let running = start(&operator).await?;
    let shop = witness(&cluster, &operator, &running);

    cluster
        .apply("", &example().replace("[a, b]", "['a;b']"))
        .await?;
    let found = shop.fails("InvalidSpec").await?;
    testbed::assert_has(
        found["detail"].as_str().unwrap(),
        &["spec.zones", "a;b", "must be up to 100"],
    );
    assert_eq!(found["fix"], "correct spec.zones");

    // The names of ignored checks are judged only before a write, so `explain` has this finding from the status.
    cluster
        .apply("", &format!("{}  ignoreChecks: [nothing]\n", example()))
        .await?;
    eventually_eq("the stored fix", "correct spec.ignoreChecks", async || {
        Ok(shop.explain().await?.1["firstBroken"]["fix"].take())
    })
    .await?;

    cluster.apply("", &example()).await?;
    shop.heals().await?;
    let status = shop.annotated.get("shop").await?.data["status"].take();
    let subnet = status["subnets"][0]["id"].as_str().unwrap();
    let occupy = format!("CreateNetworkInterface SubnetId={subnet}");
    let first = world.ec2(&occupy, "networkInterfaceId").await?;
    let second = world.ec2(&occupy, "networkInterfaceId").await?;
    shop.annotated.delete("shop", &Default::default()).await?;
    let fix = "remove that, or set deletionPolicy to Retain";
    assert_eq!(shop.fails("Blocked").await?["fix"], fix);

    // Without access to EC2, `explain` knows the blockers only from the status, where a semicolon separates them.
    running.stop().await?;
    world.cloud.inject("DescribeVpcs", Fault::Deny);
    let (_, explained) = operator.report(&["explain", "shop"]).await?;
    let mut links = explained["links"].as_array().unwrap().iter();
    let stored = links.find(|it| it["link"] == "Last pass").unwrap();
    testbed::assert_has(stored["detail"].as_str().unwrap(), &[&first, &second, "; "]);
    assert_eq!(stored["fix"], fix);
    Ok(())
}

#[tokio::test]
async fn an_undecodable_resource_is_reported_alone_and_keeps_its_network() -> Result<()> {
    let world = World::new().await?;
    let (cluster, operator) = cluster(&world, "1s").await?;
    let api = cluster.api("fairlead.dev/v1alpha1", "ClusterVpc", None);
    cluster.apply("", &example()).await?;
    let running = start(&operator).await?;
    witness(&cluster, &operator, &running).heals().await?;
    let parts = world.parts("shop").await?;

    cluster
        .apply("", &example().replace("nodes: 100", "pods: 5000000000"))
        .await?;
    cluster
        .has_event("default", "shop", "Warning Undecodable: ")
        .await?;
    api.delete("shop", &Default::default()).await?;
    running.stop().await?;

    let running = start(&operator).await?;
    cluster
        .apply("", &example().replace("name: shop", "name: other"))
        .await?;
    cluster
        .is_judged(&api, "other", "Current", "Healthy")
        .await?;
    let gauge = r#"fairlead_objects_not_ready{reason="Undecodable""#;
    eventually_eq(gauge, 1.0, async || running.metric(gauge).await).await?;
    let (code, explained) = operator.report(&["explain", "shop"]).await?;
    assert_eq!(code, 1);
    assert_eq!(explained["firstBroken"]["reason"], "Undecodable");
    testbed::assert_has(
        &explained["firstBroken"].to_string(),
        &["5000000000", "correct that value"],
    );
    assert!(api.get_opt("shop").await?.is_some());
    assert_eq!(world.parts("shop").await?, parts);

    running.stop().await?;
    let (_, detached) = operator.report(&["detach"]).await?;
    assert_eq!(column(&detached["detached"], "name"), ["other", "shop"]);
    assert_eq!(world.parts("shop").await?, parts);
    Ok(())
}

#[tokio::test]
async fn a_crd_that_drops_status_fields_causes_no_further_writes() -> Result<()> {
    let world = World::new().await?;
    let (cluster, operator) = cluster(&world, "500ms").await?;
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    let removals = ["capacity", "problems"]
        .map(|name| json!({"op": "remove", "path": format!("{fields}/{name}")}));
    let patch = json!(removals).to_string();
    cluster
        .kubectl(&[
            "patch",
            "crd",
            "clustervpcs.fairlead.dev",
            "--type=json",
            "-p",
            &patch,
        ])
        .await?
        .success()?;
    let running = start(&operator).await?;
    let shop = witness(&cluster, &operator, &running);
    let aws_writes = || world.cloud.writes().len();

    cluster.apply("", &example()).await?;
    shop.heals().await?;
    running.is_idle(&cluster, NAME, aws_writes).await?;

    cluster
        .apply("", &example().replace("nodes: 100", "nodes: 5000"))
        .await?;
    shop.fails("ChecksFailed").await?;
    running.is_idle(&cluster, NAME, aws_writes).await?;
    let status = shop.annotated.get("shop").await?.data["status"].take();
    assert!(
        status.get("capacity").is_none() && status.get("problems").is_none(),
        "{status}"
    );
    Ok(())
}

#[tokio::test]
async fn an_ignored_check_is_listed_and_leaves_the_resource_ready() -> Result<()> {
    let world = World::new().await?;
    let (cluster, operator) = cluster(&world, "1s").await?;
    let running = start(&operator).await?;
    let shop = witness(&cluster, &operator, &running);
    let too_many = example().replace("nodes: 100", "nodes: 5000");
    let ignoring = format!("{too_many}  ignoreChecks: [capacity]\n");

    cluster.apply("", &ignoring).await?;
    cluster
        .is_judged(&shop.annotated, "shop", "Current", "Healthy")
        .await?;
    let status = shop.annotated.get("shop").await?.data["status"].take();
    assert!(findings(&status, "fail")[0].starts_with("capacity "));
    let (code, explained) = operator.report(&["explain", "shop"]).await?;
    assert_eq!(code, 0, "{explained}");
    let scratch = Scratch::new()?;
    let file = scratch.write("shop.yaml", &ignoring)?;
    world.ok(&format!("plan -f {}", file.display())).await?;

    cluster.apply("", &too_many).await?;
    shop.fails("ChecksFailed").await.map(drop)
}
