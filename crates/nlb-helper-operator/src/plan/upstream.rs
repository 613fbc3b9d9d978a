//! Which annotations 3scale's operator understood.

use crate::model::annotation_names::OWNER_PREFIX;
use crate::model::service::Service;

/// The only names that the last releases of 3scale's operator read. The delay's is not among them.
const NAMES_READ_UPSTREAM: [&str; 3] = [
    "aws-nlb-helper.3scale.net/loadbalanacer-termination-protection",
    "aws-nlb-helper.3scale.net/enable-targetgroups-proxy-protocol",
    "aws-nlb-helper.3scale.net/enable-targetgroups-stickness",
];
/// The only values that it understood.
const VALUES_READ_UPSTREAM: [&str; 12] = [
    "1", "t", "T", "true", "True", "TRUE", "0", "f", "F", "false", "False", "FALSE",
];

/// Whether 3scale's operator understood this annotation.
pub fn was_read_upstream(service: &Service, name: &str, text: &str) -> bool {
    let load_balancer_type = service.annotations.get(&format!("{OWNER_PREFIX}type"));
    load_balancer_type.is_some_and(|text| text == "nlb")
        && NAMES_READ_UPSTREAM.contains(&name)
        && VALUES_READ_UPSTREAM.contains(&text)
}
