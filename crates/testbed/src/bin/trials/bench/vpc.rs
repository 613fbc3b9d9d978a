//! One VPC with 200 subnets and 50,000 interfaces, from saved files and from EC2's paged listings.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::Router;
use serde_json::{Value, json};
use testbed::Usage;
use testbed::aws::Cloud;
use testbed::{Child, Operator, Scratch, clean_command};
use tokio::net::TcpListener;

use super::{Figure, Size};

const VPC: &str = "vpc-0123456789abcdef0";
const GROUP: &str = "sg-0123456789abcdef0";
const CHECK: [&str; 5] = ["check", "--vpc-name", "large", "-o", "json"];
const USAGE: [&str; 5] = ["usage", "--vpc-id", VPC, "-o", "json"];
const INTERFACES_PER_SUBNET: usize = 250;

pub(super) async fn measure(binary: &Path, size: Size) -> Result<Vec<Figure>> {
    let subnets = size.of(200);
    let scratch = Scratch::new()?;
    let listings = [
        ("Vpcs", vec![vpc()]),
        ("Subnets", (0..subnets).map(subnet).collect()),
        (
            "NetworkInterfaces",
            (0..subnets * INTERFACES_PER_SUBNET)
                .map(interface)
                .collect(),
        ),
    ];
    let mut megabytes = 0.0;
    for (key, items) in listings.iter().chain(&paths_out(subnets)) {
        // The AWS command line indents by four.
        let text = format!("{:#}", json!({*key: items})).replace("  ", "    ");
        megabytes += text.len() as f64 / 1e6;
        std::fs::write(scratch.path().join(format!("{key}.json")), text)?;
    }
    let from_dir = ["--from-dir", scratch.path().to_str().context("no UTF-8")?];
    let offline = [&CHECK[..], &from_dir, &["--node-private-networking"]].concat();
    let offline_usage = [&USAGE[..], &from_dir].concat();
    let usage = usage_of(binary, &offline, subnets).await?;
    check_that_paths_are_traced(binary, &offline).await?;
    let plan = ["plan", "--zones", "a,b,c", "--region", "eu-west-1"];
    let listings = Arc::new(listings);
    let (calls, pages) = live_calls(binary, &CHECK, listings.clone(), subnets).await?;
    let (usage_calls, _) = live_calls(binary, &USAGE, listings.clone(), subnets).await?;
    // EC2 lists reservations subnet by subnet, and only a stated demand is worth that.
    let (with_demand, _) = live_calls(
        binary,
        &[&CHECK[..], &["--nodes", "2"]].concat(),
        listings,
        subnets,
    )
    .await?;
    let check = timings(binary, &offline, 21)?;
    let share_of_python = cpu_over_pythons(binary, &offline, scratch.path())?;
    let usage_over_check = ratio_of_fastest(binary, &offline_usage, &offline, 21)?;
    let plan_over_version = ratio_of_fastest(binary, &plan, &["--version"], 201)?;
    Ok(vec![
        Figure::new("Saved files, MB", megabytes),
        Figure::new("Offline check, median, s", check.median).at_most(1.0),
        Figure::cost("The fastest, s", check.fastest),
        Figure::new("Its CPU ÷ Python's json.load", share_of_python).at_most(0.33),
        Figure::cost("Its peak RSS, MiB", usage.peak_mib),
        Figure::new("Pages of interfaces", pages),
        Figure::new("Other calls of a live check", calls - pages).at_most(15.0),
        Figure::cost("The same with --nodes", with_demand - pages),
        Figure::new("Offline usage ÷ check", usage_over_check).at_most(1.5),
        Figure::new("Calls of a live usage ÷ check", usage_calls / calls).at_most(1.5),
        Figure::new("Offline plan ÷ --version", plan_over_version).at_most(2.0),
    ])
}

/// In seconds. A shared machine slows down for seconds at a time, so only the fastest runs can be
/// compared.
struct Timings {
    fastest: f64,
    median: f64,
    /// The mean CPU time, the kernel's included.
    cpu: f64,
}

fn timings(binary: &Path, args: &[&str], runs: usize) -> Result<Timings> {
    let home = Scratch::new()?;
    let cpu_before = Usage::of(std::process::id())?.children_cpu_seconds;
    let mut times = Vec::new();
    for _ in 0..runs {
        let began = Instant::now();
        let status = clean_command(binary, home.path())
            .args(args)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()?;
        times.push(began.elapsed().as_secs_f64());
        ensure!(
            matches!(status.code(), Some(0 | 1)),
            "{args:?} ended with {status}"
        );
    }
    times.sort_by(f64::total_cmp);
    let cpu = Usage::of(std::process::id())?.children_cpu_seconds - cpu_before;
    Ok(Timings {
        fastest: times[0],
        median: times[runs / 2],
        cpu: cpu / runs as f64,
    })
}

/// The two commands take turns, so that a slow spell of the machine hits both.
fn ratio_of_fastest(binary: &Path, args: &[&str], baseline: &[&str], runs: usize) -> Result<f64> {
    let mut fastest = f64::INFINITY;
    let mut fastest_baseline = f64::INFINITY;
    for _ in 0..runs {
        fastest = fastest.min(timings(binary, args, 1)?.fastest);
        fastest_baseline = fastest_baseline.min(timings(binary, baseline, 1)?.fastest);
    }
    Ok(fastest / fastest_baseline)
}

/// The command's CPU time over Python's for the folder. These take turns too.
fn cpu_over_pythons(binary: &Path, args: &[&str], folder: &Path) -> Result<f64> {
    let mut ours = 0.0;
    let mut pythons = 0.0;
    for _ in 0..11 {
        ours += timings(binary, args, 3)?.cpu;
        pythons += python_load_seconds(folder)?;
    }
    Ok(ours / pythons)
}

/// The CPU time in which Python reads and parses the folder's files. Its start and its exit are left
/// out.
fn python_load_seconds(folder: &Path) -> Result<f64> {
    const SCRIPT: &str = "
import json, pathlib, sys, time
began = time.process_time()
loaded = [json.load(path.open()) for path in pathlib.Path(sys.argv[1]).glob('*.json')]
print(time.process_time() - began)";
    let mut python = clean_command("python3", folder);
    let output = python.args(["-c", SCRIPT]).arg(folder).output()?;
    ensure!(output.status.success(), "{output:?}");
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// With a listing too few, the tracer would give up at once, and the check would seem quick.
async fn check_that_paths_are_traced(binary: &Path, args: &[&str]) -> Result<()> {
    let output = Operator::new(binary).output(args).await?;
    let report: Value = serde_json::from_str(&output.stdout)?;
    let results = report["findings"].as_array().context("no checks")?;
    for name in ["api-access", "node-traffic"] {
        let own: Vec<_> = results.iter().filter(|it| it["check"] == name).collect();
        let has_passed = !own.is_empty() && own.iter().all(|it| it["status"] == "pass");
        ensure!(has_passed, "{name} has not passed: {:?}", own.first());
    }
    Ok(())
}

/// Runs a command, and returns its usage as last seen before it exits.
async fn usage_of(binary: &Path, args: &[&str], subnets: usize) -> Result<Usage> {
    let scratch = Scratch::new()?;
    let mut usage = Usage::default();
    let mut child = Child::spawn(
        "vpc-planner",
        clean_command(binary, scratch.path()).args(args),
        &scratch,
    )?;
    while child.exit_status()?.is_none() {
        usage = Usage::of(child.id()).unwrap_or(usage);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    ensure!(
        child.log().contains(&subnet_id(subnets - 1)),
        "the report lacks the last subnet:\n{}",
        child.log_tail()
    );
    Ok(usage)
}

/// The items of each listing, by the name that follows `Describe`.
type Listings = [(&'static str, Vec<Value>); 3];

/// Answers with a page of a listing, or with nothing if the action lists something else.
fn page(listings: &Listings, action: &str, params: &BTreeMap<String, String>) -> String {
    let listed = action.strip_prefix("Describe");
    let Some((key, items)) = listings.iter().find(|(key, _)| Some(*key) == listed) else {
        return String::new();
    };
    let number = |name: &str| params.get(name)?.parse::<usize>().ok();
    let start = number("NextToken").unwrap_or(0);
    let size = number("MaxResults").unwrap_or(1000).min(1000);
    let end = items.len().min(start + size);
    let next_token = (end < items.len()).then_some(end);
    let set = format!("{}Set", key.trim_end_matches('s'));
    xml(&json!({set: items[start..end], "NextToken": next_token}))
}

/// Returns the number of all calls, and of those that list interfaces. moto cannot hold so many
/// interfaces, so a server of our own serves the listings and nothing else.
async fn live_calls(
    binary: &Path,
    args: &[&str],
    listings: Arc<Listings>,
    subnets: usize,
) -> Result<(f64, f64)> {
    let (journal, actions) = mpsc::channel();
    let answer = async move |body: String| {
        let params: BTreeMap<_, _> = form_urlencoded::parse(body.as_bytes())
            .into_owned()
            .collect();
        let action = params.get("Action").cloned().unwrap_or_default();
        let page = page(&listings, &action, &params);
        let reply = format!("<{action}Response>{page}</{action}Response>");
        let _run_may_be_over = journal.send(action);
        reply
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let planner = Operator::new(binary).envs(Cloud::simulator().await?.env());
    let planner = planner.env(
        "AWS_ENDPOINT_URL",
        format!("http://{}", listener.local_addr()?),
    );
    let output = tokio::select! {
        output = planner.output(args) => output?,
        _ = axum::serve(listener, Router::new().fallback(answer)) => anyhow::bail!("the server has stopped"),
    };
    ensure!(
        output.stdout.contains(&subnet_id(subnets - 1)),
        "the report lacks the last subnet: {}",
        output.stderr
    );
    let actions: Vec<_> = actions.try_iter().collect();
    let pages = actions
        .iter()
        .filter(|action| *action == "DescribeNetworkInterfaces");
    Ok((actions.len() as f64, pages.count() as f64))
}

/// Turns the JSON that the AWS command line prints into the XML that EC2 sends.
fn xml(value: &Value) -> String {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|it| format!("<item>{}</item>", xml(it)))
            .collect(),
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| {
                let name = match key.as_str() {
                    "Tags" => "tagSet".to_owned(),
                    "Groups" => "groupSet".to_owned(),
                    "PrivateIpAddresses" => "privateIpAddressesSet".to_owned(),
                    _ => key[..1].to_lowercase() + &key[1..],
                };
                format!("<{name}>{}</{name}>", xml(value))
            };
            fields
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(field)
                .collect()
        }
        other => other
            .as_str()
            .map_or_else(|| other.to_string(), str::to_owned),
    }
}

fn subnet_id(n: usize) -> String {
    format!("subnet-{n:017x}")
}

fn vpc() -> Value {
    json!({
        "VpcId": VPC,
        "CidrBlock": "10.0.0.0/16",
        "State": "available",
        "Tags": [{"Key": "Name", "Value": "large"}],
    })
}

/// What the tracer follows: the first subnet is public, and the others leave through its NAT gateway.
fn paths_out(subnets: usize) -> Vec<(&'static str, Vec<Value>)> {
    let table = |id: &str, association: Value, target: &str, gateway: &str| {
        let local =
            json!({"DestinationCidrBlock": "10.0.0.0/16", "GatewayId": "local", "State": "active"});
        let default =
            json!({"DestinationCidrBlock": "0.0.0.0/0", target: gateway, "State": "active"});
        json!({"RouteTableId": id, "VpcId": VPC, "Associations": [association], "Routes": [local, default]})
    };
    let public = table(
        "rtb-1",
        json!({"SubnetId": subnet_id(0)}),
        "GatewayId",
        "igw-1",
    );
    let private = table("rtb-2", json!({"Main": true}), "NatGatewayId", "nat-1");
    let internet = json!({"InternetGatewayId": "igw-1", "Attachments": [{"VpcId": VPC}]});
    let nat = json!({"NatGatewayId": "nat-1", "VpcId": VPC, "SubnetId": subnet_id(0), "State": "available"});

    let allow = |is_egress: bool| json!({"RuleNumber": 100, "Egress": is_egress, "Protocol": "-1", "RuleAction": "allow", "CidrBlock": "0.0.0.0/0"});
    let members: Vec<_> = (0..subnets)
        .map(|n| json!({"SubnetId": subnet_id(n)}))
        .collect();
    let acl = json!({"NetworkAclId": "acl-1", "VpcId": VPC, "IsDefault": true, "Associations": members, "Entries": [allow(false), allow(true)]});
    let group = json!({
        "GroupId": GROUP,
        "VpcId": VPC,
        "IpPermissions": [{"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": GROUP}]}],
        "IpPermissionsEgress": [{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}],
    });
    vec![
        ("RouteTables", vec![public, private]),
        ("InternetGateways", vec![internet]),
        ("NatGateways", vec![nat]),
        ("NetworkAcls", vec![acl]),
        ("SecurityGroups", vec![group]),
        ("VpcEndpoints", Vec::new()),
    ]
}

fn zone(subnet: usize) -> String {
    format!("eu-west-1{}", ["a", "b", "c"][subnet % 3])
}

fn subnet(n: usize) -> Value {
    json!({
        "SubnetId": subnet_id(n),
        "VpcId": VPC,
        "CidrBlock": format!("10.0.{n}.0/24"),
        "AvailabilityZone": zone(n),
        "AvailableIpAddressCount": 1,
        "MapPublicIpOnLaunch": false,
        "State": "available",
        "Tags": [{"Key": "kubernetes.io/role/internal-elb", "Value": "1"}],
    })
}

/// An interface with the fields that EC2 gives one on an instance.
fn interface(n: usize) -> Value {
    let subnet = n / INTERFACES_PER_SUBNET;
    let ip = format!("10.0.{subnet}.{}", 4 + n % INTERFACES_PER_SUBNET);
    let dns_name = format!("ip-{}.eu-west-1.compute.internal", ip.replace('.', "-"));
    json!({
        "Attachment": {
            "AttachTime": "2026-01-01T00:00:00Z",
            "AttachmentId": format!("eni-attach-{n:017x}"),
            "DeleteOnTermination": true,
            "DeviceIndex": 0,
            "NetworkCardIndex": 0,
            "InstanceId": format!("i-{n:017x}"),
            "InstanceOwnerId": "123456789012",
            "Status": "attached",
        },
        "AvailabilityZone": zone(subnet),
        "Description": format!("aws-K8S-i-{n:017x}"),
        "Groups": [
            {"GroupId": GROUP, "GroupName": "eks-cluster-sg-large-1234567890"},
        ],
        "InterfaceType": "interface",
        "Ipv6Addresses": [],
        "MacAddress": "06:18:ef:b9:a5:74",
        "NetworkInterfaceId": format!("eni-{n:017x}"),
        "OwnerId": "123456789012",
        "PrivateDnsName": dns_name,
        "PrivateIpAddress": ip,
        "PrivateIpAddresses": [
            {"Primary": true, "PrivateDnsName": dns_name, "PrivateIpAddress": ip},
        ],
        "RequesterManaged": false,
        "SourceDestCheck": true,
        "Status": "in-use",
        "SubnetId": subnet_id(subnet),
        "TagSet": [{"Key": "node.k8s.amazonaws.com/instance_id", "Value": format!("i-{n:017x}")}],
        "VpcId": VPC,
    })
}
