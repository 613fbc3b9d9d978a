//! The APIC fails, and so does the API server.

use testbed::link::Mishap;

use crate::world::*;

#[tokio::test]
async fn errors_are_named_and_never_taken_for_absence() -> Result<()> {
    let world = World::new().await?;
    let operator = world.start(&[]).await?;
    world.create("web", with_master()).await?;
    world.is_ready("web").await?;

    // A dropped connection is retried within the call, and nobody hears of it.
    world.apic.fail("order-by=fvAEPg", 1, Fault::Dropped);
    operator.sweeps(2).await?;
    assert_eq!(operator.metric("fairlead_sweep_errors_total").await?, 0.0);
    // A listing that fails even so is logged and counted, but does not change any status yet.
    world.apic.fail("order-by=fvAEPg", 3, Fault::Page(503));
    operator.logs("HTTP 503").await?;
    operator.sweeps(1).await?;
    let throttled = r#"fairlead_backend_calls_total{operation="listEpgs",outcome="throttled"}"#;
    assert_eq!(operator.metric(throttled).await?, 3.0);
    // The same holds at the start, when there is no earlier listing to fall back on.
    operator.stop().await?;
    world.apic.fail("order-by=fvAEPg", 3, Fault::Page(503));
    let operator = world.start(&[]).await?;
    operator.logs("HTTP 503").await?;
    operator.sweeps(1).await?;
    let events = world.cluster.events("default", "web").await?;
    assert!(
        events.iter().all(|event| event.starts_with("Normal")),
        "{events:?}"
    );

    let host = &world.apic.hosts[0].address;
    for (fault, reason, text) in [
        (Fault::Page(503), "Throttled", "HTTP 503"),
        (
            Fault::Page(200),
            "ApicUnavailable",
            "without an APIC's JSON",
        ),
        (
            Fault::Error(403, 403, ""),
            "InvalidCredentials",
            "uni/userext/user-kube/usercert-kube.crt",
        ),
    ] {
        world.apic.fail("order-by=fvAEPg", usize::MAX, fault);
        world
            .has_event(
                "web",
                &format!("Warning {reason}: the APIC {host} answered"),
            )
            .await?;
        world.has_event("web", text).await?;
        world.apic.heal();
        world.is_ready("web").await?;
    }
    assert_eq!(world.apic.writes().len(), 1);

    // One resource's refusal stalls no other, and a lost reply makes no second EPG.
    world.apic.fail(
        "POST /api/mo/uni/tn-kube/ap-kubernetes/epg-refused",
        usize::MAX,
        Fault::Error(400, 801, "no room"),
    );
    world.apic.fail(
        "POST /api/mo/uni/tn-kube/ap-kubernetes/epg-lost",
        1,
        Fault::LostReply,
    );
    for name in ["refused", "lost"] {
        world.create(name, with_master()).await?;
    }
    assert_has(
        &world.says("refused", "RefusedByApic").await?,
        &["801", "no room"],
    );
    world.is_ready("lost").await?;
    assert_eq!(
        world.get("lost").await?["status"]["record"]["epgs"][0]["origin"],
        "Created"
    );
    assert!(world.namespace("refused").await?.is_null());

    world.apic.fail("GET", usize::MAX, Fault::Page(500));
    world.says("web", "ApicUnavailable").await?;
    world.delete("web").await?;
    world.says("web", "ApicUnavailable").await?;
    assert!(world.has_namespace("web").await?);
    world.cluster.restart_api_server().await?;
    world.apic.heal();
    world.is_ready("refused").await?;
    world.is_gone("web").await
}

#[tokio::test]
async fn a_creation_that_lands_late_leaves_no_epg_behind() -> Result<()> {
    let world = World::new().await?;
    let _operator = world.start(&["--write-settle-time=10s"]).await?;
    let link = &world.apic.link;
    link.strike(Mishap::LateWrite, 1.0, 0);
    world.create("late", with_master()).await?;
    eventually_eq("a late write", true, async || Ok(link.has_late_writes())).await?;
    world.delete("late").await?;
    link.heal();

    world.has_event("late", "may still take effect").await?;
    world.is_gone("late").await?;
    assert!(!link.has_late_writes());
    assert!(!world.apic.has(&world.epg("late")));
    Ok(())
}

#[tokio::test]
async fn fifty_resources_converge_through_a_failover_with_one_login_per_host() -> Result<()> {
    let mut world = World::bare(Cluster::start().await?, LEGACY, 3).await?;
    world
        .grant(json!({"apic": {"passwordSecret": "password"}}))
        .await?;
    let names: Vec<_> = (0..50).map(|n| format!("app-{n}")).collect();
    for name in &names {
        world.create(name, with_master()).await?;
    }
    let operator = world
        .operator
        .clone()
        .env("APIC_PASSWORD", "test-only")
        .env("API_RATE_LIMIT", "50")
        .start()
        .await?;
    eventually("some EPGs", async || {
        ensure!(world.apic.writes().len() >= 10, "too few");
        Ok(())
    })
    .await?;
    world.apic.stop_host(0);
    for name in &names {
        world.is_ready(name).await?;
    }
    let logins: Vec<_> = world
        .apic
        .journal()
        .iter()
        .filter(|call| call.target.contains("aaaLogin"))
        .map(|call| call.host)
        .collect();
    assert_eq!(logins, [0, 1]);
    let writes = world.apic.writes();
    let accepted = writes.iter().filter(|call| call.status == 200);
    assert_eq!(accepted.count(), 50);
    eventually_eq("a subscription on the new host", 1, async || {
        Ok(world.apic.subscriptions())
    })
    .await?;
    assert!(!operator.log().contains("test-only"));
    Ok(())
}
