//! The client of the APIC's REST API.
//!
//! No query holds a quotation mark. It would be escaped on the way, and we do not know which of the
//! two forms the APIC checks a signature against.

mod access;
mod body;
mod paging;
mod reply;
mod request;
mod session;
mod subscription;
mod transport;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use operator_kit::rest::{self, Caller, Deadlines, Failover, RestError, RestErrorKind};

pub use self::access::{Access, Credentials, SigningKey};
use self::paging::ClassQuery;
use self::reply::Answer;
use self::request::{Request, object_path};
use self::session::Host;
pub use self::subscription::Hint;
use crate::model::fabric::{Epg, Targets};
use crate::model::names::{EpgDn, Name};
use crate::model::site::Site;
use crate::model::usage::Attachments;
use crate::plan::EpgWrite;

/// The classes of the children that are read with an EPG.
const RELATIONS: &str = "fvRsBd,fvRsDomAtt,fvRsSecInherited,fvRsCons,fvRsProv";
const FIRST_PAGE_SIZE: usize = 500;
const DEADLINES: Deadlines = Deadlines {
    connect: Duration::from_secs(5),
    request: Duration::from_secs(15),
};

pub struct Apic {
    hosts: Failover<Host>,
    credentials: Credentials,
    http: reqwest::Client,
    caller: Rc<Caller>,
    /// This is halved whenever the APIC finds a page too big.
    page_size: Cell<usize>,
}

impl Apic {
    /// Builds the client without calling the APIC.
    pub fn new(access: &Access, caller: Rc<Caller>) -> anyhow::Result<Self> {
        let hosts = access.hosts.iter().cloned().map(Host::new).collect();
        Ok(Self {
            hosts: Failover::new(hosts),
            credentials: access.credentials.clone(),
            http: rest::client(&access.trust, None, DEADLINES)?,
            caller,
            page_size: Cell::new(FIRST_PAGE_SIZE),
        })
    }

    /// Shows every EPG of the tenant to `visit`, with its relations.
    pub async fn list_epgs(
        &self,
        tenant: &Name,
        mut visit: impl FnMut(EpgDn, Epg),
    ) -> Result<(), RestError> {
        let query = ClassQuery {
            operation: "listEpgs",
            tenant: tenant.as_str(),
            class: "fvAEPg",
            options: &with_relations(),
        };
        self.list(&query, |page| {
            for (dn, epg) in page.into_epgs() {
                visit(dn, epg);
            }
        })
        .await
    }

    pub async fn epg(&self, dn: &EpgDn) -> Result<Option<Epg>, RestError> {
        let request = Request::get("getEpg", object_path(dn)).query(with_relations());
        let found = self.call(&request).await?.into_epgs().next();
        Ok(found.map(|(_, epg)| epg))
    }

    /// Asks for the children of every class, because an older APIC refuses to be asked for a class
    /// that it does not know.
    pub async fn attachments(&self, dn: &EpgDn) -> Result<Attachments, RestError> {
        let request =
            Request::get("getAttachments", object_path(dn)).query("query-target=children");
        Ok(self.call(&request).await?.into_attachments())
    }

    pub async fn targets(&self, site: &Site) -> Result<Targets, RestError> {
        let tenant = site.tenant.as_str();
        let domain = self
            .call(&Request::get("getDomain", object_path(&site.domain)))
            .await?;
        let profiles = self.names(tenant, "fvAp").await?;
        let mut bridge_domains = self.names(tenant, "fvBD").await?;
        bridge_domains.extend(self.names("common", "fvBD").await?);
        Ok(Targets {
            profiles,
            bridge_domains,
            has_domain: domain.count() > 0,
        })
    }

    /// Lists the names of a tenant's objects of one class.
    async fn names(&self, tenant: &str, class: &str) -> Result<BTreeSet<String>, RestError> {
        let query = ClassQuery {
            operation: "listTargets",
            tenant,
            class,
            options: "rsp-prop-include=naming-only",
        };
        let mut names = BTreeSet::new();
        self.list(&query, |page| names.extend(page.into_names()))
            .await?;
        Ok(names)
    }

    /// It is safe to repeat this after a lost reply: the APIC refuses a second creation as a conflict.
    /// `on_unanswered` hears of each try whose outcome is unknown, even if a later try succeeds.
    pub async fn write(&self, write: &EpgWrite, on_unanswered: impl Fn()) -> Result<(), RestError> {
        let request = Request::post("postEpg", object_path(&write.dn), &body::of(write));
        let attempt = async |host: &Host| {
            let result = self.send(host, &request, None).await;
            if let Err(error) = &result
                && matches!(
                    error.kind,
                    RestErrorKind::Unreachable | RestErrorKind::Faulty
                )
            {
                on_unanswered();
            }
            result
        };
        self.hosts.call(attempt).await?;
        Ok(())
    }

    pub async fn delete(&self, dn: &EpgDn) -> Result<(), RestError> {
        self.call(&Request::delete("deleteEpg", object_path(dn)))
            .await?;
        Ok(())
    }

    /// Sends a request to the host in use, and to the others if that one fails.
    async fn call(&self, request: &Request) -> Result<Answer, RestError> {
        self.hosts
            .call(async |host| self.send(host, request, None).await)
            .await
    }
}

fn with_relations() -> String {
    format!("rsp-subtree=children&rsp-subtree-class={RELATIONS}")
}
