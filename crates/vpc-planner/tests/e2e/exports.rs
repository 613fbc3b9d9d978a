//! `-o terraform` and `-o cloudformation`, and the exit status of every document. `interop` has their outside judges.

use testbed::assert_has;

use crate::world::*;

/// Either language would take these for something other than text.
pub const AWKWARD_TAGS: [(&str, &str); 4] = [
    ("${key}", "${var.a} %${b} $${c} %{if}"),
    ("for", "back\\slash # é"),
    ("on", "2026-01-01"),
    ("shift", "1:30"),
];

/// Writes a ClusterConfig with those tags and two nodegroups whose names differ only in a sign.
pub fn awkward_cluster(scratch: &Scratch) -> Result<String> {
    let tags = std::collections::BTreeMap::from(AWKWARD_TAGS);
    let config = json!({
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": "shop", "region": "eu-west-1", "tags": tags},
        "availabilityZones": ["eu-west-1a", "eu-west-1b"],
        "nodeGroups": [{"name": "web-1"}, {"name": "web.1"}],
    });
    Ok(scratch
        .write("cluster.yaml", &config.to_string())?
        .display()
        .to_string())
}

pub async fn export(planner: &Operator, line: &str) -> Result<String> {
    run(planner, line).await?.success()
}

/// Returns a module without its comments and its `import` blocks.
fn declarations(module: &str) -> Vec<&str> {
    let blocks = module.trim_end().split("\n\n");
    blocks
        .filter(|it| !it.starts_with('#') && !it.starts_with("import {"))
        .collect()
}

#[tokio::test]
async fn an_export_is_the_same_before_and_after_create_and_then_imports_everything() -> Result<()> {
    let scratch = Scratch::new()?;
    for index in 0..6 {
        let world = World::new().await?;
        let gateway = world
            .ec2("CreateTransitGateway", "transitGatewayId")
            .await?;
        let (vpc, subnets) = world.their_vpc().await?;
        world.give_way_out(&vpc, &subnets[0]).await?;
        let networks = [
            format!("-f {}", awkward_cluster(&scratch)?),
            "--zones a,b --ipv6-family".to_owned(),
            "--zones a,b --fully-private --auto-allocate-ipv6".to_owned(),
            format!("--zones a,b --pod-cidr 100.64.0.0/16 --egress {gateway} --endpoints s3,sts"),
            format!(
                "--vpc-id {vpc} --zones a,b --attach-internet-gateway --pod-cidr 100.64.0.0/16"
            ),
            format!(
                "--vpc-private-subnets {} --node-private-networking --tag-subnets --cluster shop",
                subnets.join(",")
            ),
        ];
        let network = format!("--name shop {}", networks[index]);
        let before = export(&world.planner, &format!("plan {network} -o terraform")).await?;
        assert!(!before.contains("import {"), "{before}");
        world.ok(&format!("create vpc {network}")).await?;
        let after = export(&world.planner, "get vpc --name shop -o terraform").await?;
        assert_eq!(declarations(&before), declarations(&after), "{network}");
        assert_eq!(
            after.matches("\nimport {").count(),
            after.matches("\nresource ").count()
        );
    }
    Ok(())
}

#[tokio::test]
async fn users_text_stays_text_in_both_languages() -> Result<()> {
    let scratch = Scratch::new()?;
    let plan = format!("plan -f {}", awkward_cluster(&scratch)?);
    let module = export(&binary(), &format!("{plan} -o terraform")).await?;
    assert_has(
        &module,
        &[
            r#""$${key}""#,
            r#""$${var.a} %$${b} $$${c} %%{if}""#,
            r#""nodegroup_web_1_2""#,
        ],
    );

    let template = export(&binary(), &format!("{plan} -o cloudformation")).await?;
    let template: Value = serde_saphyr::from_str(&template)?;
    let tags = template["Resources"]["Vpc"]["Properties"]["Tags"]
        .as_array()
        .unwrap();
    for (key, value) in AWKWARD_TAGS {
        assert!(tags.contains(&json!({"Key": key, "Value": value})), "{key}");
    }

    let secret = "kind: ClusterVpc\nmetadata: {name: a}\nspec: {zones: [eu-west-1a, eu-west-1b], tags: {a: '{{resolve:ssm:a}}'}}";
    let line = format!(
        "plan -f {} -o cloudformation",
        scratch.write("a.yaml", secret)?.display()
    );
    is_refused(&binary(), &line, "would replace {{resolve:").await
}

#[tokio::test]
async fn what_cannot_be_exported_is_refused() -> Result<()> {
    is_refused(&binary(), "plan --zones a,b -o terraform", "--region").await?;
    let world = World::new().await?;
    let (_, subnets) = world.their_vpc().await?;
    let tagging = format!(
        "plan --vpc-private-subnets {} --tag-subnets -o cloudformation",
        subnets.join(",")
    );
    is_refused(&world.planner, &tagging, "cannot tag the existing subnet-").await?;

    world
        .ok("create vpc --name eks --zones a,b --vpc-nat-mode HighlyAvailable")
        .await?;
    is_refused(&world.planner, "plan -o terraform", "that network exists").await?;
    let fewer = "plan --name eks --vpc-nat-mode Single -o terraform";
    is_refused(&world.planner, fewer, "--release-addresses").await?;
    let module = export(&world.planner, &format!("{fewer} --release-addresses")).await?;
    assert_eq!(module.matches(r#"resource "aws_eip""#).count(), 1);

    world
        .cloud
        .allow_only(&["ec2:DescribeVpcs", "ec2:DescribeSubnets"]);
    is_refused(
        &world.planner,
        "get vpc --name eks -o terraform",
        "would be incomplete",
    )
    .await
}

#[tokio::test]
async fn a_documents_command_exits_with_0_unless_a_check_fails() -> Result<()> {
    for format in ["eksctl", "svg", "terraform", "cloudformation", "eniconfig"] {
        let plan = format!("plan --zones eu-west-1a,eu-west-1b -o {format}");
        let world = World::new().await?;
        let mut line = plan;
        if format == "eniconfig" {
            world
                .ok("create vpc --name n --zones a,b --pod-cidr 100.64.0.0/16")
                .await?;
            line += " --name n";
        }
        export(&world.planner, &line).await?;
        let failing = run(
            &world.planner,
            &format!("{line} --service-cidr 192.168.0.0/20"),
        )
        .await?;
        assert_eq!(failing.code, Some(1), "{format}: {failing:?}");
        assert!(!failing.stdout.is_empty());
        assert_has(&failing.stderr, &["the check service-cidr fails"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_named_export_takes_the_network_to_be_new_only_without_any_credentials() -> Result<()> {
    let plan = "plan --name shop --region eu-west-1 --zones a,b --vpc-cidr auto";
    let module = export(&binary(), &format!("{plan} -o terraform")).await?;
    assert_has(&module, &["not to exist yet", "without the account's VPCs"]);

    let world = World::new().await?;
    let scratch = Scratch::new()?;
    let lines = [
        format!("{plan} -o terraform"),
        format!("{plan} -o cloudformation"),
        format!("plan -f {} -o eksctl", awkward_cluster(&scratch)?),
    ];
    world.cloud.inject("DescribeVpcs", Fault::Outage);
    for line in &lines {
        is_refused(&world.planner, line, "whether the network exists").await?;
    }
    // This source of credentials is configured, and fails.
    let unreadable = binary().env("AWS_KEYS_DIR", scratch.path());
    is_refused(&unreadable, &lines[0], "whether the network exists").await
}

#[tokio::test]
async fn an_export_without_a_name_asks_whether_its_default_name_is_taken() -> Result<()> {
    let plan = "plan --region eu-west-1 --zones a,b,c";
    let module = export(&binary(), &format!("{plan} -o terraform")).await?;
    assert_has(&module, &["The network eks ", "not to exist yet"]);

    let world = World::new().await?;
    world.ok("create vpc --name eks --zones a,b").await?;
    for flags in ["-o terraform", "--vpc-cidr 10.0.0.0/16 -o cloudformation"] {
        let line = format!("{plan} {flags}");
        is_refused(&world.planner, &line, "named eks, and that network exists").await?;
    }
    let line = format!("{plan} --cluster shop -o terraform");
    assert_has(
        &export(&world.planner, &line).await?,
        &["The network shop "],
    );
    world.cloud.inject("DescribeVpcs", Fault::Outage);
    is_refused(&world.planner, &line, "whether the network exists").await
}

#[tokio::test]
async fn settings_that_yield_no_credentials_stop_an_export() -> Result<()> {
    let plan = "plan --region eu-west-1 --zones a,b";
    let line = format!("{plan} --name shop -o terraform");
    let home = Scratch::new()?;
    std::fs::create_dir(home.path().join(".aws"))?;
    let config = home.path().join(".aws/config");
    std::fs::write(config, "[profile work]\nregion = eu-west-1\n")?;
    let missing = home.path().join("missing");
    for planner in [
        binary().env("AWS_PROFILE", "absent"),
        binary().env("AWS_ACCESS_KEY_ID", "dummy"),
        binary().env("AWS_SECRET_ACCESS_KEY", ""),
        binary().env("AWS_WEB_IDENTITY_TOKEN_FILE", &missing),
        binary().env("AWS_SHARED_CREDENTIALS_FILE", &missing),
        binary().env("HOME", home.path()),
    ] {
        is_refused(&planner, &line, "whether the network exists").await?;
    }
    let auto = format!("{plan} --vpc-cidr auto -o eksctl");
    let planner = binary().env("AWS_PROFILE", "absent");
    is_refused(&planner, &auto, "which ranges are in use").await?;

    let hidden = binary()
        .env("HOME", home.path())
        .env("AWS_CONFIG_FILE", "/dev/null");
    assert_has(&export(&hidden, &line).await?, &["not to exist yet"]);
    Ok(())
}

#[tokio::test]
async fn a_template_tags_for_the_cni_only_subnets_that_exist_or_are_in_a_new_vpc() -> Result<()> {
    let world = World::new().await?;
    let network = "--name n --pod-cidr 100.64.0.0/16 --zones";
    let tagged = async |zones: &str| {
        let line = format!("plan {network} {zones} -o cloudformation");
        let template = export(&world.planner, &line).await?;
        anyhow::Ok(template.matches(r#"Key: "kubernetes.io/role/cni""#).count())
    };
    assert_eq!(tagged("a,b,c").await?, 3);
    world.ok("create vpc --name n --zones a,b,c").await?;
    assert_eq!(tagged("a,b,c").await?, 0);

    // This leaves the network as the stack of that template would.
    let created = world.ok(&format!("create vpc {network} a,b,c")).await?;
    for subnet in column(&created["subnets"], "id") {
        let untag = format!("DeleteTags ResourceId.1={subnet} Tag.1.Key=kubernetes.io/role/cni");
        world.ec2(&untag, "return").await?;
    }
    assert_eq!(tagged("a,b,c").await?, 3);
    Ok(())
}
