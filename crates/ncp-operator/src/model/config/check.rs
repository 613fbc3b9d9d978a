//! The steps that turn the user's `ncp.ini` and Secrets into NCP's configuration, in their order.

use super::draft::Draft;
use super::{Config, Exceptions, Keys, Network, credentials, defaults, validation};
use crate::model::flavour::Flavour;
use crate::model::ini::{Dialect, Ini};

/// All that a configuration is made from.
pub struct Sources<'a> {
    /// The user's `ncp.ini`.
    pub text: &'a str,
    /// The contents of the user's Secrets.
    pub keys: Keys,
    pub flavour: Flavour,
    pub network: Option<&'a Network>,
    /// What the workloads have been given so far.
    pub running: &'a Config,
    /// Whether NCP has had a login for NSX. `running` lacks it if our copy of the Secret was deleted.
    pub had_login: bool,
    /// The exceptions that their pods run with.
    pub exceptions: &'a Exceptions,
}

/// Builds NCP's configuration, and finds all that is wrong with it at once.
pub fn check(sources: Sources<'_>) -> Draft {
    let Sources {
        text,
        keys,
        flavour,
        network,
        running,
        had_login,
        exceptions,
    } = sources;
    let parsed = Ini::parse(text, Dialect::Handwritten);
    let mut draft = Draft {
        config: Config {
            ini: parsed.ini,
            keys,
        },
        errors: parsed.errors,
        warnings: parsed.warnings,
        missing_secrets: Vec::new(),
    };
    if let Some(network) = network {
        draft.errors.extend(network.errors());
    }
    credentials::gather(&mut draft, running, had_login);
    defaults::drop_unused(&mut draft);
    validation::normalise(&mut draft.config.ini, exceptions);
    defaults::fill_in(&mut draft, flavour, network, exceptions);
    validation::check_required(&mut draft, flavour);
    validation::check_values(&mut draft, exceptions);
    validation::check_names(&mut draft);
    draft
}

/// Returns the exceptions of pods that run with `config`.
pub fn exceptions_of(config: &Config, flavour: Flavour) -> Exceptions {
    let mut exceptions = validation::exceptions(&config.ini);
    exceptions.extend(defaults::exceptions(&config.ini, flavour));
    exceptions
}
