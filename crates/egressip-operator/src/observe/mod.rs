//! Reads the cluster and EC2 into the planner's types.

pub mod caches;
mod decode;
mod ec2_observer;
mod inventory;
mod object;
pub mod region;
pub mod served;
pub mod snapshot;
mod trimmed;

pub use self::ec2_observer::Ec2Observer;
pub use self::object::Object;
