//! Gathers NCP's certificates and password, and keeps those in use while their Secret is missing.

use operator_kit::text::one_line;

use super::draft::{Draft, MissingSecret};
use super::keys::from_base64;
use super::{Config, certificates};
use crate::model::ini::escaped;
use crate::model::options::{CREDENTIALS, NSX_SECRET, PASSWORD, PASSWORD_KEY, SECRETS};

/// Gathers and checks the credentials, and tells NCP where they are. `running` is what NCP has so far.
pub fn gather(draft: &mut Draft, running: &Config, had_login: bool) {
    take_early_options(draft);
    keep_missing_secrets(draft, running);
    for credential in CREDENTIALS {
        if draft.config.keys.has(credential.secret, credential.key) {
            draft.force(
                credential.option,
                &format!("/etc/nsx-ujo/{}", credential.path),
            );
        }
    }
    take_password(draft);

    draft
        .errors
        .extend(certificates::errors(&draft.config.keys));
    for secret in SECRETS {
        let keys = &draft.config.keys;
        if keys.has(secret, "tls.key") && !keys.has(secret, "tls.crt") {
            draft.warn(
                format!("Secret {secret} has tls.key, but no tls.crt"),
                "add the certificate, or remove the key",
            );
        }
    }
    if had_login && !draft.config.has_login() && draft.errors.is_empty() {
        draft.refuse(
            "NCP would be left with no login to NSX",
            format!("put a certificate or a {PASSWORD_KEY} into Secret {NSX_SECRET}"),
        );
    }
}

/// Moves certificates out of `ncp.ini`, where early releases of the predecessor had them. A Secret's key wins.
fn take_early_options(draft: &mut Draft) {
    for credential in CREDENTIALS {
        let encoded = draft
            .config
            .ini
            .remove(credential.early_option)
            .unwrap_or_default();
        if encoded.is_empty() || draft.config.keys.has(credential.secret, credential.key) {
            continue;
        }
        match from_base64(&encoded) {
            Some(bytes) => draft
                .config
                .keys
                .insert(credential.secret, credential.key, bytes),
            None => draft.refuse(
                format!("{} is not base64", credential.early_option),
                format!("put it into Secret {} instead", credential.secret),
            ),
        }
    }
}

/// A Secret that is gone or empty may be a mistake, so NCP keeps what it last held.
fn keep_missing_secrets(draft: &mut Draft, running: &Config) {
    for secret in SECRETS {
        if draft.config.keys.has_secret(secret) || !running.keys.has_secret(secret) {
            continue;
        }
        let holds_only_login =
            secret == NSX_SECRET && running.has_login() && !draft.config.has_login();
        for (name, key, bytes) in running.keys.iter() {
            if name == secret {
                draft.config.keys.insert(name, key, bytes.to_vec());
            }
        }
        draft.missing_secrets.push(MissingSecret {
            name: secret,
            holds_only_login,
        });
    }
}

/// Puts the Secret's password into the options, since NCP reads a password only from there.
fn take_password(draft: &mut Draft) {
    let Some(bytes) = draft.config.keys.get(NSX_SECRET, PASSWORD_KEY) else {
        return;
    };
    let Some(password) = password_in(bytes).map(escaped) else {
        draft.refuse(
            format!("{PASSWORD_KEY} in Secret {NSX_SECRET} must be one line of UTF-8 text"),
            "store the password alone, in UTF-8",
        );
        return;
    };
    // Once the reference is overwritten, nothing tells that these options hold a password.
    let sources = draft.config.ini.sources(PASSWORD);
    if !sources.is_empty() {
        let sources = one_line(&sources.join(", "));
        draft.refuse(
            format!("Secret {NSX_SECRET} has a {PASSWORD_KEY}, and {PASSWORD} takes another from {sources}"),
            format!("remove {PASSWORD} from ncp.ini, and in the same edit the password that it takes"),
        );
        return;
    }
    if draft.config.ini.get(PASSWORD).is_some() {
        draft.warn(
            format!("{PASSWORD} is ignored, since Secret {NSX_SECRET} has a {PASSWORD_KEY}"),
            "remove it from ncp.ini",
        );
    }
    draft.config.ini.set(PASSWORD, &password);
}

/// Reads one line of text, without the byte order mark and the line end that an editor or `echo` adds.
fn password_in(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?;
    let line = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n']);
    (!line.contains(char::is_control)).then_some(line)
}
