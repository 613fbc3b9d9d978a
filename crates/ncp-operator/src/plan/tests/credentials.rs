//! Passwords and certificates, which never show and are never lost.

use serde_json::json;

use super::fake_cluster::*;
use crate::model::flavour::Flavour;
use crate::model::workload::Workload;
use crate::plan::{Change, Options, Plan};
use crate::reasons::Reason;

#[test]
fn a_reason_shows_no_password() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.configure("nsx_api_password = swordfish\ncopy = $nsx_api_password");
    let changes = cluster.plan().changes;
    let reasons: Vec<_> = changes
        .into_iter()
        .flat_map(|change| change.restarts)
        .collect();
    assert_eq!(
        reasons,
        [
            r#"nsx_v3.copy changes from nothing to "$nsx_api_password""#,
            "nsx_v3.nsx_api_password changes from ******** to ********"
        ]
    );
}

#[test]
fn a_login_is_never_taken_away_without_another() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.configure("nsx_api_password =");
    let plan = cluster.plan();
    assert!(plan.changes.is_empty());
    assert!(plan.findings[0].cause.contains("no login"));
}

#[test]
fn a_certificate_is_reported_from_thirty_days_before_its_end() {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::default();
    params.not_after = rcgen::date_time_ymd(2030, 1, 31);
    let pem = params.self_signed(&key).unwrap().pem();
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.store_secret(
        "nsx-secret",
        json!({"tls.crt": pem, "tls.key": key.serialize_pem()}),
    );
    for (now, reason) in [
        ("2029-12-31T23:59:59Z", None),
        ("2030-01-01T00:00:00Z", Some(Reason::CertificateExpiring)),
        ("2030-01-31T00:00:00Z", Some(Reason::CertificateExpired)),
    ] {
        let options = Options {
            now: now.parse().unwrap(),
            ..Options::default()
        };
        let findings = cluster.plan_with(options).findings;
        assert_eq!(
            findings.first().map(|finding| finding.reason),
            reason,
            "{now}"
        );
    }
}

#[test]
fn a_password_shows_nowhere_on_its_way_into_the_secret() {
    const LOGIN: &str = "[DEFAULT]\nlogin = swordfish";
    let by_name = format!("nsx_api_password = $login\n{LOGIN}");
    for (password, edits) in [("swordfish", &[LOGIN, ""][..]), ("rotated", &[""])] {
        let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
        cluster.configure(&by_name);
        cluster.settle();
        cluster.store_secret("nsx-secret", json!({"password": password}));
        let refused = cluster.plan();
        assert!(refused.inputs.is_none());
        assert!(refused.findings[0].cause.contains("DEFAULT.login"));
        for edit in edits {
            cluster.configure(edit);
            while let Plan {
                changes, inputs, ..
            } = cluster.plan()
                && !changes.is_empty()
            {
                let lines: Vec<_> = changes.iter().map(Change::to_string).collect();
                let shown = format!("{lines:?}{}", inputs.unwrap().config.ini.masked());
                assert!(!shown.contains("swordfish"), "{shown}");
                cluster.apply_at_most(1);
            }
        }
    }
}

#[test]
fn the_digest_of_a_password_from_the_secret_has_a_lasting_salt() {
    let mut cluster = FakeCluster::installed(Flavour::Ubuntu);
    cluster.store_secret("nsx-secret", json!({"password": "swordfish"}));
    let changes = |cluster: &FakeCluster, salt| {
        let options = Options {
            salt: [salt; 16],
            ..Options::default()
        };
        cluster.plan_with(options).changes
    };
    let ncp_action = |salt| {
        let mut changes = changes(&cluster, salt).into_iter();
        changes
            .find(|change| change.id == Workload::Ncp.id())
            .unwrap()
            .action
    };
    // The first salt is random, and the one in use wins over any later one.
    assert_ne!(ncp_action(1), ncp_action(2));
    assert_eq!(cluster.settle(), [NCP]);
    assert!(changes(&cluster, 3).is_empty());
}
