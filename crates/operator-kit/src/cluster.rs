//! The connection to Kubernetes, and calls to it that have a deadline.

use std::fmt::Debug;

use std::time::Duration;

use anyhow::Context;
use futures::{Stream, StreamExt, stream};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Config, Resource};
use serde::de::DeserializeOwned;

use crate::flags::CommonFlags;
use crate::{backoff, text};

const DEADLINE: Duration = Duration::from_secs(15);

/// Connects as the flags say. A kubeconfig that was asked for and is broken is an error: falling
/// back to another cluster would change the wrong network.
pub async fn connect(flags: &CommonFlags) -> anyhow::Result<Client> {
    connect_as(flags, None).await
}

/// As another user, and for a ServiceAccount in its namespace.
pub(crate) async fn connect_as(flags: &CommonFlags, user: Option<&str>) -> anyhow::Result<Client> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let options = KubeConfigOptions { context: flags.context.clone(), ..KubeConfigOptions::default() };
    let mut config = if let Some(path) = &flags.kubeconfig {
        let load = async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await };
        load.await.map_err(without_contents).with_context(|| format!("cannot use {}", path.display()))?
    } else if is_set("KUBERNETES_SERVICE_HOST") && !is_set("KUBECONFIG") && flags.context.is_none() {
        Config::incluster().context("cannot read the pod's ServiceAccount")?
    } else {
        let config = Config::from_kubeconfig(&options).await.map_err(without_contents);
        config.context("cannot use the kubeconfig; set --kubeconfig or KUBECONFIG")?
    };
    // Callers back off by themselves; hidden retries would outlast a Lease.
    config.default_retry = false;
    if let Some(user) = user {
        config.auth_info.impersonate = Some(user.to_owned());
        if let Some((namespace, _)) = user.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':')) {
            config.default_namespace = crate::flags::namespace(namespace).map_err(anyhow::Error::msg)?;
        }
    }
    Client::try_from(config).context("cannot set up the Kubernetes client")
}

/// A parse error goes on to quote the lines around it, which may hold a token.
fn without_contents(error: kube::config::KubeconfigError) -> anyhow::Error {
    let chain = format!("{:#}", anyhow::Error::new(error));
    anyhow::anyhow!("{}", chain.lines().next().unwrap_or_default())
}

/// A failed call to Kubernetes.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action}: {detail}")]
pub struct KubeError {
    action: &'static str,
    detail: String,
    /// What a caller can do about it.
    pub kind: KubeErrorKind,
}

/// The failures that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KubeErrorKind {
    /// RBAC or admission said no.
    Denied,
    /// The object, its namespace or its CRD does not exist.
    NotFound,
    /// Someone else wrote first.
    Conflict,
    /// Anything else, including a missed deadline.
    Unavailable,
}

/// Awaits one request, for 15 s at most. `action` completes "cannot …".
pub async fn call<T>(action: &'static str, request: impl Future<Output = kube::Result<T>>) -> Result<T, KubeError> {
    let (kind, detail) = match tokio::time::timeout(DEADLINE, request).await {
        Ok(Ok(reply)) => return Ok(reply),
        Ok(Err(kube::Error::Api(status))) => {
            let kind = match status.code {
                400 | 403 | 422 => KubeErrorKind::Denied,
                404 => KubeErrorKind::NotFound,
                409 => KubeErrorKind::Conflict,
                _ => KubeErrorKind::Unavailable,
            };
            (kind, format!("{} (HTTP {})", text::shortened(&text::one_line(&status.message), 400), status.code))
        }
        Ok(Err(error)) => (KubeErrorKind::Unavailable, text::causes(&error)),
        Err(_) => (KubeErrorKind::Unavailable, format!("the API server did not answer in {DEADLINE:?}")),
    };
    Err(KubeError { action, detail, kind })
}

/// Like [`call`], with `None` for something that does not exist.
pub async fn find<T>(
    action: &'static str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<Option<T>, KubeError> {
    match call(action, request).await {
        Err(error) if error.kind == KubeErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Objects per page of a listing. Small pages keep the peak of memory low.
const PAGE_SIZE: u32 = 250;

/// Shows every object of a listing to `visit`, one page at a time.
pub async fn list<K: Clone>(
    action: &'static str,
    page: impl AsyncFn(&kube::api::ListParams) -> kube::Result<kube::api::ObjectList<K>>,
    mut visit: impl FnMut(K),
) -> Result<(), KubeError> {
    let mut params = kube::api::ListParams::default().limit(PAGE_SIZE);
    loop {
        let page = call(action, page(&params)).await?;
        page.items.into_iter().for_each(&mut visit);
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params.continue_token = Some(token),
            None => return Ok(()),
        }
    }
}

/// Watches for ever. `None` means that the watch cannot be resumed, so that what it has reported
/// is going stale; it is logged, and after a backoff a new listing follows.
pub fn watch<K>(api: Api<K>, what: String) -> impl Stream<Item = Option<watcher::Event<K>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watch_only(api, watcher::Config::default(), what)
}

/// Like [`watch`], for the objects that `selection` selects. It may ask for smaller pages.
pub fn watch_only<K>(
    api: Api<K>,
    selection: watcher::Config,
    what: String,
) -> impl Stream<Item = Option<watcher::Event<K>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let page_size = selection.page_size.map_or(PAGE_SIZE, |size| size.min(PAGE_SIZE));
    let start = move |delay| {
        let events = watcher::watcher(api.clone(), selection.clone().page_size(page_size)).default_backoff();
        stream::once(tokio::time::sleep(delay)).filter_map(async |()| None).chain(events).boxed()
    };
    let state = (start(Duration::ZERO), start, what, 0);
    stream::unfold(state, async |(mut events, start, what, mut failures)| {
        let event = loop {
            match events.next().await? {
                Ok(event) => break Some(event),
                // The watcher resumes by itself, or fails below.
                Err(watcher::Error::WatchFailed(_)) => {}
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(error) => {
                    tracing::warn!("cannot watch {what}: {}", text::shortened(&text::causes(&error), 400));
                    break None;
                }
            }
        };
        match event {
            None => {
                failures += 1;
                events = start(backoff::delay(failures));
            }
            Some(watcher::Event::Apply(_) | watcher::Event::Delete(_)) => failures = 0,
            Some(_) => {}
        }
        Some((event, (events, start, what, failures)))
    })
}

/// Compares `resourceVersion`s. A watch may deliver a version after the reply to our own write has brought a later one.
pub fn is_older(version: &str, than: &str) -> bool {
    version.parse::<u64>().ok().zip(than.parse::<u64>().ok()).is_some_and(|(version, than)| version < than)
}
