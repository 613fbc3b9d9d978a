//! The clients and settings that every pass shares.

use std::cell::RefCell;
use std::sync::Once;
use std::time::Duration;

use kube::Client;
use operator_kit::aws::{self, AwsError, Caller};
use operator_kit::log_as;
use operator_kit::metrics::Metrics;
use operator_kit::report::{LogLine, Reporter};

use crate::cluster::keepers::Keepers;
use crate::cluster::policies::Policies;
use crate::cluster::scope::Scope;
use crate::cluster::takeover::Takeover;
use crate::elb::Elb;
use crate::flags::Flags;
use crate::model::wanted::UnsetSettings;
use crate::plan::Ledger;

/// 3scale's operator assumes this region too.
const FALLBACK_REGION: &str = "us-east-1";

/// A burst may spend this many seconds of the request budget. At the default rate, that is a quarter
/// of the account's burst, and is enough for an edit's calls beside those of a drift check.
const BURST_SECONDS: u32 = 2;

pub struct Context {
    pub client: Client,
    pub elb: Elb,
    pub reporter: Reporter,
    pub policy_reporter: Reporter,
    pub metrics: Metrics,
    pub unset_settings: UnsetSettings,
    pub cluster_name: Option<String>,
    pub resync_interval: Duration,
    pub write_settle_time: Duration,
    pub calls_per_second: f64,
    pub max_traffic_changes: usize,
    pub is_dry_run: bool,
    /// A command shows the traffic changes that the controller would hold back.
    pub is_command: bool,
    pub scope: Scope,
    pub takeover: Takeover,
    pub keepers: Keepers,
    pub policies: Policies,
    pub ledger: RefCell<Ledger>,
    blind_writes_logged: Once,
}

pub async fn connect_to_aws(flags: &Flags, metrics: Metrics) -> Elb {
    let config = aws::config(flags.aws_region.clone(), FALLBACK_REGION).await;
    let rate_limit = flags
        .common
        .api_rate_limit
        .with_longer_bursts(BURST_SECONDS);
    Elb::new(&config, Caller::new(rate_limit, metrics))
}

impl Context {
    pub async fn new(flags: &Flags, client: Client, metrics: Metrics) -> Self {
        let reporter = |log: fn(LogLine<'_>)| {
            let component = env!("CARGO_PKG_NAME");
            Reporter::new(
                client.clone(),
                component,
                metrics.clone(),
                flags.common.dry_run,
                log,
            )
        };
        Self {
            elb: connect_to_aws(flags, metrics.clone()).await,
            reporter: reporter(log_as!(service)),
            policy_reporter: reporter(log_as!(policy)),
            scope: Scope::new(&client, flags.namespaces()),
            takeover: Takeover::new(&client, &flags.common),
            keepers: Keepers::default(),
            // Each of several confined operators would see only a part of a policy's fleet.
            policies: Policies::new(&client, flags.namespaces().is_empty()),
            ledger: RefCell::default(),
            client,
            metrics,
            unset_settings: flags.unset_settings,
            cluster_name: flags.cluster_name(),
            resync_interval: flags.common.resync_interval,
            calls_per_second: flags.common.api_rate_limit.per_second(),
            max_traffic_changes: flags.max_traffic_changes.into(),
            is_command: false,
            is_dry_run: flags.common.dry_run,
            write_settle_time: flags.write_settle_time,
            blind_writes_logged: Once::new(),
        }
    }

    /// Warns, once in the process's life, that IAM forbids reading a load balancer's attributes.
    pub fn warn_of_blind_writes(&self, denial: &AwsError) {
        self.blind_writes_logged.call_once(|| {
            tracing::warn!(
                "{denial}; until it is allowed, load balancer attributes are written every interval without comparing"
            );
        });
    }
}
