//! Why a Service's load balancer is not as asked, or is worth a second look.

use std::fmt;

use operator_kit::aws::{AwsError, AwsErrorKind};
use operator_kit::cluster::KubeError;
use operator_kit::conditions::Standing;
use operator_kit::events::Severity;

macro_rules! reasons {
    ($($name:ident: $standing:ident, $severity:ident;)*) => {
        /// The stable word in conditions, Events, metrics and plans. The most pressing comes first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reason { $($name,)* }

        impl Reason {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            pub fn standing(self) -> Standing {
                match self { $(Self::$name => Standing::$standing,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$name => Severity::$severity,)* }
            }
        }
    };
}

reasons! {
    InvalidCredentials: Stalled, Warning;
    AccessDenied: Stalled, Warning;
    NotNetworkLoadBalancer: Stalled, Warning;
    ForeignLoadBalancer: Stalled, Warning;
    DeletionBlocked: Stalled, Warning;
    InvalidAnnotation: Stalled, Warning;
    UnknownAnnotation: Stalled, Warning;
    OwnerConflict: Stalled, Warning;
    UnsupportedSetting: Stalled, Warning;
    RefusedByAws: Stalled, Warning;
    AwsUnavailable: Reconciling, Warning;
    Throttled: Reconciling, Warning;
    KubernetesUnavailable: Reconciling, Warning;
    LoadBalancerNotFound: Reconciling, Warning;
    ResourceReplaced: Reconciling, Normal;
    WaitingForHostname: Reconciling, Normal;
    ProtectionOverridable: Ready, Warning;
    OverriddenAnnotation: Ready, Warning;
    NotRestored: Ready, Warning;
}

impl Reason {
    /// A call failed, as opposed to the Service asking for something that cannot be.
    pub fn is_failure(self) -> bool {
        use Reason::*;
        matches!(self, InvalidCredentials | AccessDenied | AwsUnavailable | Throttled | KubernetesUnavailable)
    }

    /// Trying again soon may help. New permissions and new load balancers take a moment to show.
    pub fn may_pass(self) -> bool {
        self.is_failure() || matches!(self, Self::LoadBalancerNotFound | Self::ResourceReplaced)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub reason: Reason,
    /// Names the setting, the value and the remedy. The same cause always reads the same.
    pub message: String,
    pub request_id: Option<String>,
}

impl Finding {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), request_id: None }
    }

    /// Says what the failed call was about.
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    pub fn blocks(&self) -> bool {
        self.reason.standing() != Standing::Ready
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.request_id.iter().try_for_each(|id| write!(f, " (request {id})"))
    }
}

impl From<AwsError> for Finding {
    fn from(error: AwsError) -> Self {
        let (reason, remedy) = match error.kind {
            AwsErrorKind::Credentials => {
                (Reason::InvalidCredentials, "check the operator's AWS keys or its ServiceAccount's role".to_owned())
            }
            AwsErrorKind::Denied => {
                (Reason::AccessDenied, format!("allow {} in the operator's IAM policy", error.action))
            }
            AwsErrorKind::Throttled => (Reason::Throttled, "retrying; if it lasts, lower --api-rate-limit".to_owned()),
            AwsErrorKind::NotFound => (Reason::ResourceReplaced, "looking for its successor".to_owned()),
            AwsErrorKind::Refused => (Reason::RefusedByAws, "change the annotation, or what AWS objects to".to_owned()),
            AwsErrorKind::Unavailable => (Reason::AwsUnavailable, "retrying".to_owned()),
        };
        Self { reason, message: format!("{error}; {remedy}"), request_id: error.request_id }
    }
}

impl From<KubeError> for Finding {
    fn from(error: KubeError) -> Self {
        Self::new(Reason::KubernetesUnavailable, error.to_string())
    }
}

/// Most pressing first, each once.
pub fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort();
    findings.dedup_by(|a, b| a.reason == b.reason && a.message == b.message);
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_reason() {
        let manual = include_str!("../../../docs/nlb-helper-operator/status.md");
        let missing: Vec<_> =
            Reason::ALL.iter().filter(|reason| !manual.contains(&format!("| `{}` |", reason.name()))).collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}
