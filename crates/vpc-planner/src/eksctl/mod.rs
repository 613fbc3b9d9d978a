//! eksctl's ClusterConfig, in and out.

mod emit;
mod read;

pub use self::emit::emit;
pub use self::read::read;

const API_VERSION: &str = "eksctl.io/v1alpha5";
