//! Reads the listings that tell who holds a VPC's addresses.

use std::collections::HashMap;

use super::read::{Depth, MAX_RESERVATION_CALLS, Read, any_of, list, with_retries};
use super::{Ec2, convert};
use crate::model::account::{Account, Subnet};
use crate::model::spec::Spec;
use crate::model::{cidr, lookup};

pub struct AddressListings {
    pub account: Account,
    /// How many subnets were not asked for their reservations.
    pub unasked_subnets: usize,
}

impl Ec2 {
    /// A spec that means no VPC, or a wrong one, is the caller's to refuse.
    pub async fn observe_addresses(&self, spec: &Spec, depth: Depth) -> Read<AddressListings> {
        with_retries(async || self.read_addresses(spec, depth).await).await
    }

    async fn read_addresses(&self, spec: &Spec, depth: Depth) -> Read<AddressListings> {
        let mut account = Account::empty(Some(self.region.clone()));
        account.vpcs = list! { self, "ec2:DescribeVpcs", describe_vpcs, vpcs, convert::vpc, 1000 }?;
        let Ok(Some(vpc)) = lookup::vpc_of(spec, &account) else {
            return Ok(AddressListings {
                account,
                unasked_subnets: 0,
            });
        };
        let vpcs = [vpc.vpc_id.clone()];
        account.groups = self.groups(any_of("vpc-id", &vpcs)).await?;
        account.endpoints = self.endpoints(&vpcs).await?;
        // A suggested block has to avoid the routes and the peers.
        account.route_tables = self.route_tables(&vpcs).await?;
        account.peerings = self.peerings().await?;
        // The counts and the interfaces are read back to back, so that little changes between them.
        account.subnets = list! {
            self, "ec2:DescribeSubnets", describe_subnets,
            subnets, convert::subnet, 1000, filters(any_of("vpc-id", &vpcs))
        }?;
        self.read_interfaces(&vpcs, &mut account).await?;
        let asked = subnets_to_ask(&account, depth);
        let unasked_subnets = account.subnets.len() - asked.len();
        account.reservations = self.reservations_of(&asked).await?;
        Ok(AddressListings {
            account,
            unasked_subnets,
        })
    }
}

/// Reservations cost a call for each subnet. Short of [`Depth::Everything`], only those of many subnets are asked whose
/// count the interfaces do not explain.
fn subnets_to_ask(account: &Account, depth: Depth) -> Vec<&String> {
    let mut listed: HashMap<&str, i64> = HashMap::new();
    for interface in account.interfaces.iter().flatten() {
        *listed.entry(&interface.subnet_id).or_default() += i64::from(interface.address_count());
    }
    let is_explained = |subnet: &Subnet| {
        let usable = i64::from(subnet.cidr().map_or(0, cidr::usable));
        let held = listed.get(subnet.subnet_id.as_str()).copied().unwrap_or(0);
        subnet.available_ip_address_count == Some(usable - held)
    };
    let asks_all = depth == Depth::Everything || account.subnets.len() <= MAX_RESERVATION_CALLS;
    let asked = account
        .subnets
        .iter()
        .filter(|it| asks_all || !is_explained(it));
    asked.map(|it| &it.subnet_id).collect()
}
