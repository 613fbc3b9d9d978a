//! EC2. A listing is whole, or it is an error.

mod addresses;
mod convert;
mod create;
mod read;
mod settings;
mod write;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use aws_sdk_ec2::config::Region;
use operator_kit::aws::{AwsError, Caller, RefuseTruncatedReplies, SdkConfig};

pub use self::addresses::AddressListings;
pub use self::read::Depth;
pub use self::settings::has_no_settings;
pub use self::write::Writes;

/// eksctl's.
pub const FALLBACK_REGION: &str = "us-west-2";

pub struct Ec2 {
    client: aws_sdk_ec2::Client,
    caller: Rc<Caller>,
    region: String,
    /// The listings that were denied, by what an account says in their place.
    pub denials: RefCell<BTreeMap<String, AwsError>>,
}

impl Ec2 {
    /// Without a region, that of the AWS settings.
    pub fn new(config: &SdkConfig, region: Option<&str>, caller: Rc<Caller>) -> Self {
        let region = region
            .map(str::to_owned)
            .or(config.region().map(ToString::to_string))
            .unwrap_or_default();
        let config = aws_sdk_ec2::config::Builder::from(config)
            .region(Region::new(region.clone()))
            .interceptor(RefuseTruncatedReplies)
            .build();
        Self {
            client: aws_sdk_ec2::Client::from_conf(config),
            caller,
            region,
            denials: RefCell::default(),
        }
    }
}
