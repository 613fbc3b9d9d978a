//! The tables of NCP's options: which workload reads each one, and which change restarts which workload.
//!
//! An option is named `section.key`.

pub const CLUSTER: &str = "coe.cluster";
pub const IP_BLOCKS: &str = "nsx_v3.container_ip_blocks";
pub const NO_SNAT_IP_BLOCKS: &str = "nsx_v3.no_snat_ip_blocks";
pub const MANAGERS: &str = "nsx_v3.nsx_api_managers";
pub const MTU: &str = "nsx_node_agent.mtu";
pub const PASSWORD: &str = "nsx_v3.nsx_api_password";

/// The sections that NCP reads. Any change in them restarts it.
pub const NCP_SECTIONS: [&str; 6] = ["DEFAULT", "ha", "k8s", "coe", "nsx_v3", "vc"];
/// The sections that both DaemonSets read.
pub const AGENT_SECTIONS: [&str; 5] = ["DEFAULT", "k8s", "coe", "nsx_node_agent", "nsx_kube_proxy"];

/// The sections and options whose change restarts the agents.
pub const AGENT_RESTARTS_ON: [&str; 9] = [
    "DEFAULT",
    "nsx_node_agent",
    "nsx_kube_proxy",
    "k8s.apiserver_host_ip",
    "k8s.apiserver_host_port",
    "k8s.client_token_file",
    "k8s.ca_file",
    "k8s.enable_hostport_snat",
    "coe.connect_retry_timeout",
];

/// The options whose change restarts the bootstrap pods.
pub const BOOTSTRAP_RESTARTS_ON: [&str; 8] = [
    "DEFAULT.log_dir",
    "DEFAULT.log_file",
    "DEFAULT.log_rotation_file_max_mb",
    "DEFAULT.log_rotation_backup_count",
    "nsx_node_agent.enable_ipv6",
    "nsx_node_agent.use_nsx_ovs_kernel_module",
    "nsx_node_agent.ovs_uplink_port",
    "nsx_node_agent.mtu",
];

/// NCP has these options, but they do not apply to a cluster that this operator runs.
pub const DROPPED: [&str; 23] = [
    "coe.node_type",
    "k8s.enable_ip_pool_crd",
    "k8s.enable_lb_monitor_crd",
    "k8s.enable_lb_vs_statistics_monitor",
    "k8s.enable_nsxnetworkconfig_crd",
    "k8s.enable_routeset_crd",
    "k8s.enable_vm_crd",
    "k8s.enable_vnet_crd",
    "k8s.ip_usage_alarm_threshold",
    "k8s.lb_statistic_monitor_interval",
    "k8s.network_info_resync_period",
    "nsx_v3.bottom_firewall_section_marker",
    "nsx_v3.configure_t0_redistribution",
    "nsx_v3.dlb_l4_persistence",
    "nsx_v3.enforcement_point",
    "nsx_v3.multi_t0",
    "nsx_v3.search_node_tag_on",
    "nsx_v3.single_tier_sr_topology",
    "nsx_v3.top_firewall_section_marker",
    "nsx_v3.vif_app_id_type",
    "vc.https_port",
    "vc.sso_domain",
    "vc.vc_endpoint",
];

pub const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// A certificate or a private key that NCP gets from one key of a Secret.
pub struct Credential {
    pub secret: &'static str,
    pub key: &'static str,
    /// The file in which NCP finds it, beneath `/etc/nsx-ujo`.
    pub path: &'static str,
    /// The option that tells NCP this path.
    pub option: &'static str,
    /// The option from which early releases of the predecessor took it, in base64.
    pub early_option: &'static str,
}

pub const NSX_SECRET: &str = "nsx-secret";
/// The key of [`NSX_SECRET`] that stands in for the option [`PASSWORD`].
pub const PASSWORD_KEY: &str = "password";
/// The key, in our copy of [`NSX_SECRET`], that keeps a digest of the settings from betraying the password.
pub const SALT_KEY: &str = "digest-salt";
pub const LB_SECRET: &str = "lb-secret";
pub const SECRETS: [&str; 2] = [NSX_SECRET, LB_SECRET];

pub const CREDENTIALS: [Credential; 5] = [
    Credential {
        secret: NSX_SECRET,
        key: "tls.crt",
        path: "nsx-cert/tls.crt",
        option: "nsx_v3.nsx_api_cert_file",
        early_option: "operator.nsx_api_cert",
    },
    Credential {
        secret: NSX_SECRET,
        key: "tls.key",
        path: "nsx-cert/tls.key",
        option: "nsx_v3.nsx_api_private_key_file",
        early_option: "operator.nsx_api_private_key",
    },
    Credential {
        secret: NSX_SECRET,
        key: "tls.ca",
        path: "nsx-cert/tls.ca",
        option: "nsx_v3.ca_file",
        early_option: "operator.nsx_ca",
    },
    Credential {
        secret: LB_SECRET,
        key: "tls.crt",
        path: "lb-cert/tls.crt",
        option: "nsx_v3.lb_default_cert_path",
        early_option: "operator.lb_default_cert",
    },
    Credential {
        secret: LB_SECRET,
        key: "tls.key",
        path: "lb-cert/tls.key",
        option: "nsx_v3.lb_priv_key_path",
        early_option: "operator.lb_priv_key",
    },
];
