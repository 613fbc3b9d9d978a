//! Reads the NlbPolicies in a user's manifest, for `plan -f`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use operator_kit::file;
use operator_kit::text::quoted;
use serde_json::Value;

use crate::cluster::stored_policy::WirePolicy;
use crate::model::policy::{Approval, Policy};

const MAX_MIB: u64 = 4;
const API_VERSION: &str = "fairlead.dev/v1alpha1";

pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Policy>> {
    let mut policies = Vec::new();
    for path in paths {
        policies.extend(read(path)?);
    }
    let mut names = BTreeSet::new();
    for Policy { name, .. } in &policies {
        ensure!(names.insert(name), "NlbPolicy {name} is given twice");
    }
    Ok(policies)
}

fn read(path: &Path) -> Result<Vec<Policy>> {
    let text = file::read(path, MAX_MIB)?;
    parse(&text).with_context(|| format!("cannot read {}", path.display()))
}

/// Other kinds are skipped, so that the output of Helm or kustomize can be given as it is.
fn parse(text: &str) -> Result<Vec<Policy>> {
    let mut objects = Vec::new();
    for mut document in serde_saphyr::from_multiple::<Value>(text)? {
        match document.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => objects.extend(items),
            _ => objects.push(document),
        }
    }
    objects.retain(|object| object["kind"] == "NlbPolicy");
    ensure!(
        !objects.is_empty(),
        "it has no object of the kind NlbPolicy"
    );
    objects.into_iter().map(to_policy).collect()
}

fn to_policy(object: Value) -> Result<Policy> {
    let name = object["metadata"]["name"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    if !(1..=253).contains(&name.len()) || !name.chars().all(is_allowed) {
        bail!(
            "an NlbPolicy needs a metadata.name in lower-case letters, digits, dashes and dots, not {}",
            quoted(&name)
        );
    }
    ensure!(
        object["apiVersion"] == API_VERSION,
        "NlbPolicy {name} needs apiVersion: {API_VERSION}"
    );
    let wire: WirePolicy = serde_path_to_error::deserialize(without_nulls(object))
        .map_err(|error| anyhow!("NlbPolicy {name}: {error}"))?;
    let policy = wire.to_policy();
    if policy.has_unknown_field
        && let Some(finding) = policy.findings.first()
    {
        bail!("NlbPolicy {name}: {finding}");
    }
    Ok(Policy {
        approval: Approval::NotAsked,
        ..policy
    })
}

/// The API server drops a field that has no value.
fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else {
        return value;
    };
    let given = fields.into_iter().filter(|(_, field)| !field.is_null());
    given
        .map(|(name, field)| (name, without_nulls(field)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str =
        "apiVersion: fairlead.dev/v1alpha1\nkind: NlbPolicy\nmetadata: {name: prod}\n";

    #[test]
    fn policies_are_found_among_other_documents() {
        let list = r#"{"kind": "List", "items": [{"apiVersion": "fairlead.dev/v1alpha1", "kind": "NlbPolicy", "metadata": {"name": "test"}, "spec": {}}]}"#;
        let text =
            format!("---\n# empty\n---\nkind: Service\n---\n{HEAD}spec:\n  mode:\n---\n{list}");
        let names = Vec::from_iter(parse(&text).unwrap().into_iter().map(|it| it.name));
        assert_eq!(names, ["prod", "test"]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, named) in [
            (format!("{HEAD}spec: {{mode: enforce}}"), "spec.mode"),
            (
                format!("{HEAD}spec: {{namespaceSelecter: {{}}}}"),
                "namespaceSelecter",
            ),
            (
                format!("{HEAD}spec: {{serviceSelector: {{env: prod}}}}"),
                "`env`",
            ),
            (HEAD.to_owned(), "`spec`"),
            ("kind: NlbPolicy".to_owned(), "metadata.name"),
            ("just words".to_owned(), "no object"),
        ] {
            let error = parse(&text).unwrap_err().to_string();
            assert!(error.contains(named), "{text}: {error}");
        }
    }
}
