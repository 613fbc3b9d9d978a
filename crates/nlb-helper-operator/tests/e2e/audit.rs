//! The `audit` command, across owners and clusters.

use std::collections::BTreeMap;

use testbed::Reader;
use testbed::aws::shipped_policy;

use crate::gateways::{create_gateway, create_gateways_nlb, install_gateway_api, whole_cluster};
use crate::world::*;

const PROTECTED: &str = "deletion_protection.enabled=true";

/// Builds a load balancer with these tags, and no Service for it.
async fn create_alone(world: &World, tags: &[(&str, &str)]) -> Result<Nlb> {
    let ports = serde_json::from_value(json!({"spec": {"ports": [{"port": 80}]}}))?;
    world
        .web(&[])
        .create_nlb_tagged(&world.cloud, &ports, tags)
        .await
}

async fn create_lost(world: &World, cluster: &str, service: &str) -> Result<Nlb> {
    let tags = [
        ("service.k8s.aws/stack", service),
        ("elbv2.k8s.aws/cluster", cluster),
    ];
    create_alone(world, &tags).await
}

/// Returns the report of an audit that must be incomplete.
async fn incomplete(operator: &Operator, args: &[&str]) -> Result<Value> {
    let output = operator.output(&[args, &["-o", "json"]].concat()).await?;
    assert!(
        output.code == Some(2) && !output.stdout.is_empty(),
        "{output:?}"
    );
    Ok(serde_json::from_str(&output.stdout)?)
}

fn entry<'a>(report: &'a Value, nlb: &Nlb) -> &'a Value {
    let mut entries = report["loadBalancers"].as_array().unwrap().iter();
    entries.find(|entry| entry["arn"] == nlb.arn).unwrap()
}

fn states(report: &Value) -> Value {
    let mut counts = BTreeMap::<&str, usize>::new();
    for entry in report["loadBalancers"].as_array().unwrap() {
        *counts.entry(entry["state"].as_str().unwrap()).or_default() += 1;
    }
    json!(counts)
}

#[tokio::test]
async fn every_load_balancer_is_compared_with_the_policies_and_the_requirements() -> Result<()> {
    let world = whole_cluster().await?;
    install_gateway_api(&world).await?;
    let web = world.create(world.web(&[])).await?;
    let of_gateway = create_gateways_nlb(&world, "web").await?;
    create_gateway(&world, "web", &of_gateway.hostname, &[]).await?;
    let elsewhere = world
        .create(Blueprint::new("default", "api").owner(Owner::AutoMode))
        .await?;
    let by_hand = create_alone(&world, &[]).await?;
    create_lost(&world, "green", "=HYPERLINK(1)").await?;
    let (code, report) = world.operator.report(&["audit"]).await?;
    assert_eq!((code, states(&report)), (0, json!({"unchecked": 5})));

    let policy = json!({
        "apiVersion": "fairlead.dev/v1alpha1",
        "kind": "NlbPolicy",
        "metadata": {"name": "quick"},
        "spec": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
            "targetGroupAttributes": {DELAY_SECONDS: "60"},
        },
    });
    world
        .cluster
        .run_tool("kubectl", &["apply", "-f", "-"], &policy.to_string())
        .await?
        .success()?;
    world
        .set_by_hand(web.target_group(80)?, DELAY_SECONDS, "60")
        .await?;
    for nlb in [&web, &of_gateway, &elsewhere] {
        world.set_by_hand(&nlb.arn, PROTECTION, "true").await?;
    }
    let read_only = shipped_policy(NAME, "iam-policy-read-only.json")?;
    world
        .cloud
        .allow_only(&Vec::from_iter(read_only.iter().map(String::as_str)));
    world.cloud.take_journal();

    let (code, report) = world
        .operator
        .report(&["audit", "--require", PROTECTED])
        .await?;
    assert_eq!(
        (code, states(&report)),
        (1, json!({"compliant": 2, "differs": 3}))
    );
    assert_eq!(entry(&report, &elsewhere)["owner"], "AutoMode");
    assert_eq!(
        entry(&report, &by_hand)["differences"][0]["policy"],
        Value::Null
    );
    let gateway = entry(&report, &of_gateway);
    assert_eq!(gateway["gateway"], format!("{}/web", world.namespace));
    let wanted = json!([{
        "kind": "TargetGroup", "arn": of_gateway.target_group(80)?, "attribute": DELAY_SECONDS,
        "value": "300", "wanted": "60", "policy": "quick",
    }]);
    assert_eq!(gateway["differences"], wanted);

    let (code, report) = world
        .operator
        .report(&["audit", "-n", "default", "--require", PROTECTED])
        .await?;
    assert_eq!((code, states(&report)), (0, json!({"compliant": 1})));
    let csv = world.operator.output(&["audit", "-o", "csv"]).await?;
    assert!(
        csv.stdout.contains(",'=HYPERLINK(1),") && csv.stdout.lines().count() == 6,
        "{csv:?}"
    );
    assert!(csv.stderr.contains("read 5 of 5"), "{csv:?}");
    assert!(world.cloud.writes().is_empty() && world.kubernetes_writes()? == 0);

    // What cannot be read does not pass.
    let typo = world
        .operator
        .output(&["audit", "--require", "deletion_protection=true"])
        .await?;
    assert!(
        typo.code == Some(2) && typo.stderr.contains("did you mean"),
        "{typo:?}"
    );
    world.cloud.allow_only(&THREESCALE_POLICY);
    let denied = world
        .operator
        .output(&["audit", "--require", PROTECTED])
        .await?;
    assert!(
        denied.code == Some(2) && !denied.stdout.contains("compliant"),
        "{denied:?}"
    );
    Ok(())
}

#[tokio::test]
async fn only_a_cluster_that_was_named_and_read_has_orphans() -> Result<()> {
    let world = whole_cluster().await?;
    let namespace = &world.namespace;
    world.create(world.web(&[])).await?;
    let lost = create_lost(&world, "testbed", &format!("{namespace}/old")).await?;
    create_lost(&world, "green", &format!("{namespace}/old")).await?;
    // This Service's owner has yet to publish the hostname.
    let pending = Blueprint::new(namespace, "new");
    pending
        .create_nlb(&world.cloud, &pending.create_service(&world.cluster).await?)
        .await?;

    let report = incomplete(&world.operator, &["audit"]).await?;
    assert_eq!(states(&report), json!({"unchecked": 3, "unknown": 1}));
    assert_eq!(entry(&report, &lost)["state"], "unknown");
    for naming in ["--context=testbed", "--cluster-name=testbed"] {
        let (code, report) = world.operator.report(&["audit", naming]).await?;
        assert_eq!(
            (code, states(&report)),
            (1, json!({"unchecked": 3, "orphan": 1}))
        );
        assert_eq!(entry(&report, &lost)["state"], "orphan");
    }
    let misnamed = world
        .operator
        .output(&["audit", "--cluster-name=green"])
        .await?;
    assert!(
        misnamed.code == Some(2) && misnamed.stdout.contains("orphans: 0"),
        "{misnamed:?}"
    );
    let confined = ["audit", "--context=testbed", "--watch-namespace=default"];
    assert_eq!(world.operator.report(&confined).await?.0, 0);

    // The context `green` has a user who may read nothing. Its tags may say `testbed` too.
    let mut kubeconfig: Value =
        serde_json::from_slice(&std::fs::read(world.cluster.admin_kubeconfig())?)?;
    let green = json!({"name": "green", "context": {"cluster": "testbed", "user": "nobody"}});
    kubeconfig["contexts"].as_array_mut().unwrap().push(green);
    let nobody = json!({"name": "nobody", "user": {"token": "none"}});
    kubeconfig["users"].as_array_mut().unwrap().push(nobody);
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, kubeconfig.to_string())?;
    let operator = world.operator.clone().env("KUBECONFIG", file.path());
    let both = operator
        .output(&["audit", "--context", "testbed, green"])
        .await?;
    assert!(
        both.code == Some(2) && both.stdout.contains("orphans: 0"),
        "{both:?}"
    );

    let words = [("prod", "testbed")];
    let mut reader = Reader::new(&world.cluster, &world.operator, &words);
    world
        .cloud
        .elb("DeleteLoadBalancer", &[("LoadBalancerArn", &lost.arn)])
        .await?;
    for entry in report["loadBalancers"].as_array().unwrap() {
        if entry["arn"] != lost.arn {
            world
                .set_by_hand(entry["arn"].as_str().unwrap(), PROTECTION, "true")
                .await?;
        }
    }
    let printed = reader.follow("docs/nlb-helper-operator/audit.md").await?;
    assert!(printed.contains("3, differing: 0, orphans: 0"), "{printed}");
    Ok(())
}

/// This runs on moto, which knows the VPC of a load balancer.
#[tokio::test]
async fn a_namesake_clusters_load_balancer_is_no_orphan() -> Result<()> {
    let world = World::bare(Cluster::start().await?, Cloud::moto().await?).await?;
    world.create(world.web(&[])).await?;
    let service = format!("{}/old", world.namespace);
    let lost = create_lost(&world, "testbed", &service).await?;

    let cloud = &world.cloud;
    let range = ("CidrBlock", "10.9.0.0/24");
    let vpc = cloud.ec2("CreateVpc", &[range]).await?.first("vpcId")?;
    let subnet = cloud.ec2("CreateSubnet", &[("VpcId", &vpc), range]).await?;
    let params = [
        ("Name", "of-namesake"),
        ("Type", "network"),
        ("Subnets.member.1", &subnet.first("subnetId")?),
        ("Tags.member.1.Key", "service.k8s.aws/stack"),
        ("Tags.member.1.Value", &service),
        ("Tags.member.2.Key", "elbv2.k8s.aws/cluster"),
        ("Tags.member.2.Value", "testbed"),
    ];
    cloud.elb("CreateLoadBalancer", &params).await?;

    let kubeconfig = world.cluster.admin_kubeconfig();
    let operator = world.operator.clone().env("KUBECONFIG", kubeconfig);
    let report = incomplete(&operator, &["audit", "--context=testbed"]).await?;
    let wanted = json!({"unchecked": 1, "orphan": 1, "unknown": 1});
    assert_eq!(states(&report), wanted);
    assert_eq!(entry(&report, &lost)["state"], "orphan");
    Ok(())
}

#[tokio::test]
async fn a_tenant_can_plan_and_audit_its_own_namespace() -> Result<()> {
    let world = World::new().await?;
    world.create(world.web(&[(DELAY, "45")])).await?;
    let tenant = world.operator.clone().without_env("WATCH_NAMESPACE");
    let (code, plan) = tenant.report(&["plan", "-n", &world.namespace]).await?;
    assert_eq!((code, &plan["changes"][0]["to"]), (1, &json!("45")));
    let audit = tenant
        .output(&["audit", "-n", &world.namespace, "--require", PROTECTED])
        .await?;
    assert!(audit.stdout.contains("1, differing: 1"), "{audit:?}");
    Ok(())
}

#[tokio::test]
async fn a_cluster_without_load_balancers_has_orphans_only_if_its_arn_names_it() -> Result<()> {
    let world = whole_cluster().await?;
    create_lost(&world, "prod", "shop/web").await?;
    let audit = ["audit", "--cluster-name=prod"];
    let report = incomplete(&world.operator, &audit).await?;
    assert_eq!(states(&report), json!({"unknown": 1}));
    assert!(report["warnings"].to_string().contains("check the context"));

    let mut kubeconfig: Value =
        serde_json::from_slice(&std::fs::read(world.cluster.admin_kubeconfig())?)?;
    let file = tempfile::NamedTempFile::new()?;
    let operator = world.operator.clone().env("KUBECONFIG", file.path());
    let region = report["region"].as_str().unwrap();
    for (account, wanted) in [
        ("123456789012", (1, json!({"orphan": 1}))),
        ("210987654321", (2, json!({"unknown": 1}))),
    ] {
        let arn = json!(format!("arn:aws:eks:{region}:{account}:cluster/prod"));
        kubeconfig["clusters"][0]["name"] = arn.clone();
        kubeconfig["contexts"][0]["context"]["cluster"] = arn;
        std::fs::write(&file, kubeconfig.to_string())?;
        let output = operator
            .output(&["audit", "--cluster-name=prod", "-o", "json"])
            .await?;
        let report = serde_json::from_str(&output.stdout)?;
        assert_eq!((output.code.unwrap(), states(&report)), wanted);
    }
    Ok(())
}
