//! The Events about our own changes. They go to the tenant's namespace.

use operator_kit::report::{self, Subject};

use crate::model::cluster::Namespace;
use crate::model::kind::Kind;
use crate::plan::change::Change;

/// Something that went as it should, and that a tenant wants to know.
pub struct Notice<'a> {
    pub namespace: &'a str,
    pub reason: &'static str,
    pub message: String,
}

pub fn notice_of(change: &Change) -> Option<Notice<'_>> {
    match change {
        Change::Namespace(edit) if edit.from.addresses != edit.to.addresses => {
            let list = edit.to.addresses.as_ref()?;
            Some(Notice {
                namespace: &edit.name,
                reason: "AddressesAssigned",
                message: format!("the namespace's egress addresses are {list}"),
            })
        }
        Change::Record(edit) => {
            let before = edit.from.as_ref()?;
            let after = edit.to.as_ref()?;
            (after.is_held() && !before.is_held()).then(|| Notice {
                namespace: &after.namespace,
                reason: "AddressReleased",
                message: format!("{} is released", edit.ip),
            })
        }
        _ => None,
    }
}

/// Says where a namespace's Events go. One that is gone or being deleted takes none, so they are only logged.
pub fn subject(name: &str, namespace: Option<&Namespace>) -> Subject {
    let mut subject = Subject {
        name: Some(name.to_owned()),
        reference: None,
    };
    if let Some(namespace) = namespace
        && !namespace.meta.is_terminating
    {
        // A Namespace is in no namespace, so its Events would go to `default`, out of the tenant's sight.
        let resource = Kind::Namespace.resource();
        subject.reference = Some(report::reference(
            resource,
            Some(name),
            name,
            &namespace.uid,
        ));
    }
    subject
}
