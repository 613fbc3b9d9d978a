//! Works out by which name the load balancers' tags know a cluster.
//!
//! With a wrong name, every load balancer of another cluster would pass for an orphan. So the user
//! must have named the cluster, and its own load balancers or its EKS ARN must bear the name out.

use std::collections::BTreeSet;

/// Clusters that were never given a name share this one.
const DEFAULT_NAME: &str = "kubernetes";

/// How the user has named a cluster. `entry` is the name of the cluster in the kubeconfig.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Naming {
    /// It is merely the current context.
    Unnamed,
    /// `--cluster-name` gives its name.
    Stated { name: String, entry: String },
    /// `--context` selects it.
    Context { context: String, entry: String },
}

/// What the load balancers of a cluster's Services show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    /// The cluster names in the tags of those that were found.
    pub tagged: BTreeSet<String>,
    /// The VPCs that those are in.
    pub vpcs: BTreeSet<String>,
    pub found: usize,
    /// This many have a hostname that no load balancer of this region and account has.
    pub missing: usize,
}

/// Why no load balancer can be called an orphan of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    Unnamed,
    /// The cluster is in another region or account.
    Elsewhere,
    /// The stated name is not the one that its load balancers bear.
    Contradicted {
        stated: String,
        tagged: String,
    },
    /// Its load balancers bear several names, or one that many clusters have.
    Ambiguous,
    /// Nothing shows that the cluster that was read is the one that was named.
    Unconfirmed,
}

/// Where the load balancers were listed.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub region: &'a str,
    /// This is `None` if there is no load balancer to show it.
    pub account: Option<&'a str>,
}

pub fn resolve(naming: &Naming, evidence: &Evidence, place: Place<'_>) -> Result<String, Doubt> {
    if evidence.found == 0 && evidence.missing > 0 {
        return Err(Doubt::Elsewhere);
    }
    let has_tags = !evidence.tagged.is_empty();
    match naming {
        Naming::Unnamed => Err(Doubt::Unnamed),
        Naming::Stated { name, .. } if has_tags => confirmed(name, evidence),
        Naming::Stated { name, entry } => match name_in_arn(entry, place)? {
            in_arn if in_arn == *name => Ok(in_arn),
            _ => Err(Doubt::Unconfirmed),
        },
        Naming::Context { context, entry } => match eks_cluster(entry) {
            Some(eks) if eks.region != place.region => Err(Doubt::Elsewhere),
            _ if !has_tags => name_in_arn(entry, place),
            Some(eks) if evidence.tagged.contains(eks.name) => Ok(eks.name.to_owned()),
            _ => inferred(context, evidence),
        },
    }
}

/// Without tags to go by, only an ARN tells a cluster from its namesakes in other accounts.
fn name_in_arn(entry: &str, place: Place<'_>) -> Result<String, Doubt> {
    let eks = eks_cluster(entry).ok_or(Doubt::Unconfirmed)?;
    let account = eks.account.ok_or(Doubt::Unconfirmed)?;
    let listed_account = place.account.ok_or(Doubt::Unconfirmed)?;
    if eks.region != place.region || account != listed_account {
        return Err(Doubt::Elsewhere);
    }
    Ok(eks.name.to_owned())
}

fn confirmed(name: &str, evidence: &Evidence) -> Result<String, Doubt> {
    match evidence.tagged.first() {
        Some(tagged) if !evidence.tagged.contains(name) => Err(Doubt::Contradicted {
            stated: name.to_owned(),
            tagged: tagged.clone(),
        }),
        _ => Ok(name.to_owned()),
    }
}

fn inferred(context: &str, evidence: &Evidence) -> Result<String, Doubt> {
    let name = match evidence.tagged.first() {
        _ if evidence.tagged.contains(context) => context,
        Some(only) if evidence.tagged.len() == 1 => only,
        _ => return Err(Doubt::Ambiguous),
    };
    if name == DEFAULT_NAME {
        return Err(Doubt::Ambiguous);
    }
    Ok(name.to_owned())
}

struct EksCluster<'a> {
    name: &'a str,
    region: &'a str,
    account: Option<&'a str>,
}

/// Reads the kubeconfig entries of `aws eks update-kubeconfig` and of eksctl.
fn eks_cluster(entry: &str) -> Option<EksCluster<'_>> {
    if let Some(rest) = entry.strip_suffix(".eksctl.io") {
        let (name, region) = rest.rsplit_once('.')?;
        return Some(EksCluster {
            name,
            region,
            account: None,
        });
    }
    let parts: Vec<_> = entry.split(':').collect();
    let ["arn", _, "eks", region, account, resource] = parts[..] else {
        return None;
    };
    let name = resource.strip_prefix("cluster/")?;
    Some(EksCluster {
        name,
        region,
        account: Some(account),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: Place<'_> = Place {
        region: "eu-west-1",
        account: Some("1"),
    };

    fn blue(entry: &str) -> Naming {
        Naming::Stated {
            name: "blue".into(),
            entry: entry.into(),
        }
    }

    fn name(naming: &Naming, tagged: &[&str]) -> Result<String, Doubt> {
        let evidence = Evidence {
            tagged: tagged.iter().map(ToString::to_string).collect(),
            found: tagged.len(),
            ..Evidence::default()
        };
        resolve(naming, &evidence, HERE)
    }

    fn prod(entry: &str) -> Naming {
        Naming::Context {
            context: "prod".into(),
            entry: entry.into(),
        }
    }

    #[test]
    fn a_context_is_known_by_its_eks_name_or_its_tags() {
        for (entry, tagged, wanted) in [
            ("arn:aws:eks:eu-west-1:1:cluster/blue", &[][..], "blue"),
            ("blue.eu-west-1.eksctl.io", &["blue", "old"], "blue"),
            ("any", &["green"], "green"),
            ("any", &["green", "prod"], "prod"),
        ] {
            assert_eq!(name(&prod(entry), tagged).as_deref(), Ok(wanted), "{entry}");
        }
    }

    #[test]
    fn a_doubtful_name_is_no_name() {
        let stated = blue("any");
        assert_eq!(name(&Naming::Unnamed, &["blue"]), Err(Doubt::Unnamed));
        assert!(matches!(
            name(&stated, &["green"]),
            Err(Doubt::Contradicted { .. })
        ));
        assert_eq!(name(&prod("any"), &["a", "b"]), Err(Doubt::Ambiguous));
        assert_eq!(name(&prod("any"), &["kubernetes"]), Err(Doubt::Ambiguous));
        assert_eq!(
            name(&prod("blue.us-east-1.eksctl.io"), &[]),
            Err(Doubt::Elsewhere)
        );

        let in_another_account = Evidence {
            missing: 1,
            ..Evidence::default()
        };
        assert_eq!(
            resolve(&stated, &in_another_account, HERE),
            Err(Doubt::Elsewhere)
        );
    }

    #[test]
    fn without_tags_only_an_arn_of_this_region_and_account_names_a_cluster() {
        for (entry, wanted) in [
            (
                "arn:aws:eks:eu-west-1:1:cluster/blue",
                Ok("blue".to_owned()),
            ),
            (
                "arn:aws:eks:eu-west-1:2:cluster/blue",
                Err(Doubt::Elsewhere),
            ),
            (
                "arn:aws:eks:us-east-1:1:cluster/blue",
                Err(Doubt::Elsewhere),
            ),
            ("blue.eu-west-1.eksctl.io", Err(Doubt::Unconfirmed)),
            ("blue", Err(Doubt::Unconfirmed)),
        ] {
            assert_eq!(name(&blue(entry), &[]), wanted, "{entry}");
            assert_eq!(name(&prod(entry), &[]), wanted, "{entry}");
        }
        let wrong_context = blue("arn:aws:eks:eu-west-1:1:cluster/green");
        assert_eq!(name(&wrong_context, &[]), Err(Doubt::Unconfirmed));
    }
}
