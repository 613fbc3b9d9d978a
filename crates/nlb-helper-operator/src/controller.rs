//! Decides when each Service gets a pass.
//!
//! A Service that changed gets one at once. Everything else, the first pass after a start
//! included, is left to the sweep: it lists once for all Services, and then visits them only as
//! fast as the request budget refills, so that an edit always finds budget waiting.
//!
//! All of it runs in one task, which the process stops by dropping it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use futures::future::join_all;
use futures::{StreamExt, stream};
use operator_kit::aws::AwsError;
use operator_kit::backoff;
use operator_kit::process::Readiness;
use operator_kit::queue::{Claim, WorkQueue};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::binding::Listing;
use crate::cache::{Cache, News};
use crate::context::Context;
use crate::finding::Finding;
use crate::inventory::{self, Inventory};
use crate::reconcile::{self, Memory, Outcome, Sweep};
use crate::service::Key;

/// Passes at a time, for edits and for the sweep each. More would only queue for the budget.
const CONCURRENCY: usize = 4;

struct Controller<'a> {
    cx: &'a Context,
    cache: Cache,
    queue: WorkQueue<Key>,
    /// A pass takes its Service's entry out, and puts it back.
    memories: RefCell<BTreeMap<Key, Memory>>,
}

pub async fn run(cx: &Context, readiness: &Readiness) {
    let controller =
        Controller { cx, cache: Cache::default(), queue: WorkQueue::default(), memories: RefCell::default() };
    let (has_started, mut start) = watch::channel(false);
    let sweeps = async {
        if start.wait_for(|has_started| *has_started).await.is_ok() {
            controller.sweep_for_ever().await;
        }
    };
    let workers = join_all((0..CONCURRENCY).map(|_| controller.work()));
    tokio::join!(controller.watch(readiness, &has_started), workers, sweeps);
}

impl Controller<'_> {
    /// Work starts once every watch has listed or failed: one forbidden namespace stalls no other.
    async fn watch(&self, readiness: &Readiness, has_started: &watch::Sender<bool>) {
        let apis = self.cx.apis();
        let scopes = apis.len();
        let has_synced = RefCell::new(BTreeMap::new());
        join_all(apis.into_iter().map(async |(namespace, api)| {
            let tell = |news| {
                let mut has_synced = has_synced.borrow_mut();
                match news {
                    News::Changed(key) if *has_started.borrow() => return self.queue.changed(key),
                    News::Changed(_) => return,
                    News::Synced => *has_synced.entry(namespace.clone()).or_default() = true,
                    News::Failed => drop(has_synced.entry(namespace.clone()).or_default()),
                }
                if has_synced.len() == scopes {
                    has_started.send_replace(true);
                    readiness.set(has_synced.values().all(|has_synced| *has_synced));
                }
            };
            self.cache.watch(namespace.as_deref(), api, tell).await;
        }))
        .await;
    }

    async fn work(&self) {
        loop {
            let claim = self.queue.next().await;
            self.pass(claim, None).await;
        }
    }

    async fn pass(&self, claim: Claim<'_, Key>, sweep: Option<Sweep<'_>>) {
        let key = claim.key();
        let mut memory = self.memories.borrow_mut().remove(key).unwrap_or_default();
        let is_sweeps_failure = sweep.as_ref().is_some_and(|sweep| sweep.inventory.is_err());
        let outcome = Box::pin(reconcile::reconcile(self.cx, key, self.cache.get(key), &mut memory, sweep)).await;
        memory.failures = if outcome == Outcome::Retry { memory.failures.saturating_add(1) } else { 0 };
        let delay = backoff::delay(memory.failures);
        if outcome != Outcome::Forget {
            self.memories.borrow_mut().insert(key.clone(), memory);
        }
        // Once the delays have grown that long, the sweep is the cheaper retry.
        if outcome == Outcome::Retry && !is_sweeps_failure && delay * 2 <= self.cx.resync_interval {
            claim.retry_after(delay);
        }
    }

    async fn sweep_for_ever(&self) {
        let mut failures = 0;
        let mut unusable = BTreeSet::new();
        loop {
            let began = Instant::now();
            let pause = match self.sweep(failures > 0, &mut unusable).await {
                Ok(()) => {
                    failures = 0;
                    self.cx.metrics.swept(began.elapsed());
                    self.cx.resync_interval.saturating_sub(began.elapsed())
                }
                Err(finding) => {
                    failures += 1;
                    self.cx.metrics.sweep_failed(finding.reason.name());
                    tracing::warn!(reason = finding.reason.name(), "cannot check for drift: {finding}");
                    backoff::delay(failures)
                }
            };
            sleep(pause).await;
        }
    }

    /// `unusable` holds the scopes that are known to lack bindings, so that each is logged once.
    async fn sweep(&self, has_just_failed: bool, unusable: &mut BTreeSet<Option<String>>) -> Result<(), Finding> {
        let bindings = Listing::fetch(self.cx).await?;
        for (namespace, error) in bindings.unusable.iter().filter(|(scope, _)| !unusable.contains(*scope)) {
            tracing::warn!(namespace, "{error}; without the CRD and its RBAC, earlier values are kept in memory only");
        }
        *unusable = bindings.unusable.keys().cloned().collect();

        let services = self.cache.all();
        let hostnames = services.iter().filter_map(|service| service.hostname.as_deref()).collect();
        let inventory = inventory::list(&self.cx.elb, &hostnames).await;
        // One failed listing is not worth a Warning on every Service; a second is.
        if inventory.is_ok() || has_just_failed {
            let annotated = services.iter().map(|service| service.key.clone());
            let mut keys: BTreeSet<_> = annotated.chain(bindings.versions.keys().cloned()).collect();
            keys.extend(self.memories.borrow().keys().cloned());
            self.visit(keys, &bindings, &inventory).await;
        }
        Ok(inventory.map(drop)?)
    }

    async fn visit(&self, keys: BTreeSet<Key>, bindings: &Listing, inventory: &Result<Inventory, AwsError>) {
        let may_probe = Cell::new(true);
        // Services that were annotated while we were down have waited longest.
        let (bound, new): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| bindings.versions.contains_key(key));
        let paced = stream::iter(new.into_iter().chain(bound)).then(async |key| {
            if inventory.is_ok() && self.cache.get(&key).is_none_or(|service| service.hostname.is_some()) {
                self.cx.elb.limit().spare().await;
            }
            key
        });
        paced
            .for_each_concurrent(CONCURRENCY, async |key| {
                let sweep = Sweep { binding: bindings.of(&key), inventory, may_probe: &may_probe };
                if let Some(claim) = self.queue.claim_idle(key) {
                    self.pass(claim, Some(sweep)).await;
                }
            })
            .await;
    }
}
