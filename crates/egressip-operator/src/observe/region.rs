//! Asks the Nodes for the cluster's AWS region, unless a flag names it.

use kube::Client;
use operator_kit::cluster::{KubeError, Source};

use super::{Object, decode};
use crate::flags::Flags;
use crate::model::kind::Kind;
use crate::model::region;

pub async fn find(flags: &Flags, client: &Client) -> Result<Option<String>, KubeError> {
    if flags.aws_region.is_some() {
        return Ok(flags.aws_region.clone());
    }
    let source = Source::<Object>::new(client, &Kind::Node.resource(), None, "the Nodes");
    let mut nodes = Vec::new();
    let keep = |decoded| {
        // All Nodes are in one region, so one that cannot be decoded is not missed.
        if let Ok(object) = decoded {
            nodes.push(decode::node(&object));
        }
    };
    source.list(keep).await?;
    Ok(region::of_nodes(&nodes).map(str::to_owned))
}
