//! Parses the APIC's replies into domain types or errors.

use std::collections::BTreeMap;

use operator_kit::rest::{Endpoint, Reply, RestError, RestErrorKind};
use operator_kit::text;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use crate::model::fabric::{Epg, Relation};
use crate::model::names::{EpgDn, Name};
use crate::model::usage::Attachments;

/// The JSON of a reply, or of an event on the websocket.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    #[serde(default)]
    total_count: String,
    imdata: Vec<Object>,
    /// This is a string in a reply, and a list in an event.
    #[serde(default)]
    subscription_id: Value,
}

/// The APIC wraps each object in a map whose only key is the object's class. A page has thousands
/// of objects, so each is reduced as soon as it is parsed.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, Body>")]
struct Object {
    class: String,
    attributes: Attributes,
    /// What the object and its children say, if it is an EPG.
    epg: Option<Box<(EpgDn, Epg)>>,
}

#[derive(Deserialize)]
struct Body {
    attributes: Attributes,
    #[serde(default)]
    children: Vec<Object>,
}

impl TryFrom<BTreeMap<String, Body>> for Object {
    type Error = &'static str;

    fn try_from(mut wrapper: BTreeMap<String, Body>) -> Result<Self, Self::Error> {
        let (class, body) = wrapper.pop_first().ok_or("an object has no class")?;
        let epg = match class.as_str() {
            "fvAEPg" => epg_of(&body.attributes, body.children).map(Box::new),
            _ => None,
        };
        Ok(Self {
            class,
            epg,
            attributes: body.attributes,
        })
    }
}

/// The attributes that we read, of all classes together. Those that an object lacks are empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attributes {
    pub dn: String,
    annotation: String,
    descr: String,
    // A relation has these four.
    #[serde(alias = "tnFvBDName", alias = "tnVzBrCPName")]
    target_name: String,
    #[serde(rename = "tDn")]
    target_dn: String,
    state: String,
    state_qual: String,
    // An error has these two.
    code: String,
    text: String,
    // A session has these two.
    pub token: String,
    pub refresh_timeout_seconds: String,
}

impl Answer {
    /// Anything but a well-formed success is an error, never an empty result. `who` describes our
    /// credentials, in case they are refused.
    pub fn parse(host: &Endpoint, reply: &Reply, who: &str) -> Result<Self, RestError> {
        let Ok(answer) = serde_json::from_slice::<Self>(&reply.body) else {
            return Err(error_without_json(host, reply.status, who));
        };
        match answer.error() {
            None if reply.status.is_success() => Ok(answer),
            None => Err(stated_error(host, reply.status, who, "none", "")),
            Some(Attributes { code, text, .. }) => {
                Err(stated_error(host, reply.status, who, code, text.trim()))
            }
        }
    }

    fn error(&self) -> Option<&Attributes> {
        let error = self.imdata.iter().find(|object| object.class == "error")?;
        Some(&error.attributes)
    }

    /// Returns the number of objects in this reply.
    pub fn count(&self) -> usize {
        self.imdata.len()
    }

    /// Returns the number of objects on all pages of the listing.
    pub fn total(&self) -> Option<usize> {
        self.total_count.parse().ok()
    }

    pub fn subscription_id(&self) -> Option<u128> {
        self.subscription_id.as_str()?.parse().ok()
    }

    pub fn into_attributes(self) -> impl Iterator<Item = Attributes> {
        self.imdata.into_iter().map(|object| object.attributes)
    }

    pub fn into_names(self) -> impl Iterator<Item = String> {
        self.into_attributes()
            .filter_map(|attributes| attributes.name())
    }

    pub fn into_epgs(self) -> impl Iterator<Item = (EpgDn, Epg)> {
        self.imdata
            .into_iter()
            .filter_map(|object| object.epg.map(|epg| *epg))
    }

    /// Reads a reply that lists an EPG's children.
    pub fn into_attachments(self) -> Attachments {
        let mut attachments = Attachments::default();
        for child in self.imdata {
            let Attributes { dn, target_dn, .. } = child.attributes;
            match child.class.as_str() {
                "fvRsPathAtt" | "fvRsFcPathAtt" | "fvRsNodeAtt" | "fvRtFuncToEpg" => {
                    attachments.static_paths.insert(target_dn);
                }
                "fvRsAepAtt" | "fvStCEp" => {
                    attachments.static_paths.insert(dn);
                }
                "fvCEp" => attachments.has_endpoints = true,
                _ => {}
            }
        }
        attachments
    }
}

fn epg_of(attributes: &Attributes, children: Vec<Object>) -> Option<(EpgDn, Epg)> {
    let dn = EpgDn::try_from(attributes.dn.clone()).ok()?;
    let mut epg = Epg {
        annotation: attributes.annotation.clone(),
        description: attributes.descr.clone(),
        ..Epg::default()
    };
    for child in children {
        let relation = child.attributes;
        match child.class.as_str() {
            "fvRsBd" => {
                epg.is_bridge_domain_found = relation.is_formed();
                epg.bridge_domain = relation.target_name;
            }
            "fvRsDomAtt" => epg.domains.push(relation.into_relation()),
            "fvRsSecInherited" => epg.masters.push(relation.into_relation()),
            "fvRsCons" => epg
                .contracts
                .consumed
                .push(relation.into_contract_dn(&dn.tenant)),
            "fvRsProv" => epg
                .contracts
                .provided
                .push(relation.into_contract_dn(&dn.tenant)),
            _ => {}
        }
    }
    // Most EPGs have one of each, and the listing is kept.
    epg.domains.shrink_to_fit();
    epg.masters.shrink_to_fit();
    epg.masters.sort_by(|a, b| a.target.cmp(&b.target));
    epg.contracts.consumed.sort();
    epg.contracts.provided.sort();
    Some((dn, epg))
}

impl Attributes {
    /// The last part of a DN is a prefix, a dash and the name, as in `BD-pods`.
    fn name(&self) -> Option<String> {
        let (_, last_part) = self.dn.rsplit_once('/')?;
        let (_, name) = last_part.split_once('-')?;
        Some(name.to_owned())
    }

    /// A relation that has fallen back to a default object does not count as formed.
    fn is_formed(&self) -> bool {
        self.state == "formed" && self.state_qual != "default-target"
    }

    fn into_relation(self) -> Relation {
        Relation {
            is_formed: self.is_formed(),
            target: self.target_dn,
            annotation: self.annotation,
        }
    }

    /// For a contract that does not exist, the APIC gives no DN or that of the default contract.
    /// We then give the DN that the contract would have in the EPG's tenant.
    fn into_contract_dn(self, tenant: &Name) -> String {
        if self.is_formed() {
            self.target_dn
        } else {
            format!("uni/tn-{tenant}/brc-{}", self.target_name)
        }
    }
}

/// Whether the APIC refused us, and not the request.
pub fn is_about_identity(kind: RestErrorKind) -> bool {
    matches!(kind, RestErrorKind::Credentials | RestErrorKind::Denied)
}

/// Whether the APIC found the result too big. It has no code for that, so only its own words tell.
pub fn is_too_big(reply: &Reply) -> bool {
    if reply.status.is_success() {
        return false;
    }
    let Ok(answer) = serde_json::from_slice::<Answer>(&reply.body) else {
        return false;
    };
    answer
        .error()
        .is_some_and(|error| error.text.contains("dataset is too big"))
}

/// A throttling APIC, a proxy or a load balancer answers with HTML.
fn error_without_json(host: &Endpoint, status: StatusCode, who: &str) -> RestError {
    let kind = RestErrorKind::of(status);
    if is_about_identity(kind) {
        RestError::new(kind, host, format!("answered HTTP {status} to {who}"))
    } else if kind == RestErrorKind::Throttled {
        RestError::new(kind, host, format!("answered HTTP {status}"))
    } else {
        let detail = format!("answered HTTP {status} without an APIC's JSON");
        RestError::new(RestErrorKind::Faulty, host, detail)
    }
}

/// The APIC sends most errors as HTTP 400, so its own code says more than the status.
fn stated_error(
    host: &Endpoint,
    status: StatusCode,
    who: &str,
    code: &str,
    words: &str,
) -> RestError {
    let kind = match (RestErrorKind::of(status), code) {
        // The parent is missing, or the object exists already.
        (_, "102" | "103") => RestErrorKind::Conflict,
        // Another request is in progress.
        (_, "202") => RestErrorKind::Throttled,
        (RestErrorKind::Refused, "401" | "403") => RestErrorKind::Denied,
        (kind, _) => kind,
    };
    let mut answered = format!("answered HTTP {status}");
    if is_about_identity(kind) {
        answered += &format!(" to {who}");
    }
    let mut explanation = format!("code {}", text::shortened(code, 9));
    if !words.is_empty() {
        explanation += &format!(": {}", text::shortened(words, 250));
    }
    RestError::new(kind, host, format!("{answered} ({explanation})"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_static_deployment_is_a_path() {
        for (class, is_path) in [
            ("fvRsPathAtt", true),
            ("fvRsFcPathAtt", true),
            ("fvRsNodeAtt", true),
            ("fvRtFuncToEpg", true),
            ("fvRsAepAtt", true),
            ("fvStCEp", true),
            ("fvCEp", false),
            ("fvRsBd", false),
        ] {
            let child = json!({class: {"attributes": {"dn": "own", "tDn": "target"}}});
            let answer: Answer = serde_json::from_value(json!({"imdata": [child]})).unwrap();
            let paths = answer.into_attachments().static_paths;
            assert_eq!(!paths.is_empty(), is_path, "{class}");
        }
    }

    fn error_kind(status: u16, body: &str) -> Option<RestErrorKind> {
        let reply = Reply {
            status: StatusCode::from_u16(status).unwrap(),
            headers: Default::default(),
            body: body.into(),
        };
        let result = Answer::parse(&"host".parse().unwrap(), &reply, "us");
        result.err().map(|error| error.kind)
    }

    #[test]
    fn only_a_well_formed_success_is_an_answer() {
        use RestErrorKind::{Conflict, Denied, Faulty, Refused, Throttled};

        let error = |code| {
            json!({"imdata": [{"error": {"attributes": {"code": code, "text": ""}}}]}).to_string()
        };
        assert_eq!(error_kind(200, r#"{"totalCount":"0","imdata":[]}"#), None);
        for (status, body, kind) in [
            (200, "<html>Sign in to the proxy</html>", Faulty),
            (200, r#"{"totalCount":"1","imdata":[{"fvAEPg""#, Faulty),
            (200, "{}", Faulty),
            (200, r#"{"totalCount":"1","imdata":[{}]}"#, Faulty),
            (200, &error("1"), Faulty),
            (302, "", Faulty),
            (404, "<html></html>", Faulty),
            (429, "<html></html>", Throttled),
            (500, r#"{"imdata":[]}"#, Faulty),
            (400, &error("103"), Conflict),
            (400, &error("202"), Throttled),
            (400, &error("801"), Refused),
            (403, &error("403"), Denied),
        ] {
            assert_eq!(error_kind(status, body), Some(kind), "{status} {body}");
        }
    }
}
