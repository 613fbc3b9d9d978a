//! Tells people what happened: logs, Events in the tenant's namespace, conditions and metrics.
//! Each thing is told once, so an idle pass is silent.

mod events;
pub mod findings;
mod gauges;
mod namespace_condition;
mod namespaces;
mod status;

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use operator_kit::finding::Severity;
use operator_kit::report::{History, Reporter, Subject};

pub use self::gauges::Gauges;
use self::namespace_condition::NamespaceConditions;
pub use self::namespaces::Haste;
use self::namespaces::Reported;
use crate::apply::KUBERNETES_WRITERS;
use crate::context::Context;
use crate::model::mode::Mode;
use crate::observe::caches::Caches;
use crate::plan::change::{Change, Writes};
use crate::reasons::{Finding, Reason};

/// Reports on all namespaces, through the kit's [`Reporter`].
pub struct ClusterReporter<'a> {
    context: &'a Context,
    pub gauges: &'a Gauges,
    reporter: Reporter,
    namespaces: BTreeMap<String, Reported>,
    conditions: NamespaceConditions,
    /// The lines of a dry run, which belong to no one namespace.
    dry_run: History<Reason>,
    /// The mode that was logged last, or why there was none.
    mode: Option<Result<Mode, Finding>>,
}

impl<'a> ClusterReporter<'a> {
    pub fn new(context: &'a Context, gauges: &'a Gauges) -> Self {
        let reporter = Reporter::new(
            context.client.clone(),
            env!("CARGO_PKG_NAME"),
            context.metrics.clone(),
            context.is_dry_run,
            operator_kit::log_as!(namespace),
        );
        Self {
            context,
            gauges,
            reporter,
            namespaces: BTreeMap::new(),
            conditions: NamespaceConditions::default(),
            dry_run: History::default(),
            mode: None,
        }
    }

    /// Shows the mode in the metrics, and logs it when it changes.
    pub fn mode(&mut self, mode: &Result<Mode, Finding>) {
        self.gauges.set_mode(mode.as_ref().ok().copied());
        if self.mode.as_ref() == Some(mode) {
            return;
        }
        match mode {
            Ok(mode) => tracing::info!(mode = mode.name(), "serving egress addresses"),
            Err(why) => tracing::warn!("nothing is changed: {why}"),
        }
        self.mode = Some(mode.clone());
    }

    /// Logs the changes that a dry run leaves undone.
    pub fn dry_run(&mut self, changes: &[Change]) {
        let shown = changes.iter().filter(|change| !change.is_bookkeeping());
        self.reporter
            .dry_run(&Subject::default(), &mut self.dry_run, shown, &[]);
    }

    /// Logs the changes that were made, and tells the tenants of those that concern them.
    pub async fn changes(&self, caches: &Caches, done: &Writes<'_>) {
        for change in done.iter().filter(|change| !change.is_bookkeeping()) {
            tracing::info!("{change}");
        }
        let publish = async |notice: events::Notice<'_>| {
            self.event(
                caches,
                notice.namespace,
                Severity::Normal,
                notice.reason,
                &notice.message,
            )
            .await;
        };
        let notices = done.iter().filter_map(events::notice_of);
        stream::iter(notices)
            .for_each_concurrent(KUBERNETES_WRITERS, publish)
            .await;
    }

    async fn event(
        &self,
        caches: &Caches,
        namespace: &str,
        severity: Severity,
        reason: &str,
        message: &str,
    ) {
        let subject = events::subject(
            namespace,
            caches.namespaces().get(namespace).map(Box::as_ref),
        );
        self.reporter
            .event(&subject, severity, reason, message)
            .await;
    }
}

impl Drop for ClusterReporter<'_> {
    fn drop(&mut self) {
        self.gauges.clear();
    }
}
