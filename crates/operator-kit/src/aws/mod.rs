//! AWS clients: their configuration, and the one path that every request takes.

mod error;

use std::time::{Duration, Instant};

pub use aws_config::SdkConfig;
use aws_config::meta::region::RegionProviderChain;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use backon::Retryable;

pub use self::error::{AwsError, AwsErrorKind};
use crate::backoff;
use crate::metrics::Metrics;
use crate::rate_limit::{Rate, RateLimit};

/// Loads the SDK's standard chain. `fallback_region` applies when nothing names one.
pub async fn config(region: Option<String>, fallback_region: &'static str) -> SdkConfig {
    let region = RegionProviderChain::first_try(region.map(Region::new)).or_default_provider().or_else(fallback_region);
    let deadlines = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .operation_timeout(Duration::from_secs(15))
        .build();
    aws_config::defaults(BehaviorVersion::latest())
        .region(region)
        .timeout_config(deadlines)
        // [`Caller`] retries, so that every attempt is limited and counted.
        .retry_config(RetryConfig::disabled())
        .load()
        .await
}

/// Sends requests within the rate limit, counts them, and retries what may pass by itself.
#[derive(Debug)]
pub struct Caller {
    /// The budget that all requests share.
    pub limit: RateLimit,
    metrics: Metrics,
}

impl Caller {
    /// Starts with a full budget.
    pub fn new(rate: Rate, metrics: Metrics) -> Self {
        Self { limit: RateLimit::new(rate), metrics }
    }

    /// Sends a request that is safe to repeat, up to three times. `action` is its IAM action.
    pub async fn call<Reply, Failure, Request>(
        &self,
        action: &'static str,
        send: impl Fn() -> Request,
    ) -> Result<Reply, AwsError>
    where
        Request: Future<Output = Result<Reply, SdkError<Failure, HttpResponse>>>,
        Failure: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let operation = action.rsplit(':').next().unwrap_or(action);
        let attempt = || async {
            self.limit.acquire().await;
            let began = Instant::now();
            // SDK futures are large; unboxed, each would be copied into every caller's.
            let result = Box::pin(send()).await.map_err(|error| AwsError::new(action, &error));
            let outcome = result.as_ref().map_or_else(|error| error.kind.label(), |_| "ok");
            self.metrics.called(operation, outcome, began.elapsed());
            tracing::debug!(operation, outcome, "called AWS");
            result
        };
        attempt
            .retry(backoff::policy().with_max_times(2))
            .when(|error| matches!(error.kind, AwsErrorKind::Throttled | AwsErrorKind::Unavailable))
            .await
    }
}
