//! Leader election on a Lease, compatible with client-go's.
//!
//! Every write is conditional on `resourceVersion`. Clocks are never compared between machines:
//! a candidate waits until it has itself seen the Lease unchanged for its whole duration, and the
//! leader gives up well before that.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use anyhow::anyhow;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout};

use super::http::ReadyProbe;
use crate::cluster::{self, KubeError, KubeErrorKind};

const LEASE_SECONDS: i32 = 15;
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// Short enough for a second attempt within the renew deadline.
const ATTEMPT_DEADLINE: Duration = Duration::from_secs(3);

/// How an attempt to take or renew the Lease ended.
enum Attempt {
    Won,
    HeldByAnother,
    /// The API server would not say.
    Failed,
}

pub struct Elector {
    api: Api<Lease>,
    name: &'static str,
    identity: String,
    /// The Lease as last read or written, and since when it has been so.
    seen: Option<(Lease, Instant)>,
}

impl Elector {
    pub fn new(client: Client, namespace: &str, name: &'static str, pod: &str) -> Self {
        let identity = format!("{pod}_{:016x}", fastrand::u64(..));
        Self {
            api: Api::namespaced(client, namespace),
            name,
            identity,
            seen: None,
        }
    }

    /// Waits for the Lease and runs `work` while it is ours. Fails if it is lost.
    ///
    /// `work` is dropped once the deadline has passed, so a process that was frozen starts no
    /// request when it thaws. One that a connection's task had already taken may still go out.
    pub async fn lead<T>(
        &mut self,
        ready_probe: &ReadyProbe,
        work: impl Future<Output = T>,
    ) -> anyhow::Result<T> {
        let deadline = Cell::new(self.campaign(ready_probe).await + RENEW_DEADLINE);
        tracing::info!(lease = self.name, "leading");
        let mut renewals = pin!(self.renew_until_taken(&deadline));
        let mut work = pin!(work);
        let leading = poll_fn(|cx| {
            if renewals.as_mut().poll(cx).is_ready() {
                return Poll::Ready(Err(anyhow!("lost the Lease: another replica holds it")));
            }
            work.as_mut().poll(cx).map(Ok)
        });
        let outcome = until(&deadline, leading).await;
        outcome.ok_or_else(|| anyhow!("lost the Lease: not renewed for {RENEW_DEADLINE:?}"))?
    }

    /// Hands the Lease over at once, if it is ours.
    pub async fn release(&mut self) {
        let release = async {
            match self.try_release().await {
                // An abandoned renewal may land between the read and the write, but only once.
                Err(error) if error.kind == KubeErrorKind::Conflict => self.try_release().await,
                result => result,
            }
        };
        let is_released = matches!(timeout(ATTEMPT_DEADLINE, release).await, Ok(Ok(())));
        if !is_released {
            tracing::warn!("cannot release the Lease; it expires within {LEASE_SECONDS}s");
        }
    }

    async fn try_release(&self) -> Result<(), KubeError> {
        // A renewal may have been abandoned in flight, so the copy in hand may be stale.
        let Some(mut lease) = self.read().await? else {
            return Ok(());
        };
        if holder(&lease) != Some(&self.identity) {
            return Ok(());
        }
        lease.spec.get_or_insert_default().holder_identity = Some(String::new());
        let params = PostParams::default();
        cluster::call(
            "release the Lease",
            self.api.replace(self.name, &params, &lease),
        )
        .await?;
        tracing::info!(lease = self.name, "released the Lease");
        Ok(())
    }

    async fn read(&self) -> Result<Option<Lease>, KubeError> {
        cluster::find("read the Lease", self.api.get(self.name)).await
    }

    /// Returns when the winning attempt began.
    async fn campaign(&mut self, ready_probe: &ReadyProbe) -> Instant {
        tracing::info!(
            lease = self.name,
            identity = self.identity,
            "waiting for the Lease"
        );
        loop {
            let began = Instant::now();
            match self.attempt().await {
                Attempt::Won => return began,
                Attempt::HeldByAnother => ready_probe.set(true),
                Attempt::Failed => ready_probe.set(false),
            }
            sleep(RETRY.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }

    async fn renew_until_taken(&mut self, deadline: &Cell<Instant>) {
        loop {
            sleep(RETRY).await;
            let began = Instant::now();
            match self.attempt().await {
                Attempt::Won => deadline.set(began + RENEW_DEADLINE),
                Attempt::HeldByAnother => return,
                Attempt::Failed => {}
            }
        }
    }

    async fn attempt(&mut self) -> Attempt {
        match timeout(ATTEMPT_DEADLINE, self.take_or_renew()).await {
            Ok(Ok(attempt)) => return attempt,
            Ok(Err(error)) if error.kind == KubeErrorKind::Conflict => tracing::debug!("{error}"),
            Ok(Err(error)) => tracing::warn!("{error}"),
            Err(_) => tracing::warn!("no answer about the Lease in {ATTEMPT_DEADLINE:?}"),
        }
        Attempt::Failed
    }

    async fn take_or_renew(&mut self) -> Result<Attempt, KubeError> {
        // The holder needs no read. Its copy is taken out, so that the attempt after a failed one reads again.
        let is_ours = |(lease, _): &mut (Lease, Instant)| holder(lease) == Some(&self.identity);
        let current = match self.seen.take_if(is_ours) {
            Some((lease, _)) => Some(lease),
            None => self.read().await?,
        };
        let params = PostParams::default();
        let written = match current {
            Some(lease) if !self.may_take(&lease) => return Ok(Attempt::HeldByAnother),
            Some(lease) => {
                let lease = self.held(lease);
                cluster::call(
                    "update the Lease",
                    self.api.replace(self.name, &params, &lease),
                )
                .await?
            }
            None => {
                let mut lease = self.held(Lease::default());
                lease.metadata.name = Some(self.name.to_owned());
                cluster::call("create the Lease", self.api.create(&params, &lease)).await?
            }
        };
        self.seen = Some((written, Instant::now()));
        Ok(Attempt::Won)
    }

    /// Whether the Lease is free, ours, or has been unchanged for its whole duration while we looked.
    fn may_take(&mut self, lease: &Lease) -> bool {
        if holder(lease).is_none_or(|holder| *holder == self.identity) {
            return true;
        }
        self.seen.take_if(|(seen, _)| seen.spec != lease.spec);
        let (_, since) = self
            .seen
            .get_or_insert_with(|| (lease.clone(), Instant::now()));
        let seconds = lease
            .spec
            .as_ref()
            .and_then(|spec| spec.lease_duration_seconds)
            .unwrap_or(LEASE_SECONDS);
        since.elapsed() > Duration::from_secs(seconds.unsigned_abs().into())
    }

    /// Returns the Lease as it is once we have taken or renewed it.
    fn held(&self, mut lease: Lease) -> Lease {
        // Its name on the Lease may be the last sign of the predecessor, and a later process needs that sign too.
        if let Some(predecessor) = cluster::holding_predecessor(&lease).map(str::to_owned) {
            let annotations = lease.annotations_mut();
            annotations.insert(cluster::TAKEN_FROM.to_owned(), predecessor);
        }
        let now = Some(MicroTime(Timestamp::now()));
        let is_renewal = holder(&lease) == Some(&self.identity);
        let old = lease.spec.take().unwrap_or_default();
        let transitions = match old.lease_transitions {
            None => 0,
            Some(count) if is_renewal => count,
            Some(count) => count.saturating_add(1),
        };
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS),
            acquire_time: if is_renewal {
                old.acquire_time
            } else {
                now.clone()
            },
            renew_time: now,
            lease_transitions: Some(transitions),
            ..LeaseSpec::default()
        });
        lease
    }
}

/// Runs `work`, and drops it once the deadline has passed. There is no timer, so `work` must wake the
/// task regularly, as the renewals do.
async fn until<T>(deadline: &Cell<Instant>, work: impl Future<Output = T>) -> Option<T> {
    let is_over = || Instant::now() >= deadline.get();
    let mut work = pin!(work);
    poll_fn(|cx| {
        if is_over() {
            return Poll::Ready(None);
        }
        match work.as_mut().poll(cx) {
            // The process froze within this step. A request that the step has handed to a connection's
            // task goes out when we yield, unless it is dropped first.
            Poll::Pending if is_over() => Poll::Ready(None),
            step => step.map(Some),
        }
    })
    .await
}

fn holder(lease: &Lease) -> Option<&String> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_ref()
        .filter(|holder| !holder.is_empty())
}

#[cfg(all(test, feature = "rest"))]
mod tests {
    use tokio::net::TcpListener;
    use tokio::sync::mpsc;

    use super::*;
    use crate::rest::{self, Deadlines, Trust};

    const LONG: Duration = Duration::from_hours(1);

    #[tokio::test]
    async fn a_request_that_was_being_prepared_in_a_freeze_is_not_sent() -> anyhow::Result<()> {
        let (journal, mut paths) = mpsc::unbounded_channel();
        let note = async move |uri: axum::http::Uri| journal.send(uri.to_string()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let server = axum::serve(listener, axum::Router::new().fallback(note));
        tokio::spawn(server.into_future());
        let deadlines = Deadlines {
            connect: LONG,
            request: LONG,
        };
        let client = rest::client_builder(&Trust::Insecure, None, deadlines)?;
        let client = client.no_proxy().build()?;
        let send = async |path: &str| client.post(format!("{url}{path}")).send().await;

        let deadline = Cell::new(Instant::now() + LONG);
        let work = async {
            send("/before").await?;
            // To the code, a freeze is a deadline that passes between two statements.
            deadline.set(Instant::now());
            send("/late").await
        };
        assert!(until(&deadline, work).await.is_none());

        send("/release").await?;
        assert_eq!(paths.try_recv()?, "/before");
        assert_eq!(paths.try_recv()?, "/release");
        assert!(paths.is_empty());
        Ok(())
    }
}
