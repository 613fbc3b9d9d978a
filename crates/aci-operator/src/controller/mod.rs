//! Decides when to reconcile. Two watches and the loops in [`fabric`] queue names, and workers take
//! one name at a time.

mod fabric;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use futures::future::join_all;
use operator_kit::backoff;
use operator_kit::cli::Exit;
use operator_kit::cluster::{Lookup, WatchEvent};
use operator_kit::process::Process;
use operator_kit::queue::WorkQueue;
use operator_kit::report::Reporter;

use self::fabric::FabricSignals;
use crate::apply::{Applier, Brake};
use crate::flags::Flags;
use crate::model::cluster::Namespace;
use crate::model::resource::{Key, Resource};
use crate::observe::Observer;
use crate::reconcile::{Reconciler, ResourceState};

pub const LEASE: &str = "aci-operator.fairlead.dev";
const WORKERS: usize = 8;

pub async fn run(flags: Flags) -> anyhow::Result<Exit> {
    let process = Process::start(&flags.common, |_| {}).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");
    process
        .run(LEASE, async || lead(&flags, &process).await)
        .await?;
    Ok(Exit::Clean)
}

/// Runs for as long as this process is the leader.
async fn lead(flags: &Flags, process: &Process) {
    let own_namespace = flags.common.own_namespace(&process.client);
    let observer = Observer::new(
        flags,
        &process.client,
        process.metrics.clone(),
        own_namespace,
    );
    let controller = Controller::new(flags, process, &observer);
    let cluster = &observer.cluster;
    tokio::join!(
        cluster
            .resources
            .watch(|event| controller.on_resource(event)),
        cluster
            .namespaces
            .watch(|event| controller.on_namespace(event)),
        controller.list_for_ever(),
        controller.subscribe_for_ever(),
        controller.read_hinted_epgs_for_ever(),
        join_all((0..WORKERS).map(|_| controller.work())),
    );
}

struct Controller<'a> {
    flags: &'a Flags,
    process: &'a Process,
    observer: &'a Observer,
    reconciler: Reconciler<'a>,
    /// The queue holds names, so that resources which compete for one name are never worked on at once.
    queue: WorkQueue<String>,
    /// A resource has no entry before its first pass, and none while a worker has it.
    states: RefCell<BTreeMap<Key, ResourceState>>,
    /// Whether the APIC has been listed, or has failed for long enough to report that.
    has_heard_from_apic: Cell<bool>,
    signals: FabricSignals,
}

impl<'a> Controller<'a> {
    fn new(flags: &'a Flags, process: &'a Process, observer: &'a Observer) -> Self {
        let is_dry_run = flags.common.dry_run;
        let reporter = Reporter::new(
            process.client.clone(),
            env!("CARGO_PKG_NAME"),
            process.metrics.clone(),
            is_dry_run,
            operator_kit::log_as!(resource),
        );
        let reconciler = Reconciler {
            observer,
            applier: Applier::new(
                observer,
                Brake::new(flags, &process.client),
                flags.write_settle_time,
            ),
            reporter,
            metrics: process.metrics.clone(),
            is_dry_run,
            resync_interval: flags.common.resync_interval,
        };
        Self {
            flags,
            process,
            observer,
            reconciler,
            queue: WorkQueue::default(),
            states: RefCell::default(),
            has_heard_from_apic: Cell::new(false),
            signals: FabricSignals::default(),
        }
    }

    fn on_resource(&self, event: WatchEvent<Key, Box<Resource>>) {
        let WatchEvent::Changed { key, previous } = event else {
            return self.on_freshness_changed();
        };
        match (previous, self.observer.cluster.resources.get(&key)) {
            (_, Lookup::Absent) => {
                self.states.borrow_mut().remove(&key);
            }
            // A nudge also cuts short the wait before a failed listing is tried again.
            (Lookup::Found(old), Lookup::Found(new))
                if old.controls != new.controls && self.observer.fabric.connection().is_err() =>
            {
                self.signals.list_now();
            }
            _ => {}
        }
        self.enqueue(&key);
    }

    fn on_namespace(&self, event: WatchEvent<String, Box<Namespace>>) {
        let WatchEvent::Changed { key: name, .. } = event else {
            return self.on_freshness_changed();
        };
        for key in self.observer.cluster.snapshot().keys_named(&name) {
            self.enqueue(&key);
        }
    }

    fn on_freshness_changed(&self) {
        self.process
            .ready_probe
            .set(self.observer.cluster.is_fresh());
        self.enqueue_unsettled(|_| true);
    }

    fn can_work(&self) -> bool {
        self.observer.cluster.is_fresh() && self.has_heard_from_apic.get()
    }

    fn enqueue(&self, key: &Key) {
        self.queue.changed_by(&key.namespace, key.name.clone());
    }

    /// Queues the selected resources for which a pass would do something, and those that have had no pass yet.
    fn enqueue_unsettled(&self, is_selected: impl Fn(&Resource) -> bool) {
        if !self.can_work() {
            return;
        }
        let cluster = self.observer.cluster.snapshot();
        let states = self.states.borrow();
        for (key, resource) in cluster.resources.iter() {
            let is_due = || !states.contains_key(key) || !self.reconciler.is_settled(resource);
            if is_selected(resource) && is_due() {
                self.enqueue(key);
            }
        }
        for key in cluster.undecodable_resources.keys() {
            let was_reported = states
                .get(key)
                .is_some_and(ResourceState::is_reported_undecodable);
            if !was_reported {
                self.enqueue(key);
            }
        }
    }

    async fn work(&self) {
        loop {
            let item = self
                .queue
                .next_within_budget(self.observer.caller.limit.spare())
                .await;
            let failures = self.reconcile_named(item.key()).await;
            if failures > 0 {
                item.retry_after(backoff::delay(failures));
            }
            // A pass with nothing to do never waits, and a thousand of them in a row would starve the probes.
            tokio::task::yield_now().await;
        }
    }

    /// Gives each resource of this name a pass, and returns the longest run of failures among them.
    async fn reconcile_named(&self, name: &str) -> u32 {
        let keys = self.observer.cluster.snapshot().keys_named(name);
        let mut failures = 0;
        for key in keys {
            // What is skipped here is queued again once the caches are fresh.
            if !self.can_work() {
                break;
            }
            let mut state = self.states.borrow_mut().remove(&key).unwrap_or_default();
            // Boxing keeps the large future of a pass out of every idle worker.
            Box::pin(self.reconciler.reconcile(&key, &mut state)).await;
            failures = failures.max(state.failures);
            if self.observer.cluster.resources.get(&key) != Lookup::Absent {
                self.states.borrow_mut().insert(key, state);
            }
        }
        failures
    }
}
