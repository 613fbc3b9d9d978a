//! Keeps the last listing of the fabric, and updates single EPGs in it between listings.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use operator_kit::finding::{FindingReason, Impact};
use tokio::sync::Mutex;

use super::connection::Connection;
use crate::model::fabric::{Epg, Fabric, Targets};
use crate::model::names::EpgDn;
use crate::reasons::{Finding, Reason};

/// The grace period lasts this many resync intervals, but no longer than [`MAX_GRACE`].
const GRACE_INTERVALS: u32 = 3;
const MAX_GRACE: Duration = Duration::from_secs(30);

/// The tenant's EPGs, and the connection through which they were listed.
pub struct Listing {
    pub connection: Rc<Connection>,
    pub fabric: Fabric,
}

pub struct FabricCache {
    /// After a failure that lasts, nothing is known about the fabric.
    listing: RefCell<Result<Listing, Finding>>,
    /// For this long, the last listing stands in for listings that fail with a transient error.
    grace: Duration,
    /// The time at which the current run of failed listings began.
    failing_since: Cell<Option<Instant>>,
    /// The times at which reads of single EPGs began. An older listing does not replace those EPGs.
    epg_read_at: RefCell<BTreeMap<EpgDn, Instant>>,
    /// This is locked while the targets are read, so that concurrent plans share one read.
    targets_read_at: Mutex<Option<Instant>>,
}

impl FabricCache {
    pub fn new(resync_interval: Duration) -> Self {
        let unread = Finding::new(
            Reason::ApicUnavailable,
            "the APIC has not been read yet",
            "wait for the first listing",
        );
        Self {
            listing: RefCell::new(Err(unread)),
            grace: resync_interval
                .saturating_mul(GRACE_INTERVALS)
                .min(MAX_GRACE),
            failing_since: Cell::default(),
            epg_read_at: RefCell::default(),
            targets_read_at: Mutex::default(),
        }
    }

    pub fn listing(&self) -> Ref<'_, Result<Listing, Finding>> {
        self.listing.borrow()
    }

    pub fn connection(&self) -> Result<Rc<Connection>, Finding> {
        match &*self.listing() {
            Ok(listing) => Ok(listing.connection.clone()),
            Err(failure) => Err(failure.clone()),
        }
    }

    /// Lists every EPG through the connection that `connect` yields.
    pub(super) async fn list(
        &self,
        connect: impl Future<Output = Result<Rc<Connection>, Finding>>,
    ) -> Result<(), Finding> {
        let began = Instant::now();
        let result = match connect.await {
            Ok(connection) => self.list_epgs(connection).await,
            Err(failure) => Err(failure),
        };
        match result {
            Ok(listing) => {
                self.keep_listing(listing, began);
                Ok(())
            }
            Err(failure) => {
                self.note_failure(&failure);
                Err(failure)
            }
        }
    }

    async fn list_epgs(&self, connection: Rc<Connection>) -> Result<Listing, Finding> {
        let mut fabric = Fabric::default();
        let file = |dn, epg| {
            let epg = self.shared_if_unchanged(&dn, epg);
            fabric.epgs.insert(dn, epg);
        };
        let tenant = &connection.settings.site.tenant;
        connection.apic.list_epgs(tenant, file).await?;
        Ok(Listing { connection, fabric })
    }

    /// The last listing is kept until the next one is complete. Sharing spares us a second copy of the fabric.
    fn shared_if_unchanged(&self, dn: &EpgDn, epg: Epg) -> Rc<Epg> {
        if let Ok(listing) = &*self.listing()
            && let Some(known) = listing.fabric.epgs.get(dn)
            && **known == epg
        {
            return known.clone();
        }
        Rc::new(epg)
    }

    fn keep_listing(&self, mut new: Listing, began: Instant) {
        self.failing_since.set(None);
        let mut read_at = self.epg_read_at.borrow_mut();
        read_at.retain(|_, time| *time > began);
        let mut listing = self.listing.borrow_mut();
        if let Ok(old) = &mut *listing {
            for dn in read_at.keys() {
                set_epg(&mut new.fabric, dn, old.fabric.epgs.remove(dn));
            }
        }
        *listing = Ok(new);
    }

    fn note_failure(&self, failure: &Finding) {
        if self.failing_since.get().is_none() {
            self.failing_since.set(Some(Instant::now()));
        }
        let mut listing = self.listing.borrow_mut();
        let keeps_last_listing = listing.is_ok() && self.is_within_grace(failure);
        if !keeps_last_listing {
            *listing = Err(failure.clone());
            self.epg_read_at.borrow_mut().clear();
        }
    }

    /// Whether a listing's failure is transient, and too recent to be reported on the resources.
    pub fn is_within_grace(&self, failure: &Finding) -> bool {
        let is_recent = self
            .failing_since
            .get()
            .is_some_and(|since| since.elapsed() < self.grace);
        is_recent && failure.reason.impact() == Impact::Retrying
    }

    /// Reads one EPG, unless a read of it has begun after `since`.
    pub async fn read_epg(&self, dn: &EpgDn, since: Instant) -> Result<(), Finding> {
        if self.was_read_after(dn, since) {
            return Ok(());
        }
        let began = Instant::now();
        let epg = self.connection()?.apic.epg(dn).await?;
        // A later read may have overtaken this one.
        if !self.was_read_after(dn, began)
            && let Ok(listing) = &mut *self.listing.borrow_mut()
        {
            self.epg_read_at.borrow_mut().insert(dn.clone(), began);
            set_epg(&mut listing.fabric, dn, epg.map(Rc::new));
        }
        Ok(())
    }

    fn was_read_after(&self, dn: &EpgDn, time: Instant) -> bool {
        self.epg_read_at
            .borrow()
            .get(dn)
            .is_some_and(|read_at| *read_at > time)
    }

    pub(super) async fn read_targets(&self) -> Result<(), Finding> {
        let mut read_at = self.targets_read_at.lock().await;
        let are_missing =
            matches!(&*self.listing(), Ok(listing) if listing.fabric.targets.is_none());
        if are_missing {
            let connection = self.connection()?;
            let targets = connection.apic.targets(&connection.settings.site).await?;
            self.set_targets(Some(targets));
            *read_at = Some(Instant::now());
        }
        Ok(())
    }

    pub(super) async fn forget_targets_older_than(&self, max_age: Duration) {
        let read_at = self.targets_read_at.lock().await;
        if read_at.is_some_and(|time| time.elapsed() >= max_age) {
            self.set_targets(None);
        }
    }

    fn set_targets(&self, targets: Option<Targets>) {
        if let Ok(listing) = &mut *self.listing.borrow_mut() {
            listing.fabric.targets = targets;
        }
    }
}

fn set_epg(fabric: &mut Fabric, dn: &EpgDn, epg: Option<Rc<Epg>>) {
    match epg {
        Some(epg) => fabric.epgs.insert(dn.clone(), epg),
        None => fabric.epgs.remove(dn),
    };
}
