//! What each kind of a route's target does with a request: gateways, endpoints, firewalls and appliances.

use std::ops::ControlFlow::{Break, Continue};

use super::{Goal, Step, Walk};
use crate::model::account::{Endpoint, Route, RouteTable, TargetKind};
use crate::model::cidr::{self, INTERNET};
use crate::trace::acl::Ports;
use crate::trace::{Groups, Hop, HopKind, Host, Verdict};

impl<'a> Walk<'_, 'a> {
    /// Hands the request to the target of a working route.
    pub(super) fn through_target(
        &mut self,
        table: &RouteTable,
        route: &Route,
        goal: &Goal<'_, 'a>,
    ) -> Step {
        let target = route.target();
        match route.kind() {
            TargetKind::InternetGateway => self.stop(self.internet_gateway(table, target, goal)),
            TargetKind::NatGateway => self.through_nat_gateway(table, route),
            TargetKind::Endpoint => self.through_firewall(target),
            TargetKind::Interface => self.through_appliance(target),
            TargetKind::Peering if !cidr::is_private(goal.addresses) => {
                let hop = Hop::blocked(
                    HopKind::Gateway,
                    target,
                    "a peering carries nothing on to the internet",
                );
                self.stop(hop.with_fix(self.replace_route_fix(table, route)))
            }
            _ => self.stop(Hop::unknown(
                HopKind::Gateway,
                target,
                "what lies beyond it cannot be seen from this VPC",
            )),
        }
    }

    fn internet_gateway(&self, table: &RouteTable, id: &str, goal: &Goal<'_, 'a>) -> Hop {
        if cidr::is_private(goal.addresses) {
            let hop = Hop::blocked(
                HopKind::Gateway,
                id,
                format!("the internet does not lead to {}", goal.addresses),
            );
            hop.with_fix(format!(
                "route {} to the gateway that leads there",
                goal.addresses
            ))
        } else if self.sender.has_public_address {
            Hop::open(HopKind::Gateway, id, "the sender has a public address")
        } else {
            let hop = Hop::blocked(HopKind::Gateway, id, "the sender has no public address");
            hop.with_fix(format!(
                "give it one, or lead {} to a public NAT gateway",
                table.route_table_id
            ))
        }
    }

    pub(super) fn gateway_endpoint(
        &self,
        table: &RouteTable,
        service: &str,
    ) -> Option<&'a Endpoint> {
        let mut serving = self
            .tracer
            .endpoints()
            .filter(|it| it.serves(service) && it.is_gateway());
        serving.find(|it| it.route_table_ids.contains(&table.route_table_id))
    }

    /// The service keeps its public addresses, so the ACL has to allow those.
    pub(super) fn through_gateway_endpoint(
        &mut self,
        table: &RouteTable,
        endpoint: &Endpoint,
    ) -> Step {
        let id = &endpoint.vpc_endpoint_id;
        self.leave(INTERNET);
        if self.tracer.lists_public_ranges(self.here()) {
            let crossings = self
                .there
                .last_mut()
                .into_iter()
                .chain(self.back.last_mut());
            for hop in crossings.filter(|it| it.verdict == Verdict::Blocked) {
                *hop = Hop::unknown(
                    hop.kind,
                    &hop.resource,
                    "it allows only some public ranges, which may be the service's",
                );
            }
        }
        self.pass(Hop::open(
            HopKind::Route,
            &table.route_table_id,
            format!("the service's ranges lead to {id}"),
        ));
        if endpoint.has_restrictive_policy() {
            return self.stop(Hop::of_policy(id));
        }
        self.stop(Hop::open(
            HopKind::Endpoint,
            id,
            "it is the service's gateway",
        ))
    }

    fn through_nat_gateway(&mut self, table: &RouteTable, route: &Route) -> Step {
        let account = self.tracer.account;
        let id = route.target();
        let gateways = match &account.nat_gateways {
            Ok(gateways) => gateways,
            Err(why) => return self.stop(Hop::unread(HopKind::NatGateway, self.tracer.vpc, why)),
        };
        // A route to a deleted gateway would be a blackhole.
        let Some(gateway) = gateways.iter().find(|it| it.nat_gateway_id == id) else {
            return self.stop(Hop::unknown(
                HopKind::NatGateway,
                id,
                "it is not listed, as for a participant in a shared VPC",
            ));
        };
        if gateway.state != "available" {
            let hop = Hop::blocked(HopKind::NatGateway, id, format!("it is {}", gateway.state));
            return self.stop(hop.with_fix(self.replace_route_fix(table, route)));
        }
        self.nat_gateway = Some(id.to_owned());
        let Some(home) = &gateway.subnet_id else {
            return self.stop(Hop::open(
                HopKind::NatGateway,
                id,
                "it is regional, and has its own way to the internet",
            ));
        };
        let Some(mut sender) = account
            .subnet(home)
            .and_then(|it| Host::anywhere_in(it, Some(Groups::default())))
        else {
            return self.stop(Hop::unknown(
                HopKind::NatGateway,
                id,
                format!("its subnet {home} is not listed"),
            ));
        };
        self.enter(sender.subnet)?;
        self.route_replies();
        self.pass(Hop::open(
            HopKind::NatGateway,
            id,
            format!("it is available in {home}"),
        ));
        sender.has_public_address = gateway.is_public();
        self.sender = sender;
        self.reply_ports = Ports::OF_NAT_GATEWAYS;
        Continue(())
    }

    fn through_firewall(&mut self, id: &str) -> Step {
        self.pass(Hop::unknown(
            HopKind::Appliance,
            id,
            "the rules of the firewall behind it cannot be read",
        ));
        let endpoint = self.tracer.endpoints().find(|it| it.vpc_endpoint_id == id);
        match endpoint.and_then(|it| self.tracer.account.subnet(it.subnet_ids.first()?)) {
            Some(home) => self.enter(home),
            None => Break(()),
        }
    }

    fn through_appliance(&mut self, id: &str) -> Step {
        let account = self.tracer.account;
        let mut interfaces = account.interfaces.iter().flatten();
        let interface = interfaces.clone().find(|it| it.network_interface_id == id);
        if interface.is_some_and(|it| it.source_dest_check == Some(true)) {
            let hop = Hop::blocked(
                HopKind::Appliance,
                id,
                "it drops what is not addressed to it",
            );
            return self.stop(hop.with_fix(self.source_check_fix(id)));
        }
        self.pass(Hop::unknown(
            HopKind::Appliance,
            id,
            "what it does with the traffic cannot be read",
        ));
        let Some(interface) = interface else {
            return Break(());
        };
        let has_other_interfaces = interface.instance().is_some()
            && interfaces
                .any(|it| it.instance() == interface.instance() && it.network_interface_id != id);
        let Some(mut sender) = account
            .subnet(&interface.subnet_id)
            .and_then(|it| Host::anywhere_in(it, None))
        else {
            return Break(());
        };
        // It may send the traffic on through another interface, or wrapped in a tunnel of its own.
        if has_other_interfaces || sender.subnet.subnet_id == self.here().subnet_id {
            return Break(());
        }
        self.enter(sender.subnet)?;
        sender.has_public_address = true;
        self.sender = sender;
        Continue(())
    }
}
