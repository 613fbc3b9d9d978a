//! The annotated Services, kept current by watches. All others are dropped as they arrive.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;

use futures::StreamExt;
use kube::Api;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use operator_kit::cluster::PAGE_SIZE;
use operator_kit::text;

use crate::service::{Key, Service, WireService};

#[derive(Debug, Default)]
pub struct Cache(RefCell<BTreeMap<Key, Rc<Service>>>);

/// What a watch has to tell.
pub enum News {
    /// A Service became annotated, stopped being so, or changed in a way that matters.
    Changed(Key),
    /// The cache holds a complete listing.
    Synced,
    Failed,
}

impl Cache {
    pub fn get(&self, key: &Key) -> Option<Rc<Service>> {
        self.0.borrow().get(key).cloned()
    }

    pub fn all(&self) -> Vec<Rc<Service>> {
        self.0.borrow().values().cloned().collect()
    }

    /// Follows one namespace, or all, for ever.
    pub async fn watch(&self, namespace: Option<&str>, api: Api<WireService>, mut tell: impl FnMut(News)) {
        let mut events = pin!(watcher::watcher(api, watcher::Config::default().page_size(PAGE_SIZE)).default_backoff());
        let mut listed = BTreeMap::new();
        while let Some(event) = events.next().await {
            let mut put = |key: Key, service| {
                if self.put(&key, service) {
                    tell(News::Changed(key));
                }
            };
            match event {
                Ok(Event::Apply(wire)) => {
                    let service = Service::from(wire);
                    put(service.key.clone(), Some(service).filter(Service::is_annotated));
                }
                Ok(Event::Delete(wire)) => put(Service::from(wire).key, None),
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(wire)) => {
                    listed
                        .extend(Some(Service::from(wire)).filter(Service::is_annotated).map(|it| (it.key.clone(), it)));
                }
                Ok(Event::InitDone) => {
                    let cached = self.all().into_iter().map(|service| service.key.clone());
                    let gone = cached
                        .filter(|key| namespace.is_none_or(|name| name == key.namespace) && !listed.contains_key(key));
                    gone.for_each(|key| put(key, None));
                    std::mem::take(&mut listed).into_iter().for_each(|(key, service)| put(key, Some(service)));
                    tell(News::Synced);
                }
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {
                    tracing::debug!("the watch expired; listing again")
                }
                Err(error) => {
                    tracing::warn!(namespace, "cannot watch Services: {}", text::shortened(&text::causes(&error), 400));
                    tell(News::Failed);
                }
            }
        }
    }

    /// Returns whether that is news.
    fn put(&self, key: &Key, service: Option<Service>) -> bool {
        let mut services = self.0.borrow_mut();
        if services.get(key).map(Rc::as_ref) == service.as_ref() {
            return false;
        }
        match service {
            Some(service) => services.insert(key.clone(), Rc::new(service)),
            None => services.remove(key),
        };
        true
    }
}
