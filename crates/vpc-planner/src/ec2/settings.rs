//! Tells a machine without any AWS settings from one whose settings fail. The SDK reports many failures as no credentials.

use std::env;
use std::path::Path;

use operator_kit::aws::AwsError;

/// Each of these shows that credentials were meant to be found, even if it is empty, as a pipeline's missing secret is.
const VARIABLES: [&str; 7] = [
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

/// Whether a call has failed only because nothing on this machine is set up for AWS.
pub fn has_no_settings(error: &AwsError) -> bool {
    // This is how the SDK says that every source of its chain was skipped.
    error.mentions("the credential provider was not enabled")
        && VARIABLES.iter().all(|name| env::var_os(name).is_none())
        && !has_file("AWS_CONFIG_FILE", ".aws/config")
        && !has_file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")
}

/// An empty file holds no setting. A variable that names a missing file is a setting that fails.
fn has_file(variable: &str, in_home: &str) -> bool {
    let is_filled = |path: &Path| path.metadata().map(|it| it.len() > 0);
    match env::var_os(variable) {
        Some(path) => is_filled(path.as_ref()).unwrap_or(true),
        None => env::home_dir().is_some_and(|home| is_filled(&home.join(in_home)).unwrap_or(false)),
    }
}
