//! An export as a CloudFormation template, in YAML.

use anyhow::{Result, bail, ensure};
use operator_kit::text::quoted;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use serde_saphyr::{DoubleQuoted, SpaceAfter};

use super::names::{ONLY_ONE, pascal_case};
use super::resource::{
    Gateway, Ipv6Range, Kind, Peer, Resource, Route, Rule, Type, changed_options, is_zone_id,
};
use super::{Export, OutputValue};
use crate::model::account::{Endpoint, Subnet, TransitAttachment};
use crate::model::network::NEW_VPC;
use crate::model::tags;
use crate::plan::change::GROUP_DESCRIPTION;

/// CloudFormation makes resources of their own of these two, which are only settings elsewhere.
const IPV6_RANGE: &str = "Ipv6Range";
const GATEWAY_ATTACHMENT: &str = "InternetGatewayAttachment";

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Template<'a> {
    #[serde(rename = "AWSTemplateFormatVersion")]
    version: DoubleQuoted<&'static str>,
    description: String,
    metadata: Value,
    #[serde(serialize_with = "in_order")]
    resources: Vec<(String, Declaration<'a>)>,
    #[serde(serialize_with = "in_order")]
    outputs: Vec<(String, Value)>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Declaration<'a> {
    r#type: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    properties: Properties<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Properties<'a> {
    #[serde(flatten)]
    settings: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<Tag<'a>>,
}

/// CloudFormation reads YAML 1.1, which takes much unquoted text for dates, numbers or truth values.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Tag<'a> {
    key: DoubleQuoted<&'a str>,
    value: DoubleQuoted<&'a str>,
}

fn in_order<S: Serializer>(
    entries: &[(String, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        entries
            .iter()
            .map(|(name, entry)| (name, SpaceAfter(entry))),
    )
}

pub(super) fn write(export: &Export<'_>) -> Result<String> {
    let stack = Stack { export };
    let mut resources = Vec::new();
    for resource in &export.resources {
        check_expressible(resource)?;
        resources.extend(stack.declaration(resource));
        resources.extend(stack.companion(resource));
    }
    ensure!(
        !resources.is_empty(),
        "the network needs no resource, and a template must have one"
    );
    let template = Template {
        version: DoubleQuoted("2010-09-09"),
        description: format!("The network {} for an EKS cluster", export.name),
        // W3010 warns of named zones. The plan has chosen them, and the tags name them too.
        metadata: json!({"cfn-lint": {"config": {"ignore_checks": ["W3010"]}}}),
        resources,
        outputs: stack.outputs(),
    };
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(&template, options)?;
    let mut heading = export.heading();
    if !export.existing.is_empty() {
        heading += "\n# The network exists already. Update its stack, or import it: a new stack would create it a second time.";
    }
    if export.resources.iter().any(|it| stack.defers_cni_tag(it)) {
        heading += "\n# The new subnets for pods lack the tag kubernetes.io/role/cni, so that no running CNI uses them before their routes and rules exist.\
            \n# Once the stack is complete, export again and update it. That adds the tag.";
    }
    Ok(format!("{heading}\n\n{yaml}"))
}

fn check_expressible(resource: &Resource<'_>) -> Result<()> {
    let instead = "use -o terraform or `create vpc`";
    match &resource.kind {
        // Our marker only tells `delete` what to remove, which a stack knows by itself.
        Kind::Tag(tag) if !tag.key.starts_with(tags::BORROWED) => {
            bail!(
                "CloudFormation cannot tag the existing {}; {instead}",
                tag.resource
            )
        }
        Kind::EndpointRoute { endpoint, .. } => {
            bail!("CloudFormation cannot add route tables to the existing {endpoint}; {instead}")
        }
        _ => {}
    }
    // CloudFormation has no way to escape this.
    let is_reference = |text: &str| text.contains("{{resolve:");
    for tag in &resource.tags.0 {
        ensure!(
            !is_reference(&tag.key) && !is_reference(&tag.value),
            "CloudFormation would replace {{{{resolve:…}}}} in the tag {} with a stored value; {instead}",
            quoted(&tag.key)
        );
    }
    Ok(())
}

/// Returns `None` for what is not declared on its own.
fn type_name(kind: &Kind<'_>) -> Option<&'static str> {
    Some(match kind {
        Kind::Vpc(_) => "VPC",
        Kind::Range(_) => "VPCCidrBlock",
        Kind::Subnet(..) => "Subnet",
        Kind::InternetGateway => "InternetGateway",
        Kind::EgressOnlyGateway => "EgressOnlyInternetGateway",
        Kind::Address => "EIP",
        Kind::NatGateway { .. } => "NatGateway",
        // A TransitGatewayVpcAttachment would be replaced when a zone is added.
        Kind::TransitAttachment(_) => "TransitGatewayAttachment",
        Kind::VpnAttachment { .. } => "VPCGatewayAttachment",
        Kind::RouteTable => "RouteTable",
        Kind::Association { .. } => "SubnetRouteTableAssociation",
        Kind::Route(_) => "Route",
        Kind::Group { .. } => "SecurityGroup",
        Kind::Rule(rule) if rule.is_default() => return None,
        Kind::Rule(rule) if rule.is_outbound => "SecurityGroupEgress",
        Kind::Rule(_) => "SecurityGroupIngress",
        Kind::Endpoint(_) => "VPCEndpoint",
        Kind::Tag(_) | Kind::EndpointRoute { .. } => return None,
    })
}

fn logical_id(resource: &Resource<'_>) -> String {
    let kind: &str = resource.r#type().into();
    if resource.name == ONLY_ONE {
        return kind.to_owned();
    }
    format!("{kind}{}", pascal_case(&resource.name))
}

struct Stack<'a> {
    export: &'a Export<'a>,
}

impl Stack<'_> {
    /// A running CNI uses a subnet as soon as it has the tag, and CloudFormation cannot make a tag wait for the routes.
    fn defers_cni_tag(&self, resource: &Resource<'_>) -> bool {
        let is_for_pods =
            resource.r#type() == Type::Subnet && resource.tags.get(tags::POD_CIDR).is_some();
        is_for_pods && self.export.vpc != NEW_VPC && !self.export.exists(resource)
    }

    /// Refers to a resource of ours, and gives the id of any other.
    fn id(&self, id: &str) -> Value {
        match self.export.find(id) {
            Some(address) if address.r#type() == Type::Address => {
                json!({"Fn::GetAtt": format!("{}.AllocationId", logical_id(address))})
            }
            Some(resource) => json!({"Ref": logical_id(resource)}),
            None => json!(id),
        }
    }

    fn ids<'i>(&self, ids: impl IntoIterator<Item = &'i str>) -> Value {
        self.export
            .sorted(ids)
            .into_iter()
            .map(|id| self.id(id))
            .collect()
    }

    fn outputs(&self) -> Vec<(String, Value)> {
        let mut outputs = Vec::new();
        for output in self.export.outputs() {
            let value = match output.value {
                OutputValue::Id(id) => self.id(id),
                OutputValue::Ids(ids) => json!({"Fn::Join": [",", self.ids(ids)]}),
            };
            let declaration = json!({"Description": output.description, "Value": value});
            outputs.push((pascal_case(&output.name), declaration));
        }
        outputs
    }

    fn declaration<'r>(&self, resource: &'r Resource<'_>) -> Option<(String, Declaration<'r>)> {
        let r#type = format!("AWS::EC2::{}", type_name(&resource.kind)?);
        let mut settings = self.settings(resource);
        if resource.r#type().lies_in_vpc() && resource.r#type() != Type::InternetGateway {
            settings["VpcId"] = self.id(self.export.vpc);
        }
        let is_deferred = |key: &str| key == tags::CNI && self.defers_cni_tag(resource);
        let written = resource.tags.0.iter().filter(|tag| !is_deferred(&tag.key));
        let tags = written.map(|tag| Tag {
            key: DoubleQuoted(&tag.key),
            value: DoubleQuoted(&tag.value),
        });
        let declaration = Declaration {
            r#type,
            depends_on: self.depends_on(resource),
            properties: Properties {
                settings,
                tags: tags.collect(),
            },
        };
        Some((logical_id(resource), declaration))
    }

    /// Declares the IPv6 range of a VPC, or the attachment of an internet gateway.
    fn companion(&self, resource: &Resource<'_>) -> Option<(String, Declaration<'static>)> {
        let vpc = self.id(self.export.vpc);
        let untagged = |r#type: &str, settings| Declaration {
            r#type: format!("AWS::EC2::{type}"),
            depends_on: Vec::new(),
            properties: Properties {
                settings,
                tags: Vec::new(),
            },
        };
        match &resource.kind {
            Kind::Vpc(settings) if settings.has_ipv6 => {
                let settings = json!({"VpcId": vpc, "AmazonProvidedIpv6CidrBlock": true});
                Some((IPV6_RANGE.to_owned(), untagged("VPCCidrBlock", settings)))
            }
            Kind::InternetGateway => {
                let settings = json!({"VpcId": vpc, "InternetGatewayId": self.id(&resource.id)});
                Some((
                    GATEWAY_ATTACHMENT.to_owned(),
                    untagged("VPCGatewayAttachment", settings),
                ))
            }
            _ => None,
        }
    }

    fn depends_on(&self, resource: &Resource<'_>) -> Vec<String> {
        let mut names = Vec::new();
        for prerequisite in self.export.prerequisites(resource) {
            match prerequisite.kind {
                Kind::InternetGateway => names.push(GATEWAY_ATTACHMENT.to_owned()),
                _ => names.push(logical_id(prerequisite)),
            }
        }
        let is_our_internet_gateway = |id| {
            self.export
                .find(id)
                .is_some_and(|it| it.r#type() == Type::InternetGateway)
        };
        match &resource.kind {
            Kind::Route(route) if is_our_internet_gateway(route.target) => {
                names.push(GATEWAY_ATTACHMENT.to_owned())
            }
            Kind::Subnet(_, Some(Ipv6Range::Numbered(_))) => names.push(IPV6_RANGE.to_owned()),
            Kind::Group { .. } if self.has_ipv6_range() => names.push(IPV6_RANGE.to_owned()),
            _ => {}
        }
        names
    }

    fn has_ipv6_range(&self) -> bool {
        let vpc = self.export.find(self.export.vpc);
        vpc.is_some_and(|vpc| matches!(&vpc.kind, Kind::Vpc(settings) if settings.has_ipv6))
    }

    fn settings(&self, resource: &Resource<'_>) -> Value {
        match &resource.kind {
            Kind::Vpc(settings) => json!({
                "CidrBlock": settings.cidr,
                "EnableDnsSupport": settings.has_dns_support,
                "EnableDnsHostnames": settings.has_dns_hostnames,
            }),
            Kind::Range(range) => json!({"CidrBlock": range.to_string()}),
            Kind::Subnet(subnet, ipv6) => subnet_settings(subnet, *ipv6),
            Kind::Address => json!({"Domain": "vpc"}),
            Kind::NatGateway { subnet, address } => json!({
                "SubnetId": self.id(subnet),
                "AllocationId": self.id(address),
            }),
            Kind::TransitAttachment(attachment) => self.attachment(attachment),
            Kind::VpnAttachment { gateway } => json!({"VpnGatewayId": gateway}),
            Kind::Association { subnet, table } => json!({
                "SubnetId": self.id(subnet),
                "RouteTableId": self.id(table),
            }),
            Kind::Route(route) => self.route(route),
            Kind::Group { name } => self.group(&resource.id, name),
            Kind::Rule(rule) => {
                let mut settings = self.rule(rule);
                settings["GroupId"] = self.id(rule.group);
                settings
            }
            Kind::Endpoint(endpoint) => self.endpoint(endpoint),
            Kind::InternetGateway
            | Kind::EgressOnlyGateway
            | Kind::RouteTable
            | Kind::Tag(_)
            | Kind::EndpointRoute { .. } => json!({}),
        }
    }

    fn attachment(&self, attachment: &TransitAttachment) -> Value {
        let mut settings = json!({
            "TransitGatewayId": attachment.transit_gateway_id,
            "SubnetIds": self.ids(attachment.subnet_ids.iter().map(String::as_str)),
        });
        for (name, value) in changed_options(attachment) {
            settings["Options"][pascal_case(name)] = json!(value);
        }
        settings
    }

    fn route(&self, route: &Route<'_>) -> Value {
        let destination = if route.is_ipv6() {
            "DestinationIpv6CidrBlock"
        } else {
            "DestinationCidrBlock"
        };
        let target = match route.gateway {
            Gateway::InternetOrVpn => "GatewayId",
            Gateway::EgressOnly => "EgressOnlyInternetGatewayId",
            Gateway::Nat => "NatGatewayId",
            Gateway::Transit => "TransitGatewayId",
        };
        json!({
            "RouteTableId": self.id(route.table),
            destination: route.destination,
            target: self.id(route.target),
        })
    }

    /// The default outbound rules are stated in the group, because CloudFormation removes them once there is any other.
    fn group(&self, id: &str, name: &str) -> Value {
        let mut outbound = Vec::new();
        for resource in &self.export.resources {
            if let Kind::Rule(rule) = &resource.kind
                && rule.group == id
                && rule.is_default()
            {
                outbound.push(self.rule(rule));
            }
        }
        json!({"GroupName": name, "GroupDescription": GROUP_DESCRIPTION, "SecurityGroupEgress": outbound})
    }

    fn rule(&self, rule: &Rule<'_>) -> Value {
        let mut settings = json!({"IpProtocol": rule.protocol});
        if let Some((first, last)) = rule.ports {
            settings["FromPort"] = json!(first);
            settings["ToPort"] = json!(last);
        }
        match rule.peer {
            Peer::Group(id) if rule.is_outbound => {
                settings["DestinationSecurityGroupId"] = self.id(id)
            }
            Peer::Group(id) => settings["SourceSecurityGroupId"] = self.id(id),
            Peer::Ipv4(range) => settings["CidrIp"] = json!(range),
            Peer::Ipv6(range) => settings["CidrIpv6"] = json!(range),
        }
        if let Some(description) = rule.description {
            settings["Description"] = json!(description);
        }
        settings
    }

    fn endpoint(&self, endpoint: &Endpoint) -> Value {
        if endpoint.is_gateway() {
            return json!({
                "ServiceName": endpoint.service_name,
                "VpcEndpointType": "Gateway",
                "RouteTableIds": self.ids(endpoint.route_table_ids.iter().map(String::as_str)),
            });
        }
        json!({
            "ServiceName": endpoint.service_name,
            "VpcEndpointType": "Interface",
            "PrivateDnsEnabled": endpoint.private_dns_enabled,
            "SecurityGroupIds": self.ids(endpoint.groups.iter().map(|group| group.group_id.as_str())),
            "SubnetIds": self.ids(endpoint.subnet_ids.iter().map(String::as_str)),
        })
    }
}

fn subnet_settings(subnet: &Subnet, ipv6: Option<Ipv6Range>) -> Value {
    let zone = &subnet.availability_zone;
    let zone_property = if is_zone_id(zone) {
        "AvailabilityZoneId"
    } else {
        "AvailabilityZone"
    };
    let mut settings = json!({zone_property: zone, "CidrBlock": subnet.cidr_block});
    match ipv6 {
        Some(Ipv6Range::Numbered(number)) => {
            let of_vpc = json!({"Fn::Select": [0, {"Fn::GetAtt": "Vpc.Ipv6CidrBlocks"}]});
            settings["Ipv6CidrBlock"] =
                json!({"Fn::Select": [number, {"Fn::Cidr": [of_vpc, 256, 64]}]});
        }
        Some(Ipv6Range::Fixed(range)) => settings["Ipv6CidrBlock"] = json!(range.to_string()),
        None => {}
    }
    if subnet.map_public_ip_on_launch == Some(true) {
        settings["MapPublicIpOnLaunch"] = json!(true);
    }
    if subnet.assign_ipv6_address_on_creation == Some(true) {
        settings["AssignIpv6AddressOnCreation"] = json!(true);
    }
    if subnet.names_hosts_by_resource() {
        settings["PrivateDnsNameOptionsOnLaunch"] = json!({"HostnameType": "resource-name"});
    }
    settings
}
