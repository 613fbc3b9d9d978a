//! Caches the thirty or so objects of an install. Each is watched by its name, so that RBAC can name them too.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use kube::Client;
use kube::api::DynamicObject;
use operator_kit::cluster::{Cache, KubeError, KubeErrorKind, Lookup, Source, Trimmed, WatchEvent};
use operator_kit::names::ObjectKey;
use serde_json::{Value, json};

use crate::model::id::{Id, Kind};
use crate::model::observed::Observed;

pub struct Store {
    caches: BTreeMap<Id, Cache<DynamicObject, Fields>>,
}

/// An object without its kind, which a listing leaves out, and without `managedFields`, which an update may omit.
#[derive(Clone, PartialEq)]
struct Fields(Value);

impl Trimmed<DynamicObject> for Fields {
    /// Each cache holds a single object.
    type Key = ();

    fn key(_: ObjectKey) -> Option<()> {
        Some(())
    }

    fn trim(object: &DynamicObject) -> Result<Option<Self>, String> {
        let mut object = object.clone();
        object.types = None;
        object.metadata.managed_fields = None;
        Ok(Some(Self(json!(object))))
    }
}

impl Store {
    pub fn new(client: &Client, ids: Vec<Id>) -> Self {
        let mut caches = BTreeMap::new();
        for id in ids {
            let source = Source::new(
                client,
                &id.kind.resource(),
                id.namespace.as_deref(),
                id.to_string(),
            );
            let by_name = source.fields(&format!("metadata.name={}", id.name));
            caches.insert(id, Cache::new(by_name));
        }
        Self { caches }
    }

    /// Keeps the caches current for ever, and calls `on_change` whenever a new pass is due.
    pub async fn watch(&self, on_change: impl Fn()) {
        let notify = |event| match event {
            WatchEvent::Changed { .. } | WatchEvent::Synced => on_change(),
            WatchEvent::Expired | WatchEvent::Failed => {}
        };
        // Unlike `join_all`, this polls only the watch that has news.
        stream::iter(self.caches.values())
            .for_each_concurrent(None, |cache| cache.watch(notify))
            .await;
    }

    /// Whether a watch keeps every object current.
    pub fn is_fresh(&self) -> bool {
        self.caches.values().all(Cache::is_fresh)
    }

    /// Returns all objects. Those whose watch is down, or whose CRD has not arrived, are read directly.
    pub async fn observe(&self) -> Result<Observed, KubeError> {
        let stale = self.caches.iter().filter(|(_, cache)| !cache.is_fresh());
        try_join_all(stale.map(|(id, _)| self.reread(id))).await?;
        Ok(self.cached())
    }

    /// Returns all objects as they were last seen.
    pub fn cached(&self) -> Observed {
        let mut observed = Observed::default();
        for (id, cache) in &self.caches {
            match cache.get(&()) {
                Lookup::Found(Fields(fields)) => {
                    observed.objects.insert(id.clone(), id.object(fields));
                }
                Lookup::Undecodable(undecodable) => {
                    observed.undecodable.insert(id.clone(), undecodable);
                }
                Lookup::Absent => {}
            }
        }
        observed
    }

    /// Reads one object afresh.
    pub async fn reread(&self, id: &Id) -> Result<(), KubeError> {
        let Some(cache) = self.caches.get(id) else {
            return Ok(());
        };
        match cache.reread(&id.name).await {
            // A role without the Proxy must not stop everything else. Its watch logs the refusal.
            Err(error) if id.kind == Kind::Proxy && error.kind == KubeErrorKind::Denied => Ok(()),
            result => result,
        }
    }

    /// Takes the reply to our own write, so that the next pass sees it without waiting for the watch.
    pub fn keep(&self, id: &Id, reply: DynamicObject) {
        if let Some(cache) = self.caches.get(id) {
            cache.keep(reply);
        }
    }
}
