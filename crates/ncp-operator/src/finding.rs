//! Why the install is degraded, or worth a second look. The reasons and their order are the predecessor's.

operator_kit::findings! {
    NoClusterConfig: Stalled, Warning;
    InvalidClusterConfig: Stalled, Warning;
    UpdateNetworkStatusError: Stalled, Warning;
    NoNcpInstallCRD: Stalled, Warning;
    InvalidNcpInstallCRD: Stalled, Warning;
    NoOperatorConfig: Stalled, Warning;
    InvalidOperatorConfig: Stalled, Warning;
    ApplyObjectsError: Stalled, Warning;
    InternalError: Stalled, Warning;
    RolloutHung: Stalled, Warning;
    ProcessClusterNodeError: Reconciling, Warning;
    NetworkRemoved: Ready, Warning;
    DoubtfulConfig: Ready, Warning;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_reason() {
        assert_eq!(Reason::missing_from(include_str!("../../../docs/ncp-operator/status.md")), []);
    }
}
