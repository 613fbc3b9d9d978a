//! Finds the Leases of one name, and tells whether the predecessor has held one.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::call::{KubeError, KubeErrorKind, find};

/// Says on a Lease that we took it from the predecessor. Its value is that holder.
pub(crate) const TAKEN_FROM: &str = "fairlead.dev/taken-from";

/// Whether the predecessor holds the Lease, or did until we took it.
pub fn shows_predecessor(lease: &Lease) -> bool {
    holding_predecessor(lease).is_some() || lease.annotations().contains_key(TAKEN_FROM)
}

/// After the pod's name and an underscore, controller-runtime puts a UUID. We put digits without dashes.
pub(crate) fn holding_predecessor(lease: &Lease) -> Option<&str> {
    let holder = lease.spec.as_ref()?.holder_identity.as_deref()?;
    let (_pod, random) = holder.rsplit_once('_')?;
    random.contains('-').then_some(holder)
}

/// Looks in every namespace, since an administrator may not know the operator's. If that is denied, it looks only in
/// `own_namespace`.
pub async fn leases_named(
    client: &Client,
    own_namespace: &str,
    name: &str,
) -> Result<Vec<Lease>, KubeError> {
    let everywhere = Api::all(client.clone());
    let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
    match find("list Leases", everywhere.list(&by_name)).await {
        Ok(Some(listed)) => Ok(listed.items),
        Ok(None) => Ok(Vec::new()),
        Err(error) if error.kind == KubeErrorKind::Denied => {
            let at_home = Api::namespaced(client.clone(), own_namespace);
            let lease = find("read the Lease", at_home.get(name)).await?;
            Ok(Vec::from_iter(lease))
        }
        Err(error) => Err(error),
    }
}
