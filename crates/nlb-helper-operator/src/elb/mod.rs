//! The client of Elastic Load Balancing. Every reply is parsed into this crate's types.

mod attributes;
pub mod inventory;
mod listings;
mod locate;
mod parse;

use aws_sdk_elasticloadbalancingv2 as elb;
use aws_sdk_resourcegroupstagging as tagging;
use operator_kit::aws::{AwsError, Caller, RefuseTruncatedReplies, SdkConfig};
use operator_kit::rate_limit::RateLimit;

pub use self::listings::Pace;
pub use self::locate::Location;

// These are the IAM actions that more than one module names.
const DESCRIBE_LOAD_BALANCERS: &str = "elasticloadbalancing:DescribeLoadBalancers";
const DESCRIBE_TARGET_GROUPS: &str = "elasticloadbalancing:DescribeTargetGroups";
pub const DESCRIBE_LISTENERS: &str = "elasticloadbalancing:DescribeListeners";

type Result<T, E = AwsError> = std::result::Result<T, E>;

pub struct Elb {
    client: elb::Client,
    tagging: tagging::Client,
    caller: Caller,
    pub region: String,
}

impl Elb {
    pub fn new(config: &SdkConfig, caller: Caller) -> Self {
        let elb_config = elb::config::Builder::from(config).interceptor(RefuseTruncatedReplies);
        let tagging_config =
            tagging::config::Builder::from(config).interceptor(RefuseTruncatedReplies);
        Self {
            client: elb::Client::from_conf(elb_config.build()),
            tagging: tagging::Client::from_conf(tagging_config.build()),
            caller,
            region: config.region().map(ToString::to_string).unwrap_or_default(),
        }
    }

    pub fn rate_limit(&self) -> &RateLimit {
        &self.caller.limit
    }
}
