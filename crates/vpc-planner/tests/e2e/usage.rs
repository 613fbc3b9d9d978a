//! `usage` and `run --watch-vpc`: who holds the addresses, and the gauges of those that are left.

use testbed::{Cluster, Reader, assert_has, eventually_eq};

use crate::controlled;
use crate::sketch::Sketch;
use crate::world::*;

/// Each holder of the first subnet, as `addresses kind name`.
fn holders(report: &Value) -> Vec<String> {
    let holders = report["subnets"][0]["holders"].as_array().unwrap();
    let line = |it: &Value| {
        let kind = it["kind"].as_str().unwrap();
        format!(
            "{} {kind} {}",
            it["addresses"],
            it["name"].as_str().unwrap()
        )
    };
    holders.iter().map(line).collect()
}

/// Leaves an interface with ten addresses behind, as the CNI does when a node goes before it is attached.
async fn leak(world: &World, subnet: &str) -> Result<String> {
    let line = format!(
        "CreateNetworkInterface SubnetId={subnet} Description=aws-K8S-i-1 SecondaryPrivateIpAddressCount=9 \
         TagSpecification.1.ResourceType=network-interface \
         TagSpecification.1.Tag.1.Key=node.k8s.amazonaws.com/instance_id TagSpecification.1.Tag.1.Value=i-1 \
         TagSpecification.1.Tag.2.Key=cluster.k8s.amazonaws.com/name TagSpecification.1.Tag.2.Value=shop"
    );
    world.ec2(&line, "networkInterfaceId").await
}

#[tokio::test]
async fn holders_and_remedies_are_the_same_live_and_saved() -> Result<()> {
    let world = World::new().await?;
    let (vpc, subnets) = world.their_vpc().await?;
    let subnet = &subnets[0];
    world.give_way_out(&vpc, subnet).await?;
    let leaked = leak(&world, subnet).await?;
    let hostile = format!(
        "CreateNetworkInterface SubnetId={subnet} Description=<b>&$(id) SecondaryPrivateIpAddressCount=1"
    );
    world.ec2(&hostile, "networkInterfaceId").await?;
    let reserve = format!(
        "CreateSubnetCidrReservation SubnetId={subnet} Cidr=10.0.0.64/26 ReservationType=explicit"
    );
    world.ec2(&reserve, "subnetCidrReservationId").await?;
    world.allow("iam-policy-read-only.json")?;

    let live = world.is_idle(&format!("usage --vpc-id {vpc}")).await?;
    let journal = world.cloud.take_journal();
    for needed in ["DescribeRouteTables", "DescribeVpcPeeringConnections"] {
        assert!(journal.iter().any(|it| it.operation == needed), "{needed}");
    }
    let found = holders(&live);
    assert_eq!(found[..2], ["10 leaked shop", "2 detached <b>&$(id)"]);
    assert!(
        found[2].starts_with("1 transit-gateway tgw-attach-"),
        "{found:?}"
    );
    assert_eq!(found[3..], ["0 reservation 10.0.0.64/26 (explicit)"]);
    assert_eq!(live["subnets"][0]["freeAddresses"], 251 - 13);
    assert_eq!(column(&live["remedies"], "addresses"), ["64", "10", "2"]);
    let delete = format!(
        "aws ec2 delete-network-interface --network-interface-id {leaked} --region eu-west-1"
    );
    assert_eq!(live["remedies"][1]["commands"], json!([delete]));

    let scratch = Scratch::new()?;
    let folder = scratch.path().display();
    run(&world.planner, &format!("snapshot {folder} --vpc-id {vpc}"))
        .await?
        .success()?;
    assert_eq!(
        report(&binary(), &format!("usage --from-dir {folder}"), 0).await?,
        live
    );

    let svg = run(&binary(), &format!("usage --from-dir {folder} -o svg"))
        .await?
        .stdout;
    let picture = roxmltree::Document::parse(&svg)?;
    let squares = picture
        .descendants()
        .filter(|it| it.attribute("class") == Some("prefix"));
    assert_eq!(squares.count(), 2 * 16);

    is_refused(&world.planner, "usage --vpc-id vpc-0", "has no VPC vpc-0").await?;
    world.cloud.inject("DescribeNetworkInterfaces", Fault::Deny);
    is_refused(
        &world.planner,
        &format!("usage --vpc-id {vpc}"),
        "ec2:DescribeNetworkInterfaces",
    )
    .await
}

#[tokio::test]
async fn a_snapshot_is_judged_as_of_its_own_time_and_an_older_one_still_opens() -> Result<()> {
    let scratch = Scratch::new()?;
    let mut saved = json!({
        "Vpcs": [{"VpcId": "vpc-1", "CidrBlock": "10.0.0.0/16"}],
        "Subnets": [{"SubnetId": "subnet-1", "VpcId": "vpc-1", "CidrBlock": "10.0.0.0/24", "AvailableIpAddressCount": 247}],
        "ListedAt": "2020-01-01T00:01:00Z",
        "NetworkInterfaces": [{
            "NetworkInterfaceId": "eni-1", "SubnetId": "subnet-1", "PrivateIpAddress": "10.0.0.9",
            "Description": "aws-K8S-i-1", "Attachment": null, "Status": "available",
            "TagSet": [
                {"Key": "node.k8s.amazonaws.com/instance_id", "Value": "i-1"},
                {"Key": "node.k8s.amazonaws.com/createdAt", "Value": "2020-01-01T00:00:00Z"},
            ],
        }],
    });
    let read = async |saved: &Value| {
        std::fs::write(scratch.path().join("saved.json"), saved.to_string())?;
        report(
            &binary(),
            &format!("usage --from-dir {}", scratch.path().display()),
            0,
        )
        .await
    };
    let kinds = |report: &Value| column(&report["subnets"][0]["holders"], "kind");
    assert_eq!(kinds(&read(&saved).await?), ["unattributed", "detached"]);

    saved.as_object_mut().unwrap().remove("ListedAt");
    assert_eq!(kinds(&read(&saved).await?), ["unattributed", "leaked"]);

    saved["NetworkInterfaces"][0]
        .as_object_mut()
        .unwrap()
        .remove("Status");
    let older = read(&saved).await?;
    assert_eq!(kinds(&older), ["unattributed", "detached"]);
    assert_has(&older["notes"].to_string(), &["take a new snapshot"]);
    Ok(())
}

#[tokio::test]
async fn a_watched_vpc_has_gauges_and_a_bad_listing_never_reads_as_zero() -> Result<()> {
    let world = World::new().await?;
    let (vpc, subnets) = world.their_vpc().await?;
    world.allow("iam-policy-read-only.json")?;
    let (_cluster, operator) = controlled::cluster(&world, "200ms").await?;
    world.cloud.take_journal();
    let arguments = ["run", "--watch-vpc", "vpc-0", "--watch-vpc", &vpc];
    let running = operator.args(&arguments).start().await?;
    let series = [
        format!(r#"fairlead_vpc_watch_up{{vpc="{vpc}"}} "#),
        format!(
            r#"fairlead_subnet_free_addresses{{vpc="{vpc}",subnet="{}",zone="eu-west-1a"}} "#,
            subnets[0]
        ),
        format!(
            r#"fairlead_subnet_free_prefixes{{vpc="{vpc}",subnet="{}",zone="eu-west-1a"}} "#,
            subnets[0]
        ),
    ];
    let values = async || {
        let page = running.metrics().await?;
        let value = |name: &String| {
            page.lines()
                .find_map(|it| it.strip_prefix(name))
                .unwrap_or("-")
        };
        Ok(series.each_ref().map(value).join(" "))
    };
    let shows =
        async |expected: &str| eventually_eq("the gauges", expected.to_owned(), &values).await;

    shows("1 251 14").await?;
    running.logs("has no VPC vpc-0").await?;
    assert!(world.cloud.writes().is_empty());
    leak(&world, &subnets[0]).await?;
    shows("1 241 14").await?;
    for (operation, fault, expected) in [
        ("DescribeSubnets", Fault::Empty, "0 - -"),
        ("DescribeVpcs", Fault::Empty, "0 - -"),
        ("DescribeNetworkInterfaces", Fault::Deny, "0 - -"),
        ("DescribeNetworkInterfaces", Fault::Empty, "1 241 -"),
    ] {
        world.cloud.inject(operation, fault);
        shows(expected).await?;
        world.cloud.heal();
        shows("1 241 14").await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_manual_finds_a_leak_watches_the_vpc_and_plans_for_a_pool() -> Result<()> {
    let world = World::new().await?;
    let (vpc, subnets) = world.their_vpc().await?;
    leak(&world, &subnets[0]).await?;
    let cluster = Cluster::start().await?;
    let mut reader = Reader::new(&cluster, &world.planner, &[("VPC_ID", &vpc)]);
    let printed = reader.follow("docs/vpc-planner/usage.md").await?;
    assert_has(&printed, &["Delete 1 leaked interface of shop: frees 10"]);
    let running = reader.running()?;
    let free = async || running.metric("fairlead_subnet_free_addresses").await;
    eventually_eq("the free addresses", 241.0 + 251.0, free).await?;
    let printed = reader.follow("docs/vpc-planner/pools.md").await?;
    assert_has(&printed, &["250 of 250", "15000 in all"]);
    Ok(())
}

#[tokio::test]
async fn a_new_subnet_for_pods_gets_its_routes_before_its_tag() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.item("Subnets", "subnet-a")["AvailableIpAddressCount"] = json!(5);
    let addresses = ["10.0.0.9", "10.0.0.10"].map(|it| json!({"PrivateIpAddress": it}));
    let node = json!({
        "NetworkInterfaceId": "eni-1", "SubnetId": "subnet-a", "PrivateIpAddress": "10.0.0.9", "PrivateIpAddresses": addresses,
        "Attachment": {"InstanceId": "i-1", "DeviceIndex": 0},
        "TagSet": [{"Key": "node.k8s.amazonaws.com/instance_id", "Value": "i-1"}],
    });
    sketch.add("NetworkInterfaces", node);
    let expected = [
        "create-subnet --vpc-id vpc-1 --availability-zone eu-west-1a --cidr-block 10.0.32.0/19",
        "associate-route-table --subnet-id NEW_SUBNET_eu-west-1a --route-table-id rtb-private",
        "create-tags --resources NEW_SUBNET_eu-west-1a --tags 'Key=kubernetes.io/role/cni,Value=1'",
    ];
    assert_eq!(
        sketch.report("usage", 0).await?["remedies"][0]["commands"],
        json!(expected.map(|it| format!("aws ec2 {it} --region eu-west-1")))
    );
    Ok(())
}

#[tokio::test]
async fn the_gauges_leave_out_an_explicit_reservation_among_many_subnets() -> Result<()> {
    let world = World::new().await?;
    let (vpc, subnets) = world.their_vpc().await?;
    for number in 2..17 {
        let line = format!(
            "CreateSubnet VpcId={vpc} CidrBlock=10.0.{number}.0/24 AvailabilityZone=eu-west-1a"
        );
        world.ec2(&line, "subnetId").await?;
    }
    let reserve = format!(
        "CreateSubnetCidrReservation SubnetId={} Cidr=10.0.0.64/26 ReservationType=explicit",
        subnets[0]
    );
    world.ec2(&reserve, "subnetCidrReservationId").await?;
    world.allow("iam-policy-read-only.json")?;
    let (_cluster, operator) = controlled::cluster(&world, "1s").await?;
    let running = operator.args(&["run", "--watch-vpc", &vpc]).start().await?;
    let free = async || running.metric("fairlead_subnet_free_addresses").await;
    eventually_eq("the free addresses", 17.0 * 251.0 - 64.0, free).await
}
