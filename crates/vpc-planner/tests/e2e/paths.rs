//! The paths that a cluster needs, as `check` judges them and `trace` shows them.

use std::collections::BTreeSet;

use crate::sketch::*;
use crate::world::*;

fn https_from(key: &str, peer: Value) -> Value {
    json!([{"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, key: [peer]}])
}

impl Sketch {
    /// The verdict, and the last hop's resource and rule.
    async fn trace(&self, from: &str, to: &str) -> Result<String> {
        let output = run(
            &binary(),
            &self.line(&format!("trace --from {from} --to {to} -o json"))?,
        )
        .await?;
        let path: Value = serde_json::from_str(&output.stdout)?;
        assert_eq!(output.code, Some(i32::from(path["verdict"] != "open")));
        let deciding = path["hops"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["verdict"] == path["verdict"])
            .unwrap();
        Ok(match path["verdict"].as_str().unwrap() {
            "open" => "open".to_owned(),
            verdict => format!(
                "{verdict} at {}: {}",
                deciding["resource"].as_str().unwrap(),
                deciding["rule"].as_str().unwrap()
            ),
        })
    }
}

#[tokio::test]
async fn an_endpoint_captures_its_service_although_nodes_have_nat() -> Result<()> {
    let bastion = [
        https_from("IpRanges", json!({"CidrIp": "10.0.0.9/32"})),
        https_from("UserIdGroupPairs", json!({"GroupId": "sg-bastion"})),
    ];
    for inbound in [json!([])].into_iter().chain(bastion) {
        let mut sketch = Sketch::standard()?;
        sketch.endpoint("ec2", inbound);
        let fix = "aws ec2 authorize-security-group-ingress --group-id sg-ec2 --protocol tcp --port 443 --cidr 10.0.0.0/20 --region eu-west-1";
        sketch.fails("", "endpoints", fix).await?;
        assert_eq!(
            sketch.trace("subnet-b", "ec2").await?,
            "blocked at sg-ec2: no rule allows TCP 443 from 10.0.16.0/20"
        );
        assert_eq!(sketch.trace("subnet-b", "STS").await?, "open");
    }

    let mut sketch = Sketch::standard()?;
    sketch.endpoint(
        "ec2",
        https_from("UserIdGroupPairs", json!({"GroupId": "sg-nodes"})),
    );
    let anywhere = json!([{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]);
    let tags = json!([{"Key": "aws:eks:cluster-name", "Value": "shop"}]);
    sketch.add("SecurityGroups", json!({"GroupId": "sg-nodes", "VpcId": VPC, "Tags": tags, "IpPermissions": anywhere, "IpPermissionsEgress": anywhere}));
    assert!(says(
        &sketch.passes("").await?,
        "unknown",
        "endpoints",
        "--cluster"
    ));
    assert!(says(
        &sketch.passes("--cluster shop").await?,
        "pass",
        "endpoints",
        ""
    ));
    sketch
        .fails("--cluster other", "endpoints", "sg-ec2")
        .await
        .map(drop)
}

#[tokio::test]
async fn an_acl_judges_replies_too() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.acl(
        "subnet-b",
        &[
            acl_rule(100, true, "allow", "0.0.0.0/0"),
            acl_rule(100, false, "allow", "10.0.0.0/16"),
        ],
    );
    let report = sketch
        .fails(
            "",
            "egress",
            "acl-strict: rule * denies replies from 0.0.0.0/0 on TCP 32768-60999",
        )
        .await?;
    assert_eq!(findings(&report, "fail"), ["egress subnet-b"]);
    assert_eq!(sketch.trace("subnet-b", "subnet-a:53").await?, "open");
    let svg = run(&binary(), &sketch.line("check -o svg")?).await?.stdout;
    let map = roxmltree::Document::parse(&svg)?;
    let marks = map
        .descendants()
        .filter(|it| it.attribute("class") == Some("fail"));
    assert_eq!(
        Vec::from_iter(marks.map(|it| it.tag_name().name())),
        ["rect", "text"]
    );

    sketch.files["NetworkAcls"] = Value::Null;
    assert!(says(
        &sketch.passes("").await?,
        "unknown",
        "egress",
        "describe-network-acls"
    ));

    // A NAT gateway expects replies on more ports than Linux does. One closed port costs only a rare retry.
    let ports = |number, action, from, to| json!({"RuleNumber": number, "Protocol": "6", "RuleAction": action, "CidrBlock": "0.0.0.0/0", "PortRange": {"From": from, "To": to}});
    let nat_subnet_with = async |inbound: [Value; 2]| {
        let mut sketch = Sketch::standard()?;
        let open = [
            acl_rule(100, true, "allow", "0.0.0.0/0"),
            acl_rule(100, false, "allow", "10.0.0.0/16"),
        ];
        sketch.acl("subnet-puba", &[open, inbound].concat());
        sketch.trace("subnet-a", "internet").await
    };
    assert_eq!(
        nat_subnet_with([
            ports(120, "allow", 1024, 65535),
            ports(110, "deny", 3389, 3389)
        ])
        .await?,
        "open"
    );
    assert_eq!(
        nat_subnet_with([
            ports(120, "allow", 1024, 65535),
            ports(110, "deny", 0, 32767)
        ])
        .await?,
        "blocked at acl-strict: rule 110 denies replies from 0.0.0.0/0 on TCP 1024-65535"
    );
    Ok(())
}

#[tokio::test]
async fn nodes_and_the_control_plane_have_to_reach_each_other() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    let open = [false, true].map(|is_outbound| acl_rule(100, is_outbound, "allow", "0.0.0.0/0"));
    sketch.acl(
        "subnet-b",
        &[&open[..], &[acl_rule(50, false, "deny", "10.0.0.0/20")]].concat(),
    );
    let report = sketch
        .fails("", "node-traffic", "rule 50 denies UDP 53 from 10.0.0.0/20")
        .await?;
    assert!(says(
        &report,
        "fail",
        "api-access",
        "rule 50 denies TCP 10250"
    ));

    let fixes = BTreeSet::from_iter(column(&report["findings"], "fix"));
    let entries: Vec<_> = fixes
        .iter()
        .filter_map(|it| it.split_once(" --protocol"))
        .map(|(entry, _)| entry)
        .collect();
    assert!(
        entries.len() > 1 && BTreeSet::from_iter(&entries).len() == entries.len(),
        "each needs a number of its own: {entries:#?}"
    );

    let hybrid = "remoteNetworkConfig: {remoteNodeNetworks: [{cidrs: [172.30.0.0/16]}]}";
    let mut sketch = Sketch::standard()?;
    sketch
        .fails(
            &sketch.config("", hybrid)?,
            "api-access",
            "the internet does not lead to 172.30.0.0/16",
        )
        .await?;
    sketch.set_default_route(PRIVATE, default_route("TransitGatewayId", "tgw-1"));
    sketch.passes(&sketch.config("", hybrid)?).await.map(drop)
}

#[tokio::test]
async fn a_narrow_route_to_the_internet_gateway_is_no_way_out() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.set_default_route(
        PUBLIC,
        json!({"DestinationCidrBlock": "203.0.113.0/24", "GatewayId": "igw-1"}),
    );
    let fix = "aws ec2 create-route --route-table-id rtb-public --destination-cidr-block 0.0.0.0/0 --gateway-id igw-1 --region eu-west-1";
    let report = sketch.fails("", "egress", fix).await?;
    assert!(says(&report, "fail", "roles", "subnet-pubb"));
    assert_eq!(sketch.trace("subnet-a", "203.0.113.9:8443").await?, "open");
    assert_eq!(
        sketch.trace("subnet-a", "internet").await?,
        "blocked at rtb-public: it has no route for 0.0.0.0/0"
    );
    Ok(())
}

#[tokio::test]
async fn a_restricted_public_endpoint_has_to_list_the_nodes() -> Result<()> {
    let sketch = Sketch::standard()?;
    let restricted = |ranges: &str| sketch.config(&format!("  publicAccessCIDRs: [{ranges}]"), "");
    sketch
        .fails(
            &restricted("203.0.113.8/32")?,
            "api-access",
            "does not list 198.51.100.7",
        )
        .await?;
    assert!(says(
        &sketch
            .passes(&format!(
                "{} --private-access",
                restricted("203.0.113.8/32")?
            ))
            .await?,
        "pass",
        "api-access",
        ""
    ));
    assert!(says(
        &sketch
            .passes(&restricted("203.0.113.8/32, 198.51.100.0/24")?)
            .await?,
        "pass",
        "api-access",
        ""
    ));
    sketch
        .fails(
            "--nodes 2 --public-access-cidrs 198.51.100.0/24",
            "api-access",
            "public nodes",
        )
        .await
        .map(drop)
}

#[tokio::test]
async fn what_cannot_be_seen_is_unknown_and_no_failure() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.files["NatGateways"] = json!([]);
    assert!(says(
        &sketch.passes("").await?,
        "unknown",
        "egress",
        "a participant in a shared VPC"
    ));

    // Nodes, then NAT, then a firewall, then the internet gateway.
    let mut sketch = Sketch::standard()?;
    sketch.set_default_route(PUBLIC, default_route("GatewayId", "vpce-firewall"));
    sketch.add("RouteTables", json!({"RouteTableId": "rtb-firewall", "VpcId": VPC, "Associations": [], "Routes": [{}, default_route("GatewayId", "igw-1")]}));
    sketch.subnet("firewalla", "10.0.252.0/28", "rtb-firewall");
    let firewall = json!({"VpcEndpointId": "vpce-firewall", "VpcId": VPC, "State": "available", "VpcEndpointType": "GatewayLoadBalancer", "SubnetIds": ["subnet-firewalla"]});
    sketch.add("VpcEndpoints", firewall);
    let report = sketch
        .passes(
            "--vpc-public-subnets subnet-puba,subnet-pubb --vpc-private-subnets subnet-a,subnet-b",
        )
        .await?;
    assert_eq!(
        column(&report["subnets"], "role"),
        ["public", "public", "private", "private"]
    );
    assert_eq!(
        sketch.passes("--nodes 2").await?["subnets"][2]["unused"],
        "it holds a firewall"
    );
    assert!(
        sketch
            .trace("subnet-a", "sts")
            .await?
            .starts_with("unknown at vpce-firewall")
    );
    sketch.set_default_route("rtb-firewall", json!({}));
    assert!(
        sketch
            .trace("subnet-a", "sts")
            .await?
            .starts_with("blocked at rtb-firewall")
    );
    Ok(())
}

#[tokio::test]
async fn trace_takes_names_and_refuses_what_it_cannot_find() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.item("Subnets", "subnet-a")["Tags"] = json!([{"Key": "Name", "Value": "web"}]);
    let table = run(&binary(), &sketch.line("trace --from web --to ecr.api")?)
        .await?
        .success()?;
    testbed::assert_has(
        &table,
        &[
            "subnet-a → ecr.api, TCP 443: open",
            "0.0.0.0/0 leads to nat-1",
            "igw-1",
        ],
    );
    testbed::assert_has(
        &run(&binary(), &sketch.line("check")?).await?.stdout,
        &["subnet-a     web"],
    );

    sketch.add("SecurityGroups", json!({"GroupId": "sg-db", "VpcId": VPC}));
    sketch.add("NetworkInterfaces", json!({"SubnetId": "subnet-b", "PrivateIpAddress": "10.0.16.9", "Groups": [{"GroupId": "sg-db"}]}));
    assert_eq!(
        sketch.trace("web", "10.0.16.9:5432").await?,
        "blocked at sg-db: no rule allows TCP 5432 from 10.0.0.0/20"
    );
    for (flags, words) in [
        ("--from nowhere --to sts", "no subnet \"nowhere\""),
        ("--from web --to stss", "\"stss\" is no subnet"),
        ("--from web --to 10.0.0.9:70000", "is no port"),
        ("--from web --to 2001:db8::1", "only IPv4"),
    ] {
        is_refused(&binary(), &sketch.line(&format!("trace {flags}"))?, words).await?;
    }
    Ok(())
}

#[tokio::test]
async fn pods_in_subnets_of_their_own_have_paths_of_their_own() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.files["Vpcs"][0]["CidrBlockAssociationSet"] = json!([{"CidrBlock": "100.64.0.0/16"}]);
    sketch.subnet("podsa", "100.64.0.0/17", ISOLATED);
    sketch.subnet("podsb", "100.64.128.0/17", ISOLATED);
    let flags = "--node-private-networking --custom-networking";
    sketch.passes(flags).await?;
    sketch
        .fails(
            &format!("{flags} --external-snat"),
            "egress",
            "subnet-podsa",
        )
        .await?;
    sketch
        .fails(
            "--pod-subnets subnet-9",
            "zones",
            "the CNI names the subnet subnet-9",
        )
        .await?;
    sketch
        .fails("--node-security-groups sg-9", "node-traffic", "sg-9")
        .await?;
    sketch.endpoint(
        "sts",
        https_from("IpRanges", json!({"CidrIp": "10.0.0.0/16"})),
    );
    sketch
        .fails(flags, "endpoints", "pods in subnet-podsb cannot reach sts")
        .await?;
    sketch.acl("subnet-podsa", &[]);
    sketch
        .fails(flags, "node-traffic", "pods in subnet-podsa")
        .await
        .map(drop)
}

#[tokio::test]
async fn no_fix_exposes_other_subnets() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.subnet("nata", "10.0.40.0/24", ISOLATED);
    sketch.subnet("dbb", "10.0.41.0/24", ISOLATED);
    sketch.files["NatGateways"][0]["SubnetId"] = "subnet-nata".into();
    sketch
        .fails("", "egress", "give subnet-nata a route table of its own")
        .await
        .map(drop)
}

#[tokio::test]
async fn an_endpoint_is_open_only_if_its_policy_allows_everything() -> Result<()> {
    let mut sketch = Sketch::standard()?;
    sketch.endpoint(
        "sts",
        https_from("IpRanges", json!({"CidrIp": "10.0.0.0/16"})),
    );
    let gateway = json!({"VpcEndpointId": "vpce-s3", "VpcId": VPC, "State": "available", "VpcEndpointType": "Gateway",
        "ServiceName": "com.amazonaws.eu-west-1.s3", "RouteTableIds": [PRIVATE]});
    sketch.add("VpcEndpoints", gateway);
    let default = json!({"Effect": "Allow", "Principal": "*", "Action": "*", "Resource": "*"});
    let with = |key: &str, value: Value| {
        let mut statement = default.clone();
        statement[key] = value;
        statement
    };
    for (statements, is_open) in [
        (json!([default]), true),
        (with("Principal", json!({"AWS": ["*"]})), true),
        (json!([default, with("Effect", json!("Deny"))]), false),
        (with("Principal", json!({"AWS": "123456789012"})), false),
        (with("Action", json!(["s3:GetObject"])), false),
        (with("Resource", json!("arn:aws:s3:::shop/*")), false),
        (
            with(
                "Condition",
                json!({"StringEquals": {"aws:PrincipalOrgID": "o-1"}}),
            ),
            false,
        ),
        (json!([]), false),
    ] {
        let policy = json!({"Statement": statements}).to_string();
        for service in ["s3", "sts"] {
            let id = format!("vpce-{service}");
            sketch.item("VpcEndpoints", &id)["PolicyDocument"] = json!(policy);
            let doubt = format!("unknown at {id}: its policy does not allow every request");
            let expected = if is_open { "open" } else { &doubt };
            assert_eq!(
                sketch.trace("subnet-b", service).await?,
                expected,
                "{policy}"
            );
        }
    }
    let checked = sketch.passes("").await?;
    assert!(says(&checked, "unknown", "egress", "vpce-s3"));
    assert!(says(&checked, "unknown", "endpoints", "vpce-sts"));
    Ok(())
}
