//! Whether the controller is at work, as a command sees it from outside.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::Client;

use crate::cluster::leases_named;
use crate::finding::Problem;
use crate::flags::CommonFlags;
use crate::predecessor::Predecessor;

/// A Lease that was not renewed for this long has no holder. That is far beyond a Lease's life, because two machines'
/// clocks are compared here.
const SILENT_SECONDS: i64 = 60;

pub enum ControllerState {
    Running { pod: String },
    WaitingForPredecessor(Problem),
    Stopped(Problem),
    Unknown { why: String },
}

impl ControllerState {
    pub async fn read(client: &Client, flags: &CommonFlags, lease: &str) -> Self {
        match Predecessor::new(client.clone(), flags).objection().await {
            Ok(None) => Self::of_lease(client, flags, lease).await,
            Ok(Some(objection)) => Self::WaitingForPredecessor(objection),
            Err(error) => Self::unknown(error),
        }
    }

    pub async fn of_lease(client: &Client, flags: &CommonFlags, name: &str) -> Self {
        let leases = match leases_named(client, flags.own_namespace(client), name).await {
            Ok(leases) => leases,
            Err(error) => return Self::unknown(error),
        };
        if leases.is_empty() {
            return Self::unknown(format!(
                "there is no Lease {name}: it has never run, or runs without --leader-elect"
            ));
        }
        match leases.iter().find_map(holding_pod) {
            Some(pod) => Self::Running { pod },
            None => Self::Stopped(Problem::new(
                "ControllerNotRunning",
                format!("no pod holds the Lease {name}"),
                "start the operator, or read its pod's log",
            )),
        }
    }

    fn unknown(why: impl ToString) -> Self {
        Self::Unknown {
            why: why.to_string(),
        }
    }
}

/// Returns `NAMESPACE/POD`. A holder's identity is its pod's name, an underscore and a random part.
fn holding_pod(lease: &Lease) -> Option<String> {
    let spec = lease.spec.as_ref()?;
    let renewed_at = spec.renew_time.as_ref()?.0;
    let silent_seconds = Timestamp::now().as_second() - renewed_at.as_second();
    let pod = spec.holder_identity.as_ref()?.split('_').next()?;
    if pod.is_empty() || silent_seconds >= SILENT_SECONDS {
        return None;
    }
    let namespace = lease.metadata.namespace.as_ref()?;
    Some(format!("{namespace}/{pod}"))
}
