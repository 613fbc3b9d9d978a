//! Reads ClusterVpcs from Kubernetes and networks from EC2, and asks the planner what to do with a network.

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::ApiResource;
use operator_kit::cluster;

use crate::crd::ClusterVpc;
use crate::ec2::{AddressListings, Depth, Ec2};
use crate::model::account::Account;
use crate::model::lookup;
use crate::model::refusal::Field;
use crate::model::request::Request;
use crate::model::spec::{Extras, Source, Spec};
use crate::model::usage::Usage;
use crate::plan::teardown::{self, Teardown};
use crate::plan::{self, MissingListing, Plan, ownership};

pub fn cluster_vpcs(client: &Client) -> cluster::Source<ClusterVpc> {
    let resource = ApiResource::erase::<ClusterVpc>(&());
    cluster::Source::new(client, &resource, None, "ClusterVpcs")
}

/// Reads who holds the addresses of the spec's VPC.
pub async fn usage(ec2: &Ec2, spec: &Spec, depth: Depth) -> Result<Usage> {
    let AddressListings {
        account,
        unasked_subnets,
    } = ec2.observe_addresses(spec, depth).await?;
    let vpc = lookup::vpc_of(spec, &account)?.context("choose a VPC with --vpc-id")?;
    let mut usage = crate::usage::of(vpc, &account, Timestamp::now())?;
    if unasked_subnets > 0 {
        usage.notes.push(format!(
            "explicit reservations are not shown for the {unasked_subnets} subnets whose interfaces explain EC2's count; a snapshot has them all"
        ));
    }
    Ok(usage)
}

/// Reads every subnet's reservations, because a gauge has no note that could say what it leaves out.
pub async fn usage_by_id(ec2: &Ec2, vpc: &str) -> Result<Usage> {
    let mut spec = Spec::new(None, &Request::default(), Extras::default())?;
    spec.source = Source::Within(vpc.to_owned());
    usage(ec2, &spec, Depth::Everything).await
}

/// Looks at the network of one spec, in one region.
pub struct Observer<'a> {
    pub ec2: Ec2,
    pub spec: &'a Spec,
}

/// One look at an account, and the plan that follows from it.
pub struct Observation {
    pub account: Account,
    pub plan: Plan,
}

impl Observation {
    pub fn new(spec: &Spec, account: Account) -> Result<Self> {
        let plan = plan::plan(spec, &account)?;
        Ok(Self { account, plan })
    }
}

impl Observer<'_> {
    /// Reads all that the planner and the checks need.
    pub async fn observe(&self) -> Result<Observation> {
        self.observe_to(Depth::Capacity).await
    }

    pub async fn observe_to(&self, depth: Depth) -> Result<Observation> {
        let account = self.ec2.observe(self.spec, depth).await?;
        self.plan(account)
    }

    /// Adds what the checks need to an account that was read only for the planner.
    pub async fn complete(&self, account: &Account) -> Result<Observation> {
        let account = self.ec2.complete(self.spec, account).await?;
        self.plan(account)
    }

    pub fn plan(&self, account: Account) -> Result<Observation> {
        Observation::new(self.spec, account).map_err(|error| self.with_denial(error))
    }

    /// Plans the deletion of the named network. It fails if the spec names a VPC that the network is not in.
    pub async fn teardown(&self, name: &str) -> Result<Teardown> {
        let account = self.ec2.observe_homes(name).await?;
        let homes = lookup::homes_of(name, &account);
        if let Source::Within(stated) = &self.spec.source
            && let Some(home) = homes.first()
            && homes.iter().all(|it| it.vpc_id != *stated)
        {
            let why = format!("{name} is in {}, not in {stated}", home.vpc_id);
            return Err(Field::VpcId.refuse(why).into());
        }
        ownership::check(self.spec, &account)?;
        teardown::plan(name, &account).map_err(|error| self.with_denial(error))
    }

    /// If the planner missed a listing because AWS denied it, adds AWS's own answer with its request id.
    fn with_denial(&self, error: anyhow::Error) -> anyhow::Error {
        let Some(MissingListing(why)) = error.downcast_ref() else {
            return error;
        };
        match self.ec2.denials.borrow().get(why) {
            Some(denial) => anyhow::Error::new(denial.clone()).context(why.clone()),
            None => error,
        }
    }
}
