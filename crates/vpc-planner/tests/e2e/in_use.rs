//! A range for pods and a transit gateway in a VPC that others use already, as saved files describe it.

use crate::world::*;

const ADD_PODS: &str = "--vpc-private-subnets subnet-a,subnet-b --pod-cidr 100.64.0.0/16";

/// A cluster runs in two subnets behind a transit gateway, and its database admits it by its security group.
fn account() -> Value {
    let subnet = |id: &str, zone: &str, cidr: &str| json!({"SubnetId": id, "VpcId": "vpc-1", "AvailabilityZone": format!("eu-west-1{zone}"), "CidrBlock": cidr});
    let interface = |subnet: &str, description: &str, group: &str| json!({"NetworkInterfaceId": format!("eni-{subnet}"), "SubnetId": subnet, "Description": description, "Groups": [{"GroupId": group}]});
    let anywhere = json!([{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]);
    let from_nodes = json!([{"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": "sg-nodes"}]}]);
    let group = |id: &str| json!({"GroupId": id, "VpcId": "vpc-1", "IpPermissions": from_nodes, "IpPermissionsEgress": anywhere});
    json!({
        "Vpcs": [{"VpcId": "vpc-1", "CidrBlock": "10.0.0.0/16"}],
        "Subnets": [
            subnet("subnet-a", "a", "10.0.0.0/24"),
            subnet("subnet-b", "b", "10.0.1.0/24"),
            subnet("subnet-db", "a", "10.0.2.0/24"),
        ],
        "RouteTables": [{"RouteTableId": "rtb-1", "VpcId": "vpc-1", "Associations": [{"Main": true}], "Routes": [
            {"DestinationCidrBlock": "10.0.0.0/16", "GatewayId": "local"},
            {"DestinationCidrBlock": "0.0.0.0/0", "TransitGatewayId": "tgw-1"},
        ]}],
        "SecurityGroups": [group("sg-db"), group("sg-nodes")],
        "NetworkAcls": [acl("acl-1", "0.0.0.0/0", None)],
        "NetworkInterfaces": [
            interface("subnet-a", "aws-K8S-i-1", "sg-nodes"),
            interface("subnet-b", "aws-K8S-i-2", "sg-nodes"),
            interface("subnet-db", "RDSNetworkInterface", "sg-db"),
        ],
        "VpcEndpoints": [], "NatGateways": [], "VpcPeeringConnections": [], "TransitGatewayVpcAttachments": [],
        "InternetGateways": [], "EgressOnlyInternetGateways": [], "Addresses": [],
    })
}

/// Without a subnet, it is the VPC's default one.
fn acl(id: &str, allowed: &str, subnet: Option<&str>) -> Value {
    let entry = |egress| json!({"RuleNumber": 100, "Egress": egress, "Protocol": "-1", "RuleAction": "allow", "CidrBlock": allowed});
    let associations = Vec::from_iter(subnet.map(|it| json!({"SubnetId": it})));
    json!({"NetworkAclId": id, "VpcId": "vpc-1", "IsDefault": subnet.is_none(), "Associations": associations, "Entries": [entry(false), entry(true)]})
}

fn postgres_from(ranges: &[&str]) -> Value {
    let ranges = Vec::from_iter(ranges.iter().map(|it| json!({"CidrIp": it})));
    json!([{"IpProtocol": "tcp", "FromPort": 5432, "ToPort": 5432, "IpRanges": ranges}])
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}

async fn plan(account: &Value, flags: &str) -> Result<Output> {
    let scratch = Scratch::new()?;
    scratch.write("account.json", &account.to_string())?;
    let folder = scratch.path().display();
    let line = format!("plan --name n --from-dir {folder} {flags} -o json");
    run(&binary(), &line).await
}

async fn planned(account: &Value, flags: &str) -> Result<Value> {
    let output = plan(account, flags).await?;
    assert_eq!(output.code, Some(1), "{output:?}");
    Ok(serde_json::from_str(&output.stdout)?)
}

/// The resources for which the check `neighbours` fails.
async fn harmed(account: &Value, flags: &str) -> Result<Vec<String>> {
    let failures = findings(&planned(account, flags).await?, "fail");
    let resources = failures.iter();
    let resources = resources.filter_map(|it| it.strip_prefix("neighbours "));
    let mut resources: Vec<_> = resources.map(str::to_owned).collect();
    resources.sort();
    resources.dedup();
    Ok(resources)
}

#[tokio::test]
async fn security_groups_that_know_running_pods_by_their_range_stop_the_plan() -> Result<()> {
    let mut account = account();
    assert_eq!(harmed(&account, ADD_PODS).await?, [""; 0]);

    for direction in ["IpPermissions", "IpPermissionsEgress"] {
        let rules = format!("/SecurityGroups/0/{direction}");
        *account.pointer_mut(&rules).unwrap() = postgres_from(&["10.0.0.0/16"]);
        assert_eq!(harmed(&account, ADD_PODS).await?, ["sg-db"], "{direction}");
        *account.pointer_mut(&rules).unwrap() = postgres_from(&["10.0.0.0/16", "100.64.0.0/16"]);
        assert_eq!(harmed(&account, ADD_PODS).await?, [""; 0], "{direction}");
    }

    account["SecurityGroups"][0]["IpPermissions"] = postgres_from(&["10.0.0.0/16"]);
    let fixes = column(&planned(&account, ADD_PODS).await?["findings"], "fix");
    let permission = "IpProtocol=tcp,FromPort=5432,ToPort=5432,IpRanges=[{CidrIp=100.64.0.0/16}]";
    let matching = fixes.iter().filter(|it| it.contains(permission));
    assert_eq!(matching.count(), 1, "{fixes:?}");

    account["NetworkInterfaces"] = json!([account["NetworkInterfaces"][2]]);
    assert_eq!(harmed(&account, ADD_PODS).await?, [""; 0], "no CNI runs");
    account.as_object_mut().unwrap().remove("NetworkInterfaces");
    assert_eq!(harmed(&account, ADD_PODS).await?, ["vpc-1"]);
    Ok(())
}

#[tokio::test]
async fn acls_routes_and_external_snat_stop_the_plan() -> Result<()> {
    let mut guarded = account();
    let only_vpc = acl("acl-db", "10.0.0.0/16", Some("subnet-db"));
    push(&mut guarded["NetworkAcls"], only_vpc);
    assert_eq!(harmed(&guarded, ADD_PODS).await?, ["subnet-db"]);

    let without_snat = format!("{ADD_PODS} --external-snat");
    assert_eq!(harmed(&account(), &without_snat).await?, ["rtb-1"]);

    for (destination, expected) in [("100.64.0.0/15", &["rtb-1"][..]), ("100.64.0.0/10", &[])] {
        let mut routed = account();
        let route = json!({"DestinationCidrBlock": destination, "TransitGatewayId": "tgw-1"});
        push(&mut routed["RouteTables"][0]["Routes"], route);
        assert_eq!(harmed(&routed, ADD_PODS).await?, expected, "{destination}");
    }
    Ok(())
}

#[tokio::test]
async fn the_cni_learns_of_the_subnets_once_their_routes_and_rules_are_there() -> Result<()> {
    let flags =
        "--vpc-id vpc-1 --zones a,b --pod-cidr 100.64.0.0/16 --egress tgw-1 --endpoints sts";
    let account = account();
    for flags in [ADD_PODS, flags] {
        let changes = column(&planned(&account, flags).await?["changes"], "change");
        let last = &changes[changes.len() - 2..];
        assert_eq!(last, ["tag with kubernetes.io/role/cni"; 2], "{flags}");
    }
    Ok(())
}

#[tokio::test]
async fn peerings_bar_a_block_as_they_do_in_ec2() -> Result<()> {
    let ours = json!({"VpcId": "vpc-1", "CidrBlock": "10.0.0.0/16"});
    let clear = json!({"VpcId": "vpc-2", "CidrBlock": "10.1.0.0/16"});
    let overlapping = json!({"VpcId": "vpc-2", "CidrBlock": "10.1.0.0/16", "CidrBlockSet": [{"CidrBlock": "100.64.0.0/20"}]});
    for (state, requester, accepter, is_refused) in [
        ("active", &ours, &clear, false),
        ("active", &ours, &overlapping, true),
        ("deleted", &ours, &overlapping, false),
        ("pending-acceptance", &ours, &clear, true),
        ("pending-acceptance", &clear, &ours, false),
        ("pending-acceptance", &overlapping, &ours, true),
    ] {
        let mut account = account();
        let peering = json!({"VpcPeeringConnectionId": "pcx-1", "Status": {"Code": state}, "RequesterVpcInfo": requester, "AccepterVpcInfo": accepter});
        account["VpcPeeringConnections"] = json!([peering]);
        let output = plan(&account, ADD_PODS).await?;
        let is_named = output.stderr.contains("pcx-1");
        assert_eq!(is_named, is_refused, "{peering}: {output:?}");
        assert_eq!(output.code, Some(if is_refused { 2 } else { 1 }));

        if requester != &ours && state != "deleted" {
            let new = planned(&account, "--vpc-cidr auto --zones a,b").await?;
            assert_eq!(new["vpc"]["cidr"], "10.2.0.0/16");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_block_that_an_interrupted_run_added_is_neither_added_again_nor_forgotten() -> Result<()>
{
    let mut account = account();
    let vpc = &mut account["Vpcs"][0];
    vpc["Tags"] = json!([{"Key": "fairlead.dev/borrowed/n", "Value": "100.64.0.0/16"}]);
    vpc["CidrBlockAssociationSet"] =
        json!([{"CidrBlock": "100.64.0.0/16", "CidrBlockState": {"State": "associating"}}]);
    let changes = column(&planned(&account, ADD_PODS).await?["changes"], "change");
    assert_eq!(changes[0], "create 100.64.0.0/18");

    let refused = plan(&account, &ADD_PODS.replace("100.64", "100.65")).await?;
    assert_eq!(refused.code, Some(2));
    testbed::assert_has(&refused.stderr, &["has added 100.64.0.0/16 already"]);
    Ok(())
}

#[tokio::test]
async fn a_spokes_plan_says_what_the_gateways_owner_has_to_do() -> Result<()> {
    let flags = "--vpc-id vpc-1 --zones a,b --pod-cidr 100.64.0.0/16 --egress tgw-1";
    for (state, note, is_created) in [
        ("pendingAcceptance", "has yet to accept tgw-attach-1", false),
        ("rejected", "needs a static route for 10.0.0.0/16", true),
    ] {
        let mut account = account();
        let overlapping = json!({"VpcId": "vpc-2", "CidrBlock": "100.64.0.0/16"});
        push(&mut account["Vpcs"], overlapping);
        account["TransitGatewayVpcAttachments"] = json!([{"TransitGatewayAttachmentId": "tgw-attach-1", "TransitGatewayId": "tgw-1",
            "VpcId": "vpc-1", "State": state, "SubnetIds": ["subnet-a", "subnet-b"]}]);
        let plan = planned(&account, flags).await?;
        testbed::assert_has(&plan["notes"].to_string(), &[note]);
        let parts = column(&plan["changes"], "part");
        assert_eq!(parts.contains(&"attachment/tgw-1".to_owned()), is_created);
    }
    Ok(())
}

fn vpc(id: &str, primary: &str, secondary: &str) -> Value {
    let block = json!({"CidrBlock": secondary, "CidrBlockState": {"State": "associated"}});
    json!({"VpcId": id, "CidrBlock": primary, "CidrBlockAssociationSet": [block]})
}

#[tokio::test]
async fn a_range_for_pods_hides_no_vpc_behind_the_transit_gateway() -> Result<()> {
    let mut account = account();
    push(
        &mut account["Vpcs"],
        vpc("vpc-db", "10.50.0.0/16", "10.51.0.0/16"),
    );
    push(
        &mut account["Vpcs"],
        vpc("vpc-eks", "10.60.0.0/16", "100.64.0.0/16"),
    );
    let existing = "--vpc-private-subnets subnet-a,subnet-b";
    let new = "--zones a,b --vpc-cidr 10.9.0.0/16 --egress tgw-1";
    for (range, expected) in [
        ("10.50.0.0/20", &["vpc-db"][..]),
        ("10.51.0.0/16", &["vpc-db"]),
        ("10.52.0.0/16", &[]),
        ("100.64.0.0/16", &[]),
    ] {
        for network in [existing, new] {
            let flags = format!("{network} --pod-cidr {range}");
            assert_eq!(harmed(&account, &flags).await?, expected, "{flags}");
        }
    }
    let behind_nat = "--zones a,b --vpc-cidr 10.9.0.0/16 --pod-cidr 10.50.0.0/16";
    assert_eq!(harmed(&account, behind_nat).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn no_nodes_go_into_another_networks_range_for_pods() -> Result<()> {
    let mut account = account();
    account["Vpcs"][0] = vpc("vpc-1", "10.0.0.0/22", "100.64.0.0/16");
    let tags = json!([{"Key": "fairlead.dev/pod-cidr", "Value": "100.64.0.0/16"}]);
    let pods = json!({"SubnetId": "subnet-pods", "VpcId": "vpc-1", "AvailabilityZone": "eu-west-1a", "CidrBlock": "100.64.0.0/18", "Tags": tags});
    push(&mut account["Subnets"], pods);
    let flags = "--vpc-id vpc-1 --zones a,b --egress tgw-1 --nodes 20";
    let mut subnets = planned(&account, flags).await?["subnets"].take();
    subnets
        .as_array_mut()
        .unwrap()
        .retain(|it| it["id"].is_null());
    assert_eq!(column(&subnets, "cidr"), ["10.0.3.0/25", "10.0.3.128/25"]);
    Ok(())
}

#[tokio::test]
async fn the_default_range_overlaps_no_vpc_that_may_be_attached() -> Result<()> {
    let mut account = account();
    let other = json!({"VpcId": "vpc-old", "CidrBlock": "192.168.0.0/16"});
    push(&mut account["Vpcs"], other);
    for (flags, status) in [
        ("--egress tgw-1", "fail"),
        (
            "--remote-gateway tgw-1 --remote-node-networks 172.30.0.0/16",
            "fail",
        ),
        ("--egress tgw-1 --vpc-cidr 192.168.0.0/16", "warn"),
        ("--egress tgw-1 --vpc-cidr auto", "pass"),
        ("", "pass"),
    ] {
        let plan = planned(&account, &format!("--zones a,b {flags}")).await?;
        let expected = "overlaps the new VPC".to_owned();
        assert!(findings(&plan, status).contains(&expected), "{flags}");
    }
    Ok(())
}

/// Exports the network `n` with new subnets for pods. Someone has changed the options of its attachment.
async fn exported(format: &str) -> Result<String> {
    let mut account = account();
    let tags = json!([{"Key": "fairlead.dev/vpc", "Value": "n"}, {"Key": "fairlead.dev/part", "Value": "attachment/tgw-1"}]);
    account["TransitGatewayVpcAttachments"] = json!([{"TransitGatewayAttachmentId": "tgw-attach-1", "TransitGatewayId": "tgw-1",
        "VpcId": "vpc-1", "State": "available", "SubnetIds": ["subnet-a", "subnet-b"], "Tags": tags,
        "Options": {"ApplianceModeSupport": "enable", "DnsSupport": "disable", "Ipv6Support": "disable"}}]);
    let scratch = Scratch::new()?;
    scratch.write("account.json", &account.to_string())?;
    let line = format!(
        "plan --name n --from-dir {} --vpc-id vpc-1 --zones a,b --egress tgw-1 --pod-cidr 100.64.0.0/16 -o {format}",
        scratch.path().display()
    );
    run(&binary(), &line).await?.success()
}

#[tokio::test]
async fn terraform_tags_for_the_cni_last_and_keeps_an_attachments_options() -> Result<()> {
    let module = exported("terraform").await?;
    let block = |header: &str| {
        let (_, rest) = module.split_once(header).expect(header);
        let (body, _) = rest.split_once("\n}").unwrap();
        Vec::from_iter(body.split_whitespace()).join(" ")
    };
    let subnet = block(r#"resource "aws_subnet" "pods_a""#);
    assert_eq!(subnet.matches("role/cni").count(), 1, "{subnet}");
    testbed::assert_has(
        &subnet,
        &[r#"ignore_changes = [tags["kubernetes.io/role/cni"]]"#],
    );
    testbed::assert_has(
        &block(r#"resource "aws_ec2_tag" "pods_a_cni""#),
        &[
            "resource_id = aws_subnet.pods_a.id",
            "aws_route_table_association.pods_a",
            "aws_route.private_a_default",
            "aws_security_group_rule.",
        ],
    );
    testbed::assert_has(
        &block(r#"resource "aws_ec2_transit_gateway_vpc_attachment""#),
        &[r#"appliance_mode_support = "enable" dns_support = "disable" tags"#],
    );
    Ok(())
}

#[tokio::test]
async fn a_template_defers_the_cnis_tag_and_has_an_attachment_that_can_grow() -> Result<()> {
    let text = exported("cloudformation").await?;
    testbed::assert_has(&text, &["export again and update it"]);
    let template: Value = serde_saphyr::from_str(&text)?;
    assert!(!template.to_string().contains("role/cni"), "{text}");
    let attachment = &template["Resources"]["TransitAttachmentTgw1"];
    assert_eq!(attachment["Type"], "AWS::EC2::TransitGatewayAttachment");
    assert_eq!(
        attachment["Properties"]["Options"],
        json!({"ApplianceModeSupport": "enable", "DnsSupport": "disable"})
    );
    Ok(())
}
