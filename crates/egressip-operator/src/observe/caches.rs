//! One cache for each kind, and the [`Cluster`] that they make together. Each kind may lag by a different amount.

use std::collections::BTreeMap;
use std::pin::pin;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt, stream};
use kube::Client;
use operator_kit::cluster::{Cache, KubeError, Lookup, Source, Trimmed};
use tokio::sync::watch;
use tokio::time::timeout;

use super::Object;
use super::trimmed::Migration;
use crate::model::address_list::Ip;
use crate::model::cluster::{
    CloudIp, Cluster, EgressIp, HostSubnet, Namespace, NetNamespace, NetworkConfig, Node, Record,
};
use crate::model::kind::{Kind, Served};
use crate::model::names;
use crate::plan::change::Target;
use crate::reasons::{Finding, Reason};

/// How long to wait for the watches to show our own writes. Going on early only causes conflicts.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(10);

pub struct Caches {
    /// The caches of the other kinds stay empty.
    pub served: Served,
    namespaces: Cache<Object, Box<Namespace>>,
    nodes: Cache<Object, Node>,
    records: Cache<Object, Box<Record>>,
    net_namespaces: Cache<Object, NetNamespace>,
    host_subnets: Cache<Object, HostSubnet>,
    egress_ips: Cache<Object, Box<EgressIp>>,
    cloud_ips: Cache<Object, CloudIp>,
    network_config: Cache<Object, NetworkConfig>,
    migration: Cache<Object, Migration>,
    /// Signals every change to any of the caches.
    changes: watch::Sender<()>,
    is_paused: watch::Sender<bool>,
}

impl Caches {
    pub fn new(client: &Client, served: Served) -> Self {
        let source = |kind: Kind| {
            let resource = kind.resource();
            Source::new(client, &resource, None, &resource.plural)
        };
        Self {
            served,
            namespaces: Cache::new(source(Kind::Namespace)),
            nodes: Cache::new(source(Kind::Node)),
            records: Cache::new(source(Kind::Record)),
            net_namespaces: Cache::new(source(Kind::NetNamespace)),
            host_subnets: Cache::new(source(Kind::HostSubnet)),
            egress_ips: Cache::new(source(Kind::EgressIp)),
            cloud_ips: Cache::new(source(Kind::CloudIp)),
            network_config: Cache::new(source(Kind::NetworkConfig)),
            migration: Cache::new(source(Kind::NetworkOperator)),
            changes: watch::Sender::new(()),
            is_paused: watch::Sender::new(false),
        }
    }

    /// The cluster as it is now. This copies no object, but a change that arrives while the result is held
    /// copies its kind's map. So hold it across an `await` only inside [`Self::pause_during`].
    pub fn cluster(&self) -> Cluster {
        let network = self.network_config.objects().get(names::NETWORK).cloned();
        let migration = self.migration.objects().get(names::NETWORK).cloned();
        let mut undecodable = BTreeMap::new();
        for kind in Kind::ALL {
            let findings = self.of_kind(kind).undecodable_findings();
            if !findings.is_empty() {
                undecodable.insert(kind, findings);
            }
        }
        Cluster {
            namespaces: self.namespaces.objects(),
            nodes: self.nodes.objects(),
            records: self.records.objects(),
            net_namespaces: self.net_namespaces.objects(),
            host_subnets: self.host_subnets.objects(),
            egress_ips: self.egress_ips.objects(),
            cloud_ips: self.cloud_ips.objects(),
            network: network.unwrap_or_default(),
            migrating_to: migration.map(|migration| migration.target),
            undecodable,
        }
    }

    pub fn namespaces(&self) -> Arc<BTreeMap<String, Box<Namespace>>> {
        self.namespaces.objects()
    }

    pub fn records(&self) -> Arc<BTreeMap<Ip, Box<Record>>> {
        self.records.objects()
    }

    /// Lists every served kind once, for a command.
    pub async fn load(self) -> Result<Cluster, KubeError> {
        for cache in self.served_caches() {
            cache.load().await?;
        }
        Ok(self.cluster())
    }

    /// Keeps the caches current, for ever.
    pub async fn watch(&self) {
        // Unlike `join_all`, this polls only the watch that has news.
        let watches = stream::iter(self.served_caches())
            .for_each_concurrent(None, |cache| cache.watch(&self.changes));
        let mut watches = pin!(watches);
        let mut is_paused = self.is_paused.subscribe();
        loop {
            tokio::select! {
                biased;
                _ = is_paused.wait_for(|is_paused| *is_paused) => {}
                _ = &mut watches => return,
            }
            let _sender_is_ours = is_paused.wait_for(|is_paused| !is_paused).await;
        }
    }

    /// Holds the watches back while `work` runs, so that it can keep a [`Cluster`] without causing a copy.
    pub async fn pause_during<T>(&self, work: impl Future<Output = T>) -> T {
        self.is_paused.send_replace(true);
        let result = work.await;
        self.is_paused.send_replace(false);
        result
    }

    /// Whether every kind is being watched. If not, the caches may be long out of date.
    pub fn is_fresh(&self) -> bool {
        self.served_caches().all(|cache| cache.is_fresh())
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub async fn until_fresh(&self) {
        self.until(|| true).await;
    }

    /// Waits until the caches are fresh and `is_done` holds.
    pub async fn until(&self, is_done: impl Fn() -> bool) {
        let mut changes = self.changes();
        let _sender_is_ours = changes.wait_for(|()| self.is_fresh() && is_done()).await;
    }

    /// Waits until each of these objects has moved on from the version that was planned on.
    pub async fn catch_up(&self, outdated: impl Iterator<Item = &Target>) {
        let all_seen = async {
            for target in outdated {
                self.until(|| self.version(target.kind, &target.name) != target.version)
                    .await;
            }
        };
        if timeout(CATCH_UP_WITHIN, all_seen).await.is_err() {
            tracing::warn!("the watches have not shown our own writes within {CATCH_UP_WITHIN:?}");
        }
    }

    /// The `resourceVersion` of an object of a kind that we write.
    fn version(&self, kind: Kind, name: &str) -> Option<String> {
        match kind {
            Kind::Namespace => version_in(&self.namespaces, name, |object| &object.meta.version),
            Kind::Record => version_in(&self.records, name, |record| &record.version),
            Kind::NetNamespace => {
                version_in(&self.net_namespaces, name, |object| &object.meta.version)
            }
            Kind::HostSubnet => version_in(&self.host_subnets, name, |object| &object.meta.version),
            Kind::EgressIp => version_in(&self.egress_ips, name, |object| &object.meta.version),
            Kind::Node | Kind::CloudIp | Kind::NetworkConfig | Kind::NetworkOperator => None,
        }
    }

    fn served_caches(&self) -> impl Iterator<Item = &dyn AnyCache> {
        self.served.0.iter().map(|kind| self.of_kind(*kind))
    }

    fn of_kind(&self, kind: Kind) -> &dyn AnyCache {
        match kind {
            Kind::Namespace => &self.namespaces,
            Kind::Node => &self.nodes,
            Kind::Record => &self.records,
            Kind::NetNamespace => &self.net_namespaces,
            Kind::HostSubnet => &self.host_subnets,
            Kind::EgressIp => &self.egress_ips,
            Kind::CloudIp => &self.cloud_ips,
            Kind::NetworkConfig => &self.network_config,
            Kind::NetworkOperator => &self.migration,
        }
    }
}

/// An object that cannot be decoded has a version too. Without it, it would seem not to have been created yet.
fn version_in<T>(
    cache: &Cache<Object, T>,
    name: &str,
    version_of: fn(&T) -> &String,
) -> Option<String>
where
    T: Trimmed<Object, Key: FromStr>,
{
    match cache.get(&name.parse().ok()?) {
        Lookup::Found(object) => Some(version_of(&object).clone()),
        Lookup::Undecodable(undecodable) => Some(undecodable.metadata.resource_version),
        Lookup::Absent => None,
    }
}

/// What we do with a cache whatever its kind.
trait AnyCache {
    fn is_fresh(&self) -> bool;
    fn load(&self) -> LocalBoxFuture<'_, Result<(), KubeError>>;
    fn watch<'a>(&'a self, changes: &'a watch::Sender<()>) -> LocalBoxFuture<'a, ()>;
    /// A finding for each object that cannot be decoded, by name.
    fn undecodable_findings(&self) -> BTreeMap<String, Finding>;
}

impl<T: Trimmed<Object>> AnyCache for Cache<Object, T> {
    fn is_fresh(&self) -> bool {
        Cache::is_fresh(self)
    }

    fn load(&self) -> LocalBoxFuture<'_, Result<(), KubeError>> {
        Cache::load(self).boxed_local()
    }

    fn watch<'a>(&'a self, changes: &'a watch::Sender<()>) -> LocalBoxFuture<'a, ()> {
        Cache::watch(self, |_| changes.send_replace(())).boxed_local()
    }

    fn undecodable_findings(&self) -> BTreeMap<String, Finding> {
        let mut findings = BTreeMap::new();
        for object in self.undecodable().into_values() {
            findings.insert(
                object.metadata.name.clone(),
                object.finding(Reason::Undecodable),
            );
        }
        findings
    }
}
