//! Whether the described nodes fit, and where they would run.

use crate::sketch::*;
use crate::world::*;

const PRIVATE_NODES: &str = "--node-private-networking";

fn group(name: &str, instance_type: &str, size: u32) -> String {
    format!(
        "- {{name: {name}, instanceType: {instance_type}, maxSize: {size}, privateNetworking: true}}\n"
    )
}

fn with_cni(env: Value) -> String {
    format!(
        "addons:\n- name: vpc-cni\n  configurationValues: '{}'\n",
        json!({"env": env})
    )
}

#[tokio::test]
async fn all_groups_count_together_each_with_its_own_type() -> Result<()> {
    let groups = [
        group("small", "t3.medium", 40),
        group("web", "m5.4xlarge", 36),
        group("batch", "c5.9xlarge", 30),
    ];
    let groups = format!("managedNodeGroups:\n{}", groups.concat());
    let small = Sketch::with_private(&["10.0.0.0/21", "10.0.8.0/22"])?;
    let file = small.config("", &groups)?;
    let report = small
        .fails(&file, "capacity", "all groups need 12240")
        .await?;
    let batch = &report["capacity"]["groups"][2];
    assert_eq!(
        batch["zones"][1],
        json!({"zone": "eu-west-1b", "nodes": 15, "neededAddresses": 3600, "freeAddresses": 1007})
    );
    assert!(report["capacity"]["nodes"].as_u64() < report["capacity"]["wantedNodes"].as_u64());
    let table = run(&binary(), &small.line(&format!("check {file}"))?)
        .await?
        .stdout;
    assert!(
        table.lines().any(|it| it
            .split_whitespace()
            .eq(["eu-west-1b", "15", "3600", "1007"])),
        "{table}"
    );

    // Each would fit alone.
    let medium = Sketch::standard()?;
    medium
        .fails(&medium.config("", &groups)?, "capacity", "batch: only")
        .await?;
    let large = Sketch::with_private(&["10.0.0.0/19", "10.0.32.0/19"])?;
    large.passes(&large.config("", &groups)?).await.map(drop)
}

#[tokio::test]
async fn a_flag_overrides_its_own_field_of_a_file() -> Result<()> {
    let sketch = Sketch::with_private(&["10.0.0.0/22", "10.0.4.0/22"])?;
    let file = sketch.config(
        "",
        &format!("managedNodeGroups:\n{}", group("web", "m5.4xlarge", 60)),
    )?;
    sketch
        .fails(
            &format!("{file} --prefix-delegation"),
            "capacity",
            "only 16 of 60 m5.4xlarge",
        )
        .await?;
    sketch
        .fails(
            &format!("{file} --instance-type m5.xlarge"),
            "capacity",
            "of 60 m5.xlarge",
        )
        .await?;
    let fewer = sketch.passes(&format!("{file} --nodes 10")).await?;
    assert!(says(&fewer, "pass", "capacity", "10 m5.4xlarge nodes fit"));
    Ok(())
}

#[tokio::test]
async fn every_form_of_a_nodegroup_is_read() -> Result<()> {
    let sketch = Sketch::standard()?;
    for (kind, fields, instance_type, max_pods, nodes) in [
        (
            "nodeGroups",
            "instanceType: m5.4xlarge",
            "m5.4xlarge",
            234,
            2,
        ),
        (
            "managedNodeGroups",
            "instanceTypes: [t3.small, m5.4xlarge], desiredCapacity: 3",
            "m5.4xlarge",
            110,
            3,
        ),
        (
            "nodeGroups",
            "instanceType: mixed, instancesDistribution: {instanceTypes: [t3.small, m5.xlarge]}, minSize: '4'",
            "m5.xlarge",
            58,
            4,
        ),
        (
            "nodeGroups",
            "kubeletExtraConfig: {maxPods: 20}, subnets: [one, subnet-b]",
            "m5.large",
            20,
            2,
        ),
    ] {
        let file = sketch.config(
            "",
            &format!("{kind}: [{{name: a, privateNetworking: true, {fields}}}]"),
        )?;
        let read = sketch.passes(&file).await?["capacity"]["groups"][0].take();
        assert_eq!(
            json!([read["instanceType"], read["maxPods"], read["wantedNodes"]]),
            json!([instance_type, max_pods, nodes]),
            "{fields}"
        );
    }
    let templated = sketch.config(
        "",
        "managedNodeGroups: [{name: a, privateNetworking: true, launchTemplate: {id: lt-1}}]",
    )?;
    assert!(says(
        &sketch.passes(&templated).await?,
        "unknown",
        "capacity",
        "launch template"
    ));
    let mistyped = sketch.config("", "nodeGroups:\n- name: a\n  maxSize: many")?;
    is_refused(
        &binary(),
        &sketch.line(&format!("check {mistyped}"))?,
        "cluster.yaml:10: nodeGroups.maxSize:",
    )
    .await
}

#[tokio::test]
async fn the_addons_prefixes_need_whole_blocks() -> Result<()> {
    let mut sketch = Sketch::with_private(&["10.0.0.0/24", "10.0.1.0/24"])?;
    for (third, subnet) in ["subnet-a", "subnet-b"].into_iter().enumerate() {
        for block in 0..16 {
            let address = format!("10.0.{third}.{}", block * 16 + 5);
            sketch.add("NetworkInterfaces", json!({"NetworkInterfaceId": address, "SubnetId": subnet, "PrivateIpAddress": address}));
        }
    }
    let groups = format!("managedNodeGroups:\n{}", group("web", "m5.large", 2));
    sketch.passes(&sketch.config("", &groups)?).await?;
    let addon = with_cni(json!({"ENABLE_PREFIX_DELEGATION": "true"}));
    let file = sketch.config("", &format!("{groups}{addon}"))?;
    sketch.fails(&file, "capacity", "only 0 of 2").await?;
    sketch
        .passes(&format!("{file} --prefix-delegation=false"))
        .await?;
    let as_yaml = "karpenter: {version: v1}\naddons:\n- name: vpc-cni\n  configurationValues: |\n    env:\n      ENABLE_PREFIX_DELEGATION: true";
    sketch
        .fails(&sketch.config("", as_yaml)?, "capacity", "not one")
        .await
        .map(drop)
}

#[tokio::test]
async fn the_smallest_zone_limits_a_group_and_public_room_is_not_private_room() -> Result<()> {
    let lopsided = Sketch::with_private(&["10.0.0.0/20", "10.0.16.0/26"])?;
    lopsided
        .fails(
            &format!("{PRIVATE_NODES} --nodes 100"),
            "capacity",
            "only 3 of 100",
        )
        .await?;

    let mut sketch = Sketch::with_private(&["10.0.0.0/24", "10.0.1.0/24"])?;
    sketch.subnet("biga", "10.0.64.0/18", PUBLIC);
    sketch.subnet("bigb", "10.0.128.0/18", PUBLIC);
    let public = "    public: {three: {id: subnet-biga}, four: {id: subnet-bigb}}";
    let groups = format!(
        "managedNodeGroups:\n- {{name: edge, maxSize: 1}}\n{}",
        group("web", "m5.large", 100)
    );
    sketch
        .fails(
            &sketch.config(public, &groups)?,
            "capacity",
            "web: only 14 of 100",
        )
        .await
        .map(drop)
}

#[tokio::test]
async fn pods_use_the_subnets_that_the_cni_gives_them() -> Result<()> {
    let mut sketch = Sketch::with_private(&["10.0.0.0/24", "10.0.1.0/24"])?;
    sketch.files["Vpcs"][0]["CidrBlockAssociationSet"] = json!([{"CidrBlock": "100.64.0.0/16"}]);
    sketch.subnet("podsa", "100.64.0.0/17", PRIVATE);
    sketch.subnet("podsb", "100.64.128.0/17", PRIVATE);
    let forty = format!("{PRIVATE_NODES} --nodes 40");
    sketch.fails(&forty, "capacity", "only 14 of 40").await?;
    sketch
        .passes(&format!(
            "{forty} --custom-networking --instance-type m5.4xlarge"
        ))
        .await?;
    sketch
        .fails(
            &format!("{forty} --pod-subnets subnet-podsa"),
            "capacity",
            "eu-west-1b fills first",
        )
        .await?;

    sketch.tag("subnet-podsa", "kubernetes.io/role/cni");
    sketch.tag("subnet-podsb", "kubernetes.io/role/cni");
    let report = sketch.passes(&forty).await?;
    assert_eq!(report["subnets"][4]["usedBy"], json!(["pods"]));
    let groups = format!("managedNodeGroups:\n{}", group("web", "m5.large", 40));
    sketch.passes(&sketch.config("", &groups)?).await?;
    // A node's first interface stays in its own subnet, and is filled first.
    sketch
        .fails(
            &format!("{forty} --instance-type m5.4xlarge"),
            "capacity",
            "only 16 of 40",
        )
        .await?;
    let undiscovered = with_cni(json!({"ENABLE_SUBNET_DISCOVERY": "false"}));
    sketch
        .fails(
            &sketch.config("", &format!("{groups}{undiscovered}"))?,
            "capacity",
            "only 14 of 40",
        )
        .await
        .map(drop)
}

#[tokio::test]
async fn only_this_clusters_running_nodes_count_towards_its_size() -> Result<()> {
    let mut sketch = Sketch::with_private(&["10.0.0.0/25", "10.0.1.0/25"])?;
    let addresses =
        Value::from_iter((4..34).map(|last| json!({"PrivateIpAddress": format!("10.0.0.{last}")})));
    sketch.add(
        "NetworkInterfaces",
        json!({"NetworkInterfaceId": "eni-1", "SubnetId": "subnet-a", "PrivateIpAddresses": addresses,
            "Attachment": {"InstanceId": "i-1", "DeviceIndex": 0}, "TagSet": [{"Key": "eks:cluster-name", "Value": "shop"}]}),
    );
    let six = format!("{PRIVATE_NODES} --nodes 6");
    let capacity = sketch.passes(&format!("{six} --cluster shop")).await?["capacity"].take();
    assert_eq!([&capacity["runningNodes"], &capacity["nodes"]], [1, 5]);
    sketch
        .fails(&format!("{six} --cluster other"), "capacity", "only 5 of 6")
        .await?;
    sketch
        .fails(&six, "capacity", "name their cluster with --cluster")
        .await
        .map(drop)
}

#[tokio::test]
async fn what_is_pinned_to_nothing_fails_and_nothing_else_is_assumed() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.subnet("othera", "10.0.32.0/20", PRIVATE);
    let public = "    public: {three: {id: subnet-puba}, four: {id: subnet-pubb}}";
    for (vpc, lines, words) in [
        (
            "",
            "nodeGroups: [{name: a, privateNetworking: true, availabilityZones: [eu-west-1c]}]",
            "pinned to eu-west-1c",
        ),
        (
            "",
            "managedNodeGroups: [{name: a}]",
            "needs a public subnet",
        ),
        (
            "",
            "managedNodeGroups: [{name: a, subnets: [three]}]",
            "names the subnet three",
        ),
        (
            "  controlPlaneSubnetIDs: [subnet-a, subnet-othera]",
            "",
            "has them in 1",
        ),
        (
            "  controlPlaneSubnetIDs: [subnet-a, subnet-b, subnet-9]",
            "",
            "names the subnet subnet-9",
        ),
        (
            public,
            "fargateProfiles: [{name: a, subnets: [subnet-puba]}]",
            "only private subnets",
        ),
    ] {
        sketch
            .fails(&sketch.config(vpc, lines)?, "zones", words)
            .await?;
    }
    sketch.item("Subnets", "subnet-puba")["MapPublicIpOnLaunch"] = false.into();
    let fargate = sketch
        .passes(&sketch.config(public, "fargateProfiles: [{name: a}]")?)
        .await?;
    assert_eq!(fargate["capacity"]["wantedNodes"], 0);
    assert!(says(
        &sketch.passes("").await?,
        "warn",
        "public-ips",
        "subnet-puba"
    ));
    sketch
        .fails("--nodes 2", "public-ips", "subnet-puba")
        .await
        .map(drop)
}

#[tokio::test]
async fn subnets_that_the_cluster_would_not_use_fail_nothing() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.subnet("dba", "10.0.40.0/28", ISOLATED)["AvailableIpAddressCount"] = 1.into();
    sketch.subnet("localb", "10.0.41.0/24", PUBLIC)["AvailabilityZone"] = "eu-west-1-dub-1a".into();
    let report = sketch
        .passes(&format!("--vpc-id {VPC} {PRIVATE_NODES} --nodes 100"))
        .await?;
    assert_eq!(
        column(&report["subnets"], "unused")
            .iter()
            .filter(|it| *it != "null")
            .count(),
        2
    );
    assert!(!report["findings"].to_string().contains("subnet-dba"));

    sketch.tag("subnet-localb", "kubernetes.io/role/elb");
    let fix = "aws ec2 delete-tags --resources subnet-localb --tags 'Key=kubernetes.io/role/elb' --region eu-west-1";
    assert!(says(&sketch.passes("").await?, "warn", "role-tags", fix));
    sketch.tag("subnet-dba", "kubernetes.io/role/internal-elb");
    sketch.fails("", "egress", "subnet-dba").await.map(drop)
}

#[tokio::test]
async fn new_subnets_grow_into_a_vpcs_free_ranges() -> Result<()> {
    let mut sketch = Sketch::new()?;
    sketch.files["Vpcs"][0] = json!({"VpcId": VPC, "CidrBlock": "10.0.240.0/20", "CidrBlockAssociationSet": [{"CidrBlock": "10.1.0.0/17"}]});
    let plan = sketch
        .report(&format!("plan --vpc-id {VPC} --pods 8000"), 1)
        .await?;
    assert_eq!(
        column(&plan["subnets"], "cidr")[..3],
        ["10.1.0.0/20", "10.1.16.0/20", "10.1.32.0/20"]
    );
    assert_eq!(findings(&plan, "fail"), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn beside_tagged_subnets_the_untagged_are_for_something_else() -> Result<()> {
    let mut sketch = Sketch::with_private(&["10.0.0.0/24", "10.0.1.0/24"])?;
    sketch.tag("subnet-a", "kubernetes.io/role/internal-elb");
    sketch.tag("subnet-b", "kubernetes.io/role/internal-elb");
    sketch.subnet("dba", "10.0.16.0/20", PRIVATE);
    sketch.subnet("dbb", "10.0.32.0/20", PRIVATE);
    sketch.subnet("transitc", "10.0.48.0/28", PRIVATE);
    sketch.acl("subnet-dba", &[]);
    sketch
        .passes(&format!("{PRIVATE_NODES} --nodes 10"))
        .await?;
    let hundred = format!("{PRIVATE_NODES} --nodes 100");
    sketch.fails(&hundred, "capacity", "only 14 of 100").await?;
    let svg = run(&binary(), &sketch.line(&format!("check {hundred} -o svg"))?)
        .await?
        .stdout;
    assert_eq!(svg.matches("<title>fails capacity").count(), 2);
    Ok(())
}

#[tokio::test]
async fn more_nodes_than_the_vpc_has_addresses_fail_whatever_is_unknown() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.files["NetworkInterfaces"] = Value::Null;
    for unknown in ["--instance-type z9.large", "--prefix-delegation"] {
        let flags = format!("--node-private-networking {unknown} --nodes");
        let few = sketch.passes(&format!("{flags} 2")).await?;
        assert!(says(&few, "unknown", "capacity", ""), "{few}");
        sketch
            .fails(
                &format!("{flags} 100000"),
                "capacity",
                "the whole VPC has 65536",
            )
            .await?;
    }
    Ok(())
}
