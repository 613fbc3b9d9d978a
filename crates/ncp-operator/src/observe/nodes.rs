//! Caches the nodes and their agents' pods.

use k8s_openapi::api::core::v1 as core;
use kube::Client;
use kube::api::ApiResource;
use operator_kit::cluster::{Cache, KubeError, Source};
use tokio::sync::watch;

use super::objects::{NodeObject, PodObject};
use crate::model::id::NAMESPACE;
use crate::model::node::{AgentPod, Machines, Node, Nodes};
use crate::reasons::{Finding, Reason};

/// At most this many undecodable objects get a finding, so that the status stays small. The log names them all.
const MAX_FINDINGS: usize = 100;

pub struct NodeCaches {
    pub nodes: Cache<NodeObject, Node>,
    pub agents: Cache<PodObject, AgentPod>,
    changed: watch::Sender<()>,
}

impl NodeCaches {
    pub fn new(client: &Client) -> Self {
        let nodes = Source::new(
            client,
            &ApiResource::erase::<core::Node>(&()),
            None,
            "Nodes",
        );
        let pods = Source::new(
            client,
            &ApiResource::erase::<core::Pod>(&()),
            Some(NAMESPACE),
            "the agents' pods",
        );
        Self {
            nodes: Cache::new(nodes),
            agents: Cache::new(pods.labels("component=nsx-node-agent")),
            changed: watch::Sender::new(()),
        }
    }

    /// Lists both kinds once, for a command.
    pub async fn load(client: &Client) -> Result<Self, KubeError> {
        let caches = Self::new(client);
        caches.nodes.load().await?;
        caches.agents.load().await?;
        Ok(caches)
    }

    /// Keeps both caches current for ever.
    pub async fn watch(&self) {
        tokio::join!(
            self.nodes.watch(|_| self.changed.send_replace(())),
            self.agents.watch(|_| self.changed.send_replace(())),
        );
    }

    /// Returns a signal for each change of either cache. A node's heartbeat changes nothing that they keep.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Takes the reply to our own patch. It may hold someone else's change too, which the watch then no longer reports.
    pub fn keep_node(&self, node: NodeObject) {
        self.nodes.keep(node);
        self.changed.send_replace(());
    }

    pub fn is_fresh(&self) -> bool {
        self.nodes.is_fresh() && self.agents.is_fresh()
    }

    /// Returns the nodes and their agents. While either cache is stale it returns none, so that nothing is decided.
    pub fn snapshot(&self) -> Nodes {
        if !self.is_fresh() {
            return Nodes::default();
        }
        Nodes {
            nodes: self.nodes.objects(),
            agents: self.agents.objects(),
            has_undecodable_agent: !self.agents.undecodable().is_empty(),
        }
    }

    /// Returns the nodes' machines as they were last seen.
    pub fn machines(&self) -> Machines {
        let nodes = self.nodes.objects();
        Machines {
            by_node: nodes
                .iter()
                .map(|(name, node)| (name.clone(), node.machine.clone()))
                .collect(),
            undecodable: self.nodes.undecodable().into_keys().collect(),
        }
    }

    /// Reports the Nodes and the agents' pods that cannot be read.
    pub fn findings(&self) -> Vec<Finding> {
        let nodes = self.nodes.undecodable().into_values();
        let agents = self.agents.undecodable().into_values();
        nodes
            .chain(agents)
            .take(MAX_FINDINGS)
            .map(|object| object.finding(Reason::Undecodable))
            .collect()
    }
}
