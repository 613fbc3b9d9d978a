//! Finds the Leases of one name.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::ListParams;
use kube::{Api, Client};

use super::call::{KubeError, KubeErrorKind, find};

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
