//! The contents of the two Secrets.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::*;
use serde_json::Value;

use crate::model::options::{CREDENTIALS, NSX_SECRET, PASSWORD_KEY, SALT_KEY};

/// The bytes in each Secret's keys, by the names of the Secret and the key. A blank key is left out.
#[derive(Clone, Default, PartialEq)]
pub struct Keys(BTreeMap<(&'static str, &'static str), Vec<u8>>);

impl Keys {
    /// Reads the keys that we know from the Secrets that `find_secret` returns by name.
    pub fn read<'v>(find_secret: impl Fn(&str) -> Option<&'v Value>) -> Self {
        let certificates = CREDENTIALS
            .iter()
            .map(|credential| (credential.secret, credential.key));
        let password = [(NSX_SECRET, PASSWORD_KEY), (NSX_SECRET, SALT_KEY)];
        let mut keys = Self::default();
        for (name, key) in certificates.chain(password) {
            if let Some(secret) = find_secret(name)
                && let Some(bytes) = secret_value(secret, key)
            {
                keys.insert(name, key, bytes);
            }
        }
        keys
    }

    pub fn get(&self, secret: &'static str, key: &'static str) -> Option<&[u8]> {
        self.0.get(&(secret, key)).map(Vec::as_slice)
    }

    pub fn has(&self, secret: &'static str, key: &'static str) -> bool {
        self.0.contains_key(&(secret, key))
    }

    /// Whether a Secret has any key that is not blank.
    pub fn has_secret(&self, secret: &str) -> bool {
        self.iter().any(|(name, _, _)| name == secret)
    }

    pub fn insert(&mut self, secret: &'static str, key: &'static str, bytes: Vec<u8>) {
        self.0.insert((secret, key), bytes);
    }

    /// Yields the name of the Secret, the key and the bytes.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &'static str, &[u8])> {
        self.0
            .iter()
            .map(|(&(secret, key), bytes)| (secret, key, bytes.as_slice()))
    }

    /// Gives a password from the Secret a salt: the one in `running`, or else `fresh`.
    ///
    /// People who may not read Secrets can read the digest of the settings, and could test guesses against it.
    /// A password in `ncp.ini` gets no salt, so the digests that earlier releases stored stay valid.
    pub fn set_salt(&mut self, running: &Self, fresh: &[u8]) {
        self.0.remove(&(NSX_SECRET, SALT_KEY));
        if !self.has(NSX_SECRET, PASSWORD_KEY) {
            return;
        }
        let salt = match running.get(NSX_SECRET, SALT_KEY) {
            Some(salt) => salt.to_vec(),
            None => hex::encode(fresh).into_bytes(),
        };
        self.insert(NSX_SECRET, SALT_KEY, salt);
    }
}

/// Shows the names, and never the contents.
impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

/// Returns the bytes in one key of a Secret, unless it is blank.
pub fn secret_value(secret: &Value, key: &str) -> Option<Vec<u8>> {
    let bytes = match secret["stringData"][key].as_str() {
        Some(text) => text.as_bytes().to_vec(),
        None => from_base64(secret["data"][key].as_str()?)?,
    };
    (!bytes.trim_ascii().is_empty()).then_some(bytes)
}

/// Decodes base64 that may be spread over several lines.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let joined: String = text.split_whitespace().collect();
    BASE64_STANDARD.decode(joined).ok()
}
