//! A folder of `aws ec2 describe-*` output. Files are recognised by what they hold, not by their names.

mod listed;
mod output;
mod write;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use operator_kit::{file, progress};

use self::listed::Listed;
use self::output::{Output, Page};
pub use self::write::write;
use crate::model::account::{Account, DNS_ATTRIBUTES, Listing};
use crate::model::instance::InstanceType;
use crate::model::zone;

/// 50,000 interfaces are about 120 MiB.
const MAX_MIB: u64 = 512;

struct Outputs(Vec<Output>);

pub fn read(folder: &Path) -> Result<Account> {
    let mut outputs = Vec::new();
    for path in json_files(folder)? {
        progress::stage(format_args!("reading {}", path.display()));
        let parsed = file::read_large(&path, MAX_MIB, output::parse)?;
        outputs.extend(parsed.with_context(|| format!("cannot use {}", path.display()))?);
    }
    progress::stage("examining the saved files");
    let account = Outputs(outputs)
        .into_account()
        .map_err(|why| anyhow!("{}: {why}", folder.display()))?;
    // A command reads one folder and then exits. Freeing each interface would add a twentieth to its time.
    std::mem::forget(Rc::clone(&account.interfaces));
    Ok(account)
}

fn json_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)
        .with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry?;
        let path = entry.path();
        // macOS leaves `._name.json` beside what it copies.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if path.is_file()
            && !is_hidden
            && path
                .extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("json"))
        {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

impl Outputs {
    /// Only the VPCs and the subnets have to be there.
    fn into_account(mut self) -> Result<Account, String> {
        let mut account = Account {
            vpcs: self.gather(|it| &mut it.vpcs)?,
            subnets: self.gather(|it| &mut it.subnets)?,
            interfaces: Rc::new(self.gather(|it| &mut it.network_interfaces)),
            zones: self.gather(|it| &mut it.availability_zones),
            route_tables: self.gather(|it| &mut it.route_tables),
            internet_gateways: self.gather(|it| &mut it.internet_gateways),
            egress_only_gateways: self.gather(|it| &mut it.egress_only_internet_gateways),
            nat_gateways: self.gather(|it| &mut it.nat_gateways),
            addresses: self.gather(|it| &mut it.addresses),
            endpoints: self.gather(|it| &mut it.vpc_endpoints),
            groups: self.gather(|it| &mut it.security_groups),
            acls: self.gather(|it| &mut it.network_acls),
            peerings: self.gather(|it| &mut it.vpc_peering_connections),
            reservations: self.gather(|it| &mut it.subnet_ipv4_cidr_reservations),
            listed_at: self.0.iter().find_map(|it| it.listed_at),
            ..Account::empty(None)
        };
        // Most VPCs have no attachment, so a folder need not list them.
        if let Ok(attachments) = self.gather(|it| &mut it.transit_gateway_vpc_attachments) {
            account.transit_attachments = Ok(attachments);
        }
        for output in self.0 {
            let flags = [output.enable_dns_support, output.enable_dns_hostnames];
            for (attribute, flag) in DNS_ATTRIBUTES.into_iter().zip(flags) {
                if let Some(flag) = flag {
                    let key = (output.vpc_id.clone(), attribute);
                    account.dns.insert(key, Ok(flag.value));
                }
            }
            let described = output.instance_types.iter().flat_map(|it| &it.0);
            account
                .instance_types
                .extend(described.filter_map(InstanceType::described));
        }
        account.region = account
            .subnets
            .iter()
            .find_map(|it| zone::region_of(&it.availability_zone));
        Ok(account)
    }

    /// Takes each resource of one kind once, from all the outputs that list that kind.
    fn gather<T: Listed>(&mut self, page: fn(&mut Output) -> &mut Page<T>) -> Listing<T> {
        let mut pages = Vec::new();
        let mut has_last_page = false;
        for output in &mut self.0 {
            if let Some(listed) = page(output).take() {
                pages.push(listed.0);
                has_last_page |= output.next_token.is_none();
            }
        }
        let mut pages = pages.into_iter();
        let Some(mut entries) = pages.next() else {
            return Err(format!(
                "no file holds the output of: aws ec2 {}",
                T::COMMAND
            ));
        };
        if !has_last_page {
            return Err(format!(
                "the files hold only a part of: aws ec2 {}",
                T::COMMAND
            ));
        }
        entries.extend(pages.flatten());
        Ok(without_repeats(entries))
    }
}

/// Keeps the first entry of each id.
fn without_repeats<T: Listed>(mut entries: Vec<T>) -> Vec<T> {
    let mut seen = HashSet::with_capacity(entries.len());
    let are_first: Vec<_> = entries.iter().map(|it| seen.insert(it.id())).collect();
    let mut are_first = are_first.into_iter();
    entries.retain(|_| are_first.next() == Some(true));
    entries
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::request::Request;
    use crate::model::spec::{Extras, Source, Spec};
    use crate::plan::Plan;
    use crate::render::Passes;
    use crate::summarize::summarize;

    #[test]
    fn fuzzed_folders_are_checked_or_refused_by_name() -> Result<()> {
        let subnet = |id, cidr, zone| json!({"SubnetId": id, "VpcId": "vpc-1", "CidrBlock": cidr, "AvailabilityZone": zone, "AvailableIpAddressCount": 9});
        let saved = json!({
            "Vpcs": [{"VpcId": "vpc-1", "CidrBlock": "10.0.0.0/16"}],
            "Subnets": [subnet("subnet-1", "10.0.0.0/24", "eu-west-1a"), subnet("subnet-2", "10.0.1.0/28", "eu-west-1b")],
            "RouteTables": [{"VpcId": "vpc-1", "Associations": [{"Main": true}], "Routes": [{"DestinationCidrBlock": "0.0.0.0/0", "GatewayId": "igw-1"}]}],
            "NetworkInterfaces": [{"SubnetId": "subnet-1", "PrivateIpAddress": "10.0.0.9", "Ipv4Prefixes": [{"Ipv4Prefix": "10.0.0.16/28"}]}],
            "NetworkAcls": [{"VpcId": "vpc-1", "IsDefault": true, "Entries": [
                {"RuleNumber": 1, "Egress": true, "Protocol": "6", "RuleAction": "allow", "CidrBlock": "10.0.0.0/25", "PortRange": {"From": 1, "To": 443}}]}],
            "SubnetIpv4CidrReservations": [{"SubnetId": "subnet-1", "Cidr": "10.0.0.64/26", "ReservationType": "prefix"}],
        });
        let folder = testbed::Scratch::new()?;
        let mut checked = 0;
        let spec = Spec {
            source: Source::Within("vpc-1".into()),
            ..Spec::new(None, &Request::default(), Extras::default())?
        };
        for text in testbed::mutants(&[&saved.to_string()], 3000) {
            std::fs::write(folder.path().join("saved.json"), &text)?;
            match read(folder.path()) {
                Err(error) => assert!(
                    format!("{error:#}").contains(&*folder.path().to_string_lossy()),
                    "{error:#}"
                ),
                Ok(account) => {
                    let Ok(plan) = Plan::without_changes(&spec, &account) else {
                        continue;
                    };
                    let table = summarize(&account, &plan).table(Passes::Listed);
                    checked += usize::from(table.contains("vpc-1"));
                }
            }
        }
        assert!(checked > 100, "too few get past the first check");
        Ok(())
    }
}
