//! Reads the clusters of an audit: their Services, Gateways and policies, and the names they go by.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use kube::config::Kubeconfig;
use operator_kit::cluster::{self, KubeError, KubeErrorKind};
use operator_kit::flags::CommonFlags;
use operator_kit::text::{quoted, trim};

use crate::audit::cluster_name::{self, Doubt, Evidence, Naming, Place};
use crate::audit::orphan;
use crate::cluster::catalog::{self, Catalog};
use crate::cluster::policies::Policies;
use crate::cluster::scope::Scope;
use crate::flags::Flags;
use crate::model::key::ServiceKey;
use crate::model::load_balancer::{Nlb, region_in};
use crate::model::ownership;
use crate::model::service::Service;
use crate::reasons::{Finding, Reason};

/// A cluster that has yet to be read.
pub struct Connection {
    context: Option<String>,
    naming: Naming,
    scope: Scope,
    policies: Policies,
}

/// Makes a client for each of `--context`, or for the current one.
pub async fn connect(flags: &Flags, namespace: Option<&str>) -> Result<Vec<Connection>> {
    let mut contexts = vec![None];
    if let Some(list) = &flags.common.context {
        contexts = split(list).into_iter().map(Some).collect();
        ensure!(!contexts.is_empty(), "--context names no context");
    }
    let names = split(&flags.cluster_name().unwrap_or_default());
    ensure!(
        names.is_empty() || names.len() == contexts.len(),
        "give --cluster-name one name for each context, in the same order"
    );

    let mut connections = Vec::new();
    for (index, context) in contexts.into_iter().enumerate() {
        let common = CommonFlags {
            context: context.clone(),
            ..flags.common.clone()
        };
        let client = cluster::connect(&common).await?;
        let naming = match (names.get(index), &context) {
            (Some(name), _) => Naming::Stated {
                name: name.clone(),
                // A pod has no kubeconfig.
                entry: cluster_entry(&common).unwrap_or_default(),
            },
            (None, Some(context)) => Naming::Context {
                context: context.clone(),
                entry: cluster_entry(&common)?,
            },
            (None, None) => Naming::Unnamed,
        };
        let mut scope = Scope::new(&client, flags.namespaces());
        scope.admit(namespace).await?;
        connections.push(Connection {
            context,
            naming,
            scope,
            policies: Policies::new(&client, flags.namespaces().is_empty()),
        });
    }
    Ok(connections)
}

fn split(list: &str) -> Vec<String> {
    let items = list.split(',').map(trim).filter(|item| !item.is_empty());
    items.map(str::to_owned).collect()
}

/// Returns the name that the chosen context's cluster has in the kubeconfig.
fn cluster_entry(flags: &CommonFlags) -> Result<String> {
    let kubeconfig = match &flags.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    // A parse error would quote the file, which may hold a token.
    let kubeconfig = kubeconfig
        .ok()
        .context("cannot read the kubeconfig again")?;
    let context = flags.context.clone().or(kubeconfig.current_context);
    let named = kubeconfig
        .contexts
        .into_iter()
        .find(|named| Some(&named.name) == context.as_ref());
    let entry = named.and_then(|named| named.context);
    Ok(entry.map(|entry| entry.cluster).unwrap_or_default())
}

/// A cluster whose Services have all been listed.
pub struct Cluster {
    pub context: Option<String>,
    pub policies: Policies,
    /// Its name in the tags, if there is no doubt about it.
    name: Option<String>,
    evidence: Evidence,
    pub scope: Scope,
    by_hostname: BTreeMap<String, Vec<Rc<Service>>>,
    may_list_gateways: bool,
}

#[derive(Default)]
pub struct Clusters {
    read: Vec<Cluster>,
    /// Some cluster could not be read. Its name in the tags is unknown, so any load balancer may be its own.
    has_unread: bool,
    pub warnings: Vec<String>,
    /// Each of these makes the audit incomplete.
    pub errors: Vec<String>,
}

impl Clusters {
    /// A cluster that cannot be read is reported, and does not stop the others.
    pub async fn read(connections: Vec<Connection>, nlbs: &[Nlb], region: &str) -> Self {
        let place = Place {
            region,
            account: nlbs
                .first()
                .and_then(|nlb| nlb.load_balancer.arn.split(':').nth(4)),
        };
        let mut clusters = Self::default();
        for connection in connections {
            let title = match &connection.context {
                Some(context) => format!("context {}", quoted(context)),
                None => "the current context".to_owned(),
            };
            tracing::info!("reading {title}");
            let naming = connection.naming.clone();
            match clusters.load(connection, &title).await {
                Ok(mut cluster) => {
                    cluster.evidence = cluster.gather_evidence(nlbs);
                    match cluster_name::resolve(&naming, &cluster.evidence, place) {
                        Ok(name) => cluster.name = Some(name),
                        Err(doubt) => clusters.report_doubt(&title, &doubt),
                    }
                    clusters.read.push(cluster);
                }
                Err(error) => {
                    clusters.errors.push(format!("{title}: {error}"));
                    clusters.warnings.push(format!(
                        "no orphans are looked for, since any load balancer may belong to {title}"
                    ));
                    clusters.has_unread = true;
                }
            }
        }
        clusters
    }

    async fn load(&mut self, connection: Connection, title: &str) -> Result<Cluster, KubeError> {
        let catalog = Catalog::load(&connection.scope).await?;
        let mut by_hostname = BTreeMap::<_, Vec<_>>::new();
        for service in catalog.all() {
            if let Some(hostname) = service.hostname.clone() {
                by_hostname.entry(hostname).or_default().push(service);
            }
        }
        self.load_policies(&connection.policies, title).await;

        let denial = catalog.gateway_denial();
        let mut gaps = Vec::from_iter(catalog.undecodable().values().map(ToString::to_string));
        gaps.extend(denial.as_ref().map(ToString::to_string));
        // What cannot be read matters to the result only if a policy might select it.
        let messages = if connection.policies.current().policies.is_empty() {
            &mut self.warnings
        } else {
            &mut self.errors
        };
        messages.extend(gaps.iter().map(|gap| format!("{title}: {gap}")));
        Ok(Cluster {
            context: connection.context,
            policies: connection.policies,
            name: None,
            evidence: Evidence::default(),
            scope: connection.scope,
            by_hostname,
            may_list_gateways: denial.is_none(),
        })
    }

    async fn load_policies(&mut self, policies: &Policies, title: &str) {
        if let Err(error) = policies.load().await {
            self.errors.push(format!("{title}: {error}"));
        }
        if let Some(error) = policies.unusable()
            && error.kind != KubeErrorKind::NotFound
        {
            self.errors.push(format!("{title}: {error}"));
        }
        for undecodable in policies.undecodable() {
            self.errors.push(format!("{title}: {undecodable}"));
        }
        for (name, policy) in &policies.current().policies {
            for finding in &policy.findings {
                self.errors
                    .push(format!("{title}: NlbPolicy {name}: {finding}"));
            }
            if policy.controls.is_paused {
                self.warnings.push(format!(
                    "{title}: NlbPolicy {name} is paused, and is left out"
                ));
            }
        }
    }

    fn report_doubt(&mut self, title: &str, doubt: &Doubt) {
        let why = match doubt {
            Doubt::Unnamed => "name the cluster with --context or --cluster-name".to_owned(),
            Doubt::Elsewhere => {
                "its load balancers are elsewhere, so check --aws-region and the account".to_owned()
            }
            Doubt::Ambiguous => "its name is unclear, so give --cluster-name".to_owned(),
            Doubt::Unconfirmed => {
                "no tagged load balancer of its Services confirms its name, so check the context; on EKS, use the one that aws eks update-kubeconfig writes".to_owned()
            }
            Doubt::Contradicted { stated, tagged } => format!(
                "its load balancers are tagged for cluster {}, not {}",
                quoted(tagged),
                quoted(stated)
            ),
        };
        let message = format!("no orphans are looked for in {title}: {why}");
        match doubt {
            Doubt::Unnamed | Doubt::Ambiguous | Doubt::Unconfirmed => self.warnings.push(message),
            Doubt::Elsewhere | Doubt::Contradicted { .. } => self.errors.push(message),
        }
    }

    /// Returns the Service or Gateway that has this load balancer, by the controller's own rules.
    pub fn service_of(&self, nlb: &Nlb) -> Option<(&Cluster, &Service)> {
        self.read
            .iter()
            .find_map(|cluster| Some((cluster, cluster.service_of(nlb)?)))
    }

    /// Whether the load balancer's Service or Gateway is in this namespace, or was.
    pub fn is_in(&self, namespace: &str, nlb: &Nlb) -> bool {
        match self.service_of(nlb) {
            Some((_, service)) => service.is_in(namespace),
            None => orphan::built_for(nlb).is_some_and(|key| key.namespace == namespace),
        }
    }

    /// Whether all clusters have been read, and each that the tags may name confirms that it has no
    /// use for this load balancer. It is an error if that cannot be known, so that the audit does not pass.
    pub async fn have_lost(&self, nlb: &Nlb) -> Result<bool, Finding> {
        let Some(key) = orphan::built_for(nlb) else {
            return Ok(false);
        };
        let tagged = ownership::clusters_in(&nlb.tags);
        let is_named = |name: &&str| self.read.iter().any(|cluster| cluster.is_called(name));
        let hostname = &nlb.load_balancer.hostname;
        let is_in_use = self
            .read
            .iter()
            .any(|cluster| cluster.by_hostname.contains_key(hostname));
        let is_of_named = tagged.iter().all(is_named);
        let may_be_ours = is_of_named || self.read.iter().any(|it| it.may_be_called(&tagged));
        if self.has_unread || is_in_use || tagged.is_empty() || !may_be_ours {
            return Ok(false);
        }
        for cluster in &self.read {
            let may_be_named = cluster.name.as_deref().is_none_or(|it| tagged.contains(it));
            if may_be_named && !cluster.has_lost(&key, nlb).await? {
                return Ok(false);
            }
        }
        let unknown = |cause, fix| Err(Finding::new(Reason::ForeignLoadBalancer, cause, fix));
        if !is_of_named {
            return unknown(
                "it may be an orphan of a cluster whose name is not confirmed",
                "see the message about that cluster",
            );
        }
        let is_home =
            |it: &Cluster| tagged.iter().any(|name| it.is_called(name)) && it.shares_vpc(nlb);
        if !self.read.iter().any(is_home) {
            return unknown(
                "it is in another VPC, so it is an orphan or belongs to another cluster of the same name",
                "if there is such a cluster, add it to --context",
            );
        }
        Ok(true)
    }
}

impl Cluster {
    fn is_called(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }

    /// Whether its name is in doubt, and may be one of these.
    fn may_be_called(&self, names: &BTreeSet<&str>) -> bool {
        let own = &self.evidence.tagged;
        self.name.is_none() && (own.is_empty() || names.iter().any(|name| own.contains(*name)))
    }

    /// A cluster without load balancers was named by its ARN, which no other cluster has.
    fn shares_vpc(&self, nlb: &Nlb) -> bool {
        let own = &self.evidence.vpcs;
        own.is_empty() || own.contains(&nlb.load_balancer.vpc)
    }

    fn service_of(&self, nlb: &Nlb) -> Option<&Service> {
        let candidates = self.by_hostname.get(&nlb.load_balancer.hostname)?;
        let is_own = |service: &&Rc<Service>| {
            ownership::check_tags(nlb, service, None).is_ok()
                || ownership::check_tags(nlb, service, self.name.as_deref()).is_ok()
        };
        Some(candidates.iter().find(is_own)?)
    }

    fn gather_evidence(&self, nlbs: &[Nlb]) -> Evidence {
        let mut evidence = Evidence::default();
        let mut missing: BTreeSet<_> = self.by_hostname.keys().collect();
        for nlb in nlbs {
            missing.remove(&nlb.load_balancer.hostname);
            if self.service_of(nlb).is_some() {
                evidence.found += 1;
                evidence.vpcs.insert(nlb.load_balancer.vpc.clone());
                let names = ownership::clusters_in(&nlb.tags);
                evidence.tagged.extend(names.into_iter().map(str::to_owned));
            }
        }
        missing.retain(|hostname| region_in(hostname).is_some());
        evidence.missing = missing.len();
        evidence
    }

    /// Asks for the object by its name, since the catalog keeps only some Services.
    async fn has_lost(&self, key: &ServiceKey, nlb: &Nlb) -> Result<bool, KubeError> {
        if !self.scope.contains(&key.namespace) || (key.is_gateway() && !self.may_list_gateways) {
            return Ok(false);
        }
        Ok(match catalog::read(&self.scope, key).await? {
            None => true,
            Some(Ok(service)) => orphan::has_moved_on(&service, nlb),
            Some(Err(_undecodable)) => false,
        })
    }
}
