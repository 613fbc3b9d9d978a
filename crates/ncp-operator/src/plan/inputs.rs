//! Parses the user's objects, and checks them against each other and against what has been applied.

use operator_kit::text::{quoted, shortened};
use serde::Deserialize;
use serde_json::Value;

use super::record::Placement;
use super::{applied, copies, networks};
use crate::crd::{AgentPods, NcpPods, Spec};
use crate::model::config::{self, Config, Keys, MissingSecret, Network, Sources};
use crate::model::flavour::{Flavour, SET_FLAVOUR};
use crate::model::id::{Id, NAMESPACE, Objects};
use crate::model::json::pod_spec;
use crate::model::nsx_settings;
use crate::model::site::Site;
use crate::model::workload::{INI_KEY, Workload};
use crate::reasons::{Finding, Reason, doubtful_config, invalid_config};

/// What the user asks for.
pub struct Inputs {
    pub flavour: Flavour,
    pub config: Config,
    pub install: Spec,
    /// Where `install` comes from.
    pub placement: Placement,
    /// OpenShift's Network, if there is a valid one.
    pub network: Option<Network>,
}

impl Inputs {
    /// Adds all that is wrong to `findings` at once. Returns `None` without a valid configuration and spec.
    pub fn read(site: &Site, objects: &Objects, findings: &mut Vec<Finding>) -> Option<Self> {
        let flavour = match &site.flavour {
            Ok(flavour) => *flavour,
            Err(cause) => {
                findings.push(Finding::new(Reason::InternalError, cause, SET_FLAVOUR));
                return None;
            }
        };
        let mut reader = Reader {
            site,
            objects,
            flavour,
            findings,
        };
        let network = reader.network();
        let config = reader.config(network.as_ref());
        let has_ha = config.as_ref().is_none_or(Config::has_ha);
        let (install, placement) = reader.install(has_ha)?;
        Some(Self {
            flavour,
            config: config?,
            install,
            placement,
            network,
        })
    }
}

/// Reads one input after another, and gathers their findings.
struct Reader<'a> {
    site: &'a Site,
    objects: &'a Objects,
    flavour: Flavour,
    findings: &'a mut Vec<Finding>,
}

impl Reader<'_> {
    /// Returns the value, or keeps the finding.
    fn accept<T>(&mut self, result: Result<T, Finding>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(finding) => {
                self.findings.push(finding);
                None
            }
        }
    }

    fn network(&mut self) -> Option<Network> {
        if !self.flavour.is_openshift() {
            return None;
        }
        self.accept(parse_network(self.objects))
    }

    fn config(&mut self, network: Option<&Network>) -> Option<Config> {
        let objects = self.objects;
        let text = self.accept(ini_text(self.site, objects))?;
        let mut draft = config::check(Sources {
            text,
            keys: Keys::read(|name| objects.get(&self.site.secret(name))),
            flavour: self.flavour,
            network,
            running: &applied::whole_config(objects),
            had_login: applied::has_login(objects),
            exceptions: &applied::exceptions(objects, self.flavour),
        });
        for secret in draft.missing_secrets {
            self.findings.push(missing_secret(self.site, secret));
        }
        draft
            .errors
            .extend(changed_immutable_options(objects, &draft.config));
        // A broken file or a missing Network would look like a removal.
        let lacks_network = self.flavour.is_openshift() && network.is_none();
        if draft.errors.is_empty() && !lacks_network {
            draft.errors = networks::errors(self.site, objects, &draft.config);
        }
        let is_valid = draft.errors.is_empty();
        self.findings.extend(draft.errors);
        self.findings.extend(draft.warnings);
        if !is_valid {
            return None;
        }
        self.findings.extend(nsx_settings::warning(&draft.config));
        self.findings
            .extend(networks::warnings(self.site, objects, &draft.config));
        Some(draft.config)
    }

    fn install(&mut self, has_ha: bool) -> Option<(Spec, Placement)> {
        let id = self.site.install();
        let Some(object) = self.objects.get(&id) else {
            if self.flavour.is_openshift()
                && let Some(implied) = implied_install(self.objects, has_ha)
            {
                return Some(implied);
            }
            self.findings.push(Finding::new(
                Reason::NoNcpInstallCRD,
                format!("there is no {id}, so nothing is changed"),
                "create it",
            ));
            return None;
        };
        let mut spec = self.accept(parse_spec(&id, object))?;
        if let Some(replicas) = spec.ncp_replicas
            && replicas > 1
            && !has_ha
        {
            self.findings.push(doubtful_config(
                format!("ncpReplicas is {replicas}, but only 1 runs while ha.enable is off"),
                "set ncpReplicas to 1, or turn ha.enable on",
            ));
            spec.ncp_replicas = Some(1);
        }
        Some((spec, Placement::Stated))
    }
}

fn parse_network(objects: &Objects) -> Result<Network, Finding> {
    let Some(network) = objects.get(&Id::network()) else {
        return Err(Finding::new(
            Reason::NoClusterConfig,
            "there is no Network cluster (config.openshift.io) yet",
            "wait for OpenShift's installer to create it, or set --flavour if this is not OpenShift",
        ));
    };
    Network::deserialize(&network["spec"]).map_err(|error| {
        Finding::new(
            Reason::InvalidClusterConfig,
            format!("Network cluster: spec: {error}"),
            "correct its spec",
        )
    })
}

fn ini_text<'o>(site: &Site, objects: &'o Objects) -> Result<&'o str, Finding> {
    let id = site.config_map();
    let Some(config_map) = objects.get(&id) else {
        return Err(Finding::new(
            Reason::NoOperatorConfig,
            format!("there is no {id} yet"),
            format!("create it, with NCP's options under the key {INI_KEY}"),
        ));
    };
    config_map["data"][INI_KEY].as_str().ok_or_else(|| {
        invalid_config(
            format!("{id} has no key {INI_KEY}"),
            "put NCP's options under that key",
        )
    })
}

fn parse_spec(id: &Id, install: &Value) -> Result<Spec, Finding> {
    let invalid = |cause: &str, fix: &str| {
        Finding::new(
            Reason::InvalidNcpInstallCRD,
            format!("{id}: spec: {}", shortened(cause, 200)),
            fix,
        )
    };
    let spec = Option::<Spec>::deserialize(&install["spec"])
        .map_err(|error| invalid(&error.to_string(), "correct that value in the spec"))?
        .unwrap_or_default();
    if spec.ncp_replicas.is_some_and(i32::is_negative) {
        return Err(invalid("ncpReplicas is negative", "use 0 or more"));
    }
    Ok(spec)
}

fn missing_secret(site: &Site, secret: MissingSecret) -> Finding {
    let name = secret.name;
    let fix = if secret.holds_only_login {
        "create it again, since it holds NCP's only login to NSX".to_owned()
    } else {
        format!(
            "create it again, or to do without it run: kubectl -n {NAMESPACE} delete secret {name}"
        )
    };
    Finding::new(
        Reason::MissingSecret,
        format!(
            "{} is missing or empty, so NCP keeps what it last held",
            site.secret(name)
        ),
        fix,
    )
}

fn changed_immutable_options(objects: &Objects, config: &Config) -> Vec<Finding> {
    let wanted = config.immutable();
    let mut errors = Vec::new();
    for (option, applied) in applied::immutable(objects) {
        if wanted.get(&option).is_some_and(|value| *value != applied) {
            errors.push(invalid_config(
                format!(
                    "{option} is {}, but cannot change once applied",
                    config.ini.shown(&option)
                ),
                format!("set it back to {}", quoted(&applied)),
            ));
        }
    }
    errors
}

/// Returns the spec of an install that has never had an NcpInstall, as under the predecessor's early releases.
///
/// An NcpInstall that was there and is lost must not bring those releases' defaults back, so then there is none.
fn implied_install(objects: &Objects, has_ha: bool) -> Option<(Spec, Placement)> {
    let has_workload =
        objects.contains_key(&Workload::Ncp.id()) || objects.contains_key(&Workload::Agent.id());
    match applied::placement(objects) {
        Some(Placement::Stated) => None,
        Some(Placement::Default) => Some((Spec::early_default(has_ha), Placement::Default)),
        None if !has_workload => Some((Spec::early_default(has_ha), Placement::Default)),
        None | Some(Placement::Found) => Some((found_spec(objects, has_ha), Placement::Found)),
    }
}

/// Reads the replicas and the placement out of the workloads, or out of their copies if they are gone.
fn found_spec(objects: &Objects, has_ha: bool) -> Spec {
    let live_or_copy = |workload: Workload| {
        let live = objects.get(&workload.id()).cloned();
        live.or_else(|| copies::find(objects, workload))
    };
    let mut spec = Spec::early_default(has_ha);
    if let Some(ncp) = live_or_copy(Workload::Ncp) {
        if let Ok(replicas) = i32::deserialize(&ncp["spec"]["replicas"])
            && (has_ha || replicas <= 1)
        {
            spec.ncp_replicas = Some(replicas);
        }
        spec.ncp = NcpPods::deserialize(pod_spec(&ncp)).ok();
    }
    if let Some(agent) = live_or_copy(Workload::Agent) {
        spec.agent = AgentPods::deserialize(pod_spec(&agent)).ok();
    }
    spec
}
