//! A configuration while it is being completed and checked.

use operator_kit::text::quoted;

use super::Config;
use crate::reasons::{Finding, doubtful_config, invalid_config};

/// A configuration, and all that has been found wrong with it. With any error it must not be used.
pub struct Draft {
    pub config: Config,
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// The Secrets that are gone or empty. `config` has what they last held.
    pub missing_secrets: Vec<MissingSecret>,
}

pub struct MissingSecret {
    pub name: &'static str,
    /// NCP cannot do without this Secret, since it has no other login for NSX.
    pub holds_only_login: bool,
}

impl Draft {
    pub fn refuse(&mut self, cause: impl Into<String>, fix: impl Into<String>) {
        self.errors.push(invalid_config(cause, fix));
    }

    pub fn warn(&mut self, cause: impl Into<String>, fix: impl Into<String>) {
        self.warnings.push(doubtful_config(cause, fix));
    }

    /// Sets an option, and warns if the user had set it to something else.
    pub fn force(&mut self, option: &str, value: &str) {
        let stated = self.config.ini.clone();
        self.config.ini.set(option, value);
        let stated_value = stated.canonical(option);
        if stated_value.is_some() && stated_value != self.config.ini.canonical(option) {
            self.warn(
                format!(
                    "{option} is {}, but is always set to {}",
                    stated.shown(option),
                    quoted(value)
                ),
                "remove it from ncp.ini",
            );
        }
    }
}
