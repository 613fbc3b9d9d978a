//! Passwords and certificates: where they live, how they are lost, and when they end.

use base64::prelude::*;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::world::*;

#[tokio::test]
async fn a_password_shows_nowhere_and_outlives_its_secret() -> Result<()> {
    let world = World::new("ubuntu").await?;
    let scratch = Scratch::new()?;
    let operator = world.install(json!({})).await?;
    let mut shown = String::new();
    for lines in [
        "nsx_api_password = $login\n[DEFAULT]\nlogin = hunter2",
        "nsx_api_password = $login\n[DEFAULT]\nlogin = hunter3",
        "nsx_api_managers = https://admin:hunter4,5@127.0.0.1:9",
        "",
    ] {
        let file = scratch.write("ncp.ini", &world.ini(lines))?;
        let plan = world
            .operator
            .output(&["plan", "-f", file.to_str().unwrap()])
            .await?;
        assert_has(&plan.stdout, &["********"]);
        let rendered = world
            .operator
            .output(&["render", file.to_str().unwrap()])
            .await?;
        shown += &format!("{plan:?}{rendered:?}");
        world.configure(lines).await?;
        operator.sweeps(1).await?;
    }

    let password = r#" hunter "6" #\$x$$"#;
    world
        .nsx
        .configure(|settings| settings.password = password.into());
    let store = async || {
        let data = json!({"password": format!("{password}\n")});
        world.cluster.store_secret(INPUTS, "nsx-secret", data).await
    };
    let before = world.pods().await?;
    store().await?;
    world.configure("nsx_api_password =").await?;
    world.set_install(json!({"addNodeTag": true})).await?;
    world.is_tagged(FIRST_PORT, "node-0").await?;
    assert!(
        world
            .restarted(&operator, &before)
            .await?
            .contains(&NCP.into())
    );
    world.is_idle(&operator).await?;
    let copy = world.get("Secret", "nsx-secret").await?["data"].take();
    let file = BASE64_STANDARD.decode(copy["ncp.ini"].as_str().context("no ncp.ini")?)?;
    assert_has(&String::from_utf8(file)?, &["cluster = prod", "hunter"]);
    let ncp = world.get("Deployment", NCP).await?;
    assert_eq!(
        ncp["spec"]["template"]["spec"]["volumes"][0]["projected"]["sources"][0]["secret"],
        json!({"name": "nsx-secret", "items": [{"key": "ncp.ini", "path": "ncp.ini"}]})
    );
    shown += &format!("{ncp}{}", world.get("ConfigMap", "nsx-ncp-config").await?);

    let before = world.pods().await?;
    let delete = "-n nsx-system-operator delete secret nsx-secret";
    world.cluster.kubectl_line(delete).await?;
    shown += &world.is_degraded("MissingSecret", &["nsx-secret"]).await?;
    world.nsx.edit_port(FIRST_PORT, json!({"tags": []}));
    world.is_tagged(FIRST_PORT, "node-0").await?;
    assert_eq!(world.get("Secret", "nsx-secret").await?["data"], copy);
    store().await?;
    assert_eq!(world.restarted(&operator, &before).await?, [""; 0]);

    shown += &operator.log();
    shown += &world.cluster.events(INPUTS, "ncp-install").await?.concat();
    assert!(!shown.contains("hunter"), "{shown}");
    Ok(())
}

#[tokio::test]
async fn a_certificate_is_warned_about_before_its_end_and_kept_while_its_secret_is_gone()
-> Result<()> {
    let world = World::new("ubuntu").await?;
    let end = Timestamp::now() + SignedDuration::from_hours(10 * 24);
    let key = rcgen::KeyPair::generate()?;
    let mut params = rcgen::CertificateParams::default();
    params.not_after = rcgen::date_time_ymd(1970, 1, 1)
        + std::time::Duration::from_secs(end.as_second().try_into()?);
    let pair = json!({"tls.crt": params.self_signed(&key)?.pem(), "tls.key": key.serialize_pem()});
    world
        .cluster
        .store_secret(INPUTS, "nsx-secret", pair)
        .await?;
    let operator = world.install(json!({})).await?;

    let warning = format!(
        "tls.crt of Secret nsx-secret expires on {}",
        end.strftime("%F")
    );
    world
        .cluster
        .has_event(INPUTS, "ncp-install", &warning)
        .await?;
    let doctor = world.operator.output(&["doctor"]).await?;
    assert_has(&doctor.stdout, &["CertificateExpiring", &warning]);
    let expiry = async || {
        operator
            .metric("fairlead_certificate_expiry_timestamp_seconds")
            .await
    };
    assert_eq!(expiry().await?, end.as_second() as f64);

    let before = world.pods().await?;
    let copy = world.get("Secret", "nsx-secret").await?;
    let wrong =
        json!({"tls.crt": Certificate::self_signed()?.pem(), "tls.key": key.serialize_pem()});
    world
        .cluster
        .store_secret(INPUTS, "nsx-secret", wrong)
        .await?;
    world
        .is_degraded("InvalidOperatorConfig", &["is not the key of"])
        .await?;
    world
        .cluster
        .kubectl_line("-n nsx-system-operator delete secret nsx-secret")
        .await?;
    world.says("Degraded", "MissingSecret").await?;
    world.is_idle(&operator).await?;
    assert_eq!(world.get("Secret", "nsx-secret").await?, copy);
    assert_eq!(world.pods().await?, before);

    // Deleting the copy too is how one says that it is meant.
    world
        .cluster
        .kubectl_line("-n nsx-system delete secret nsx-secret")
        .await?;
    assert_eq!(world.restarted(&operator, &before).await?, [NCP]);
    assert_eq!(expiry().await?, 0.0);
    Ok(())
}

#[tokio::test]
async fn deleting_the_only_login_and_its_copy_restarts_nothing() -> Result<()> {
    let pair = Certificate::self_signed()?;
    let world = World::new("ubuntu").await?;
    world.configure("nsx_api_password =").await?;
    world.set_install(json!({})).await?;
    let operator = world.operator.start().await?;
    world.says("Ready", "Converged").await?;
    for login in [
        json!({"password": "test-only"}),
        json!({"tls.crt": pair.pem(), "tls.key": pair.key_pem}),
    ] {
        let before = world.pods().await?;
        let cluster = &world.cluster;
        cluster.store_secret(INPUTS, "nsx-secret", login).await?;
        assert_eq!(world.restarted(&operator, &before).await?, [NCP]);

        let before = world.pods().await?;
        cluster
            .kubectl_line("-n nsx-system-operator delete secret nsx-secret")
            .await?;
        let message = world.is_degraded("MissingSecret", &["only login"]).await?;
        assert!(!message.contains("delete"), "{message}");
        cluster
            .kubectl_line("-n nsx-system delete secret nsx-secret")
            .await?;
        world
            .is_degraded("InvalidOperatorConfig", &["no login"])
            .await?;
        operator.sweeps(1).await?;
        assert_eq!(world.pods().await?, before);
    }
    Ok(())
}
