//! Remembers the EPGs whose creation got no answer. The APIC may carry such a request out later,
//! and if the resource were gone by then, nothing would delete the EPG.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::model::names::EpgDn;
use crate::reasons::{Finding, Reason};

pub struct UnansweredCreations {
    settle_time: Duration,
    failed_at: RefCell<BTreeMap<EpgDn, Instant>>,
}

impl UnansweredCreations {
    pub fn new(settle_time: Duration) -> Self {
        Self {
            settle_time,
            failed_at: RefCell::default(),
        }
    }

    pub(super) fn note(&self, dn: &EpgDn) {
        let mut failed_at = self.failed_at.borrow_mut();
        failed_at.retain(|_, at| at.elapsed() < self.settle_time);
        failed_at.insert(dn.clone(), Instant::now());
    }

    /// Fails while a request to create an EPG of this name, in any profile, may still take effect.
    pub fn check_settled(&self, name: &str) -> Result<(), Finding> {
        for (dn, at) in self.failed_at.borrow().iter() {
            if dn.name.as_str() == name && at.elapsed() < self.settle_time {
                return Err(Finding::new(
                    Reason::ApicUnavailable,
                    format!("a request to create {dn} got no answer, and may still take effect"),
                    "wait until --write-settle-time has passed",
                ));
            }
        }
        Ok(())
    }
}
