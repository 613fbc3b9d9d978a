//! Reads the install's objects and the nodes from Kubernetes, and the nodes' ports from NSX.

mod nodes;
mod objects;
pub mod ports;
mod store;

pub use self::nodes::NodeCaches;
pub use self::objects::{NodeObject, PodObject};
pub use self::store::Store;
