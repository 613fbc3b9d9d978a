//! An object that the API server accepts and the operator cannot decode is reported alone, and never counts as absent.
//! An odd value in a field that the operator does not use has no effect.

use crate::world::*;

const SHOP: &str = "10.0.1.50";
const BANK: &str = "10.0.2.50";
/// The API server stores this time, and the operator's time library cannot represent it.
const END_OF_TIME: &str = "9999-12-31T23:59:59Z";

/// `shop` and `bank` work, each in its own subnet with a spare node. Neither the operator nor OpenShift runs.
async fn two_tenants(network: Network) -> Result<World> {
    let workers = ["m5.large", "m5.large"];
    let mut world = World::new(network, &[&workers, &workers]).await?;
    let operator = world.start().await?;
    for (name, ip) in [("shop", SHOP), ("bank", BANK)] {
        world.opt_in(name, Some(ip)).await?;
        world.works(name, 1).await?;
    }
    world.is_idle(&operator).await?;
    operator.stop().await?;
    world.openshift.stop_actors();
    Ok(world)
}

/// It uses kubectl, since the test's own client could not decode the reply either.
async fn patch(world: &World, resource: &str, name: &str, patch: Value) -> Result<()> {
    let args = [
        "patch",
        resource,
        name,
        "--type=merge",
        "-p",
        &patch.to_string(),
    ];
    world.cluster.kubectl(&args).await?.success()?;
    Ok(())
}

async fn date_an_edit_at_the_end_of_time(world: &World, resource: &str, name: &str) -> Result<()> {
    let version = format!("get {resource} {name} -o jsonpath={{.apiVersion}}");
    let entry = json!({
        "manager": "time-traveller",
        "operation": "Update",
        "apiVersion": world.cluster.kubectl_line(&version).await?.trim(),
        "time": END_OF_TIME,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:metadata": {"f:labels": {"f:visited": {}}}},
    });
    patch(
        world,
        resource,
        name,
        json!({"metadata": {"managedFields": [entry]}}),
    )
    .await
}

/// Checks that `plan` reports this one object, and would change nothing. Returns the finding.
async fn only_finding(world: &World, name: &str) -> Result<Value> {
    let (_, plan) = world.operator.report(&["plan"]).await?;
    assert_eq!(plan["changes"], json!([]), "{plan}");
    assert_eq!(plan["findings"].as_array().map(Vec::len), Some(1), "{plan}");
    let finding = &plan["findings"][0];
    assert_eq!(finding["reason"], "Undecodable", "{plan}");
    assert_has(
        &finding["message"].to_string(),
        &[&format!("{name} cannot be decoded")],
    );
    Ok(finding.clone())
}

/// Takes down the node of `bank`, and waits for its address to move.
async fn bank_fails_over(world: &World, operator: &RunningOperator) -> Result<()> {
    let interface = async || Ok(world.secondaries().await?[BANK].clone());
    let before: String = interface().await?;
    let (old, spare) = match &world.workers[2..] {
        [first, second] if first.interface == before => (first, second),
        [first, second] => (second, first),
        _ => anyhow::bail!("the second subnet has two workers"),
    };
    world.set_ready(old, false).await?;
    eventually_eq("the address to move", spare.interface.clone(), interface).await?;
    world.becomes(BANK, "Working").await?;
    world.set_ready(old, true).await?;
    world.is_idle(operator).await?;
    assert!(
        !operator.log().contains("the watches have not shown"),
        "a pass has waited in vain"
    );
    Ok(())
}

#[tokio::test]
async fn a_record_keeps_its_address_and_holds_up_only_its_own_namespace() -> Result<()> {
    let world = two_tenants(Network::Sdn).await?;
    let home = world.secondaries().await?[SHOP].clone();
    let operator = world.start().await?;
    world
        .patch(
            "EgressAddress",
            SHOP,
            json!({"spec": {"release": {"finishedAt": END_OF_TIME}}}),
        )
        .await?;
    world.tells("shop", "Warning Undecodable", SHOP).await?;
    assert_eq!(only_finding(&world, SHOP).await?["namespace"], "shop");
    assert_eq!(world.listed_state(SHOP).await?, "Undecodable");
    assert_has(
        &world.diagnosed(&["explain", SHOP], "Undecodable").await?,
        &["upgrade the operator"],
    );
    bank_fails_over(&world, &operator).await?;

    operator.stop().await?;
    let operator = world.start().await?;
    world.opt_in("rival", Some(SHOP)).await?;
    world
        .tells("rival", "Warning AddressTaken", "namespace shop")
        .await?;
    bank_fails_over(&world, &operator).await?;
    assert!(failures(&operator, "shop").await? >= 1.0);
    assert_eq!(world.secondaries().await?[SHOP], home);
    assert_eq!(world.live("shop").await?, [SHOP]);

    world
        .patch("EgressAddress", SHOP, json!({"spec": {"release": null}}))
        .await?;
    assert_eq!(world.works("shop", 1).await?, [SHOP]);
    Ok(())
}

#[tokio::test]
async fn on_sdn_an_odd_time_in_managed_fields_does_not_stop_a_failover() -> Result<()> {
    let world = two_tenants(Network::Sdn).await?;
    let home = world.host_of(SHOP).await?.clone();
    let mut in_first_subnet = world.workers[..2].iter();
    let spare = in_first_subnet.find(|it| it.name != home.name).unwrap();
    world.set_ready(&home, false).await?;
    let objects = [
        ("egressaddress", SHOP),
        ("namespace", "shop"),
        ("netnamespace", "shop"),
        ("node", &home.name),
        ("hostsubnet", &home.name),
        ("hostsubnet", &spare.name),
    ];
    for (resource, name) in objects {
        date_an_edit_at_the_end_of_time(&world, resource, name).await?;
    }

    let operator = world.start().await?;
    let listed = async || {
        let get = format!(
            "get hostsubnet {} -o jsonpath={{.egressIPs[*]}}",
            spare.name
        );
        world.cluster.kubectl_line(&get).await
    };
    eventually_eq("the address to move", SHOP.to_owned(), listed).await?;
    assert_eq!(world.secondaries().await?[SHOP], spare.interface);
    world.is_idle(&operator).await?;
    assert!(!operator.log().contains("cannot"), "{}", operator.log());
    operator.stop().await?;

    world.operator.output(&["detach"]).await?.success()?;
    let finalizers = "get namespace shop -o jsonpath={.metadata.finalizers}";
    assert_eq!(world.cluster.kubectl_line(finalizers).await?, "");
    Ok(())
}

#[tokio::test]
async fn on_ovn_an_odd_time_in_managed_fields_is_no_finding() -> Result<()> {
    let world = two_tenants(Network::Ovn).await?;
    world.declare_network("OVNKubernetes", None).await?;
    for (resource, name) in [
        ("egressip", "egressip-shop"),
        ("cloudprivateipconfig", SHOP),
        ("networks.config.openshift.io", "cluster"),
        ("networks.operator.openshift.io", "cluster"),
    ] {
        date_an_edit_at_the_end_of_time(&world, resource, name).await?;
    }
    let (code, plan) = world.operator.report(&["plan"]).await?;
    assert_eq!((code, &plan["findings"]), (0, &json!([])), "{plan}");
    Ok(())
}
