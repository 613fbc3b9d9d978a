//! Orders of events that the model test cannot judge, since only the user knows what was meant.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_kit::report::ReadyCondition;

use super::learned::Doubt;
use super::*;
use crate::crd::{Release, Source, Spec};
use crate::model::address_list::join;
use crate::model::cloud::{Instance, Interface, Subnet};
use crate::model::cluster::{HostSubnet, Namespace, NetNamespace, Node, Record};
use crate::model::kind::Kind;
use crate::model::names::NAMESPACE_FINALIZER;
use crate::reasons::Reason;

const NOW: i64 = 10_000;

/// A cluster on SDN with node "1" in 10.0.1.0/24, node "2" in 10.0.2.0/24, and the namespace `shop`, which opts in.
#[derive(Default)]
struct Scene {
    cluster: Cluster,
    cloud: Cloud,
    failed: BTreeSet<String>,
}

impl Scene {
    fn new(annotation: Option<&str>) -> Self {
        let mut scene = Self::default();
        for name in ["1", "2"] {
            let cidr = format!("10.0.{name}.0/24").parse().unwrap();
            scene.cloud.subnets.push(Subnet {
                id: name.into(),
                cidr,
                ..Subnet::default()
            });
            scene.add_node(name, name);
        }
        scene.add_namespace("shop", annotation);
        scene
    }

    /// The node, its instance and its interface share one name.
    fn add_node(&mut self, name: &str, subnet: &str) {
        let instance = Instance {
            dns_name: name.into(),
            is_running: true,
            is_tagged: true,
            limit: None,
        };
        let interface = Interface {
            subnet: subnet.into(),
            instance: Some(name.into()),
            is_first: true,
            ..Interface::default()
        };
        let node = Node {
            instance: Some(name.into()),
            is_ready: true,
            ..Node::default()
        };
        self.cloud.instances.insert(name.into(), instance);
        self.cloud.interfaces.insert(name.into(), interface);
        Arc::make_mut(&mut self.cluster.nodes).insert(name.into(), node);
        Arc::make_mut(&mut self.cluster.host_subnets).insert(name.into(), HostSubnet::default());
    }

    fn add_namespace(&mut self, name: &str, annotation: Option<&str>) {
        let mut namespace = Namespace {
            is_opted_in: true,
            addresses: annotation.map(String::from),
            ..Namespace::default()
        };
        namespace.meta.set(NAMESPACE_FINALIZER, true);
        Arc::make_mut(&mut self.cluster.namespaces).insert(name.into(), Box::new(namespace));
        Arc::make_mut(&mut self.cluster.net_namespaces)
            .insert(name.into(), NetNamespace::default());
    }

    fn shop(&mut self) -> &mut Namespace {
        Arc::make_mut(&mut self.cluster.namespaces)
            .get_mut("shop")
            .unwrap()
    }

    /// Adds a record for `shop`.
    fn record(&mut self, address: &str, spec: Spec) -> &mut Record {
        let record = Arc::make_mut(&mut self.cluster.records)
            .entry(ip(address))
            .or_default();
        record.spec = Arc::new(Spec {
            namespace: "shop".into(),
            ..spec
        });
        record
    }

    fn put_on_first_node(&mut self, address: &str) {
        self.cloud.relocate(ip(address), Some(&"1".to_owned()));
    }

    /// Plans to the end.
    fn outcome(&self) -> Prediction {
        predict(Inputs {
            mode: Mode::Sdn,
            cluster_name: "test",
            cluster: &self.cluster,
            cloud: &self.cloud,
            learned: &Learned::default(),
            failed: &self.failed,
            now: Timestamp::from_second(NOW).unwrap(),
            hold_released: SignedDuration::from_hours(24),
        })
    }

    /// A scene in which `shop` has 10.0.1.30 on node "1", and node "3" could take it.
    fn working() -> Self {
        let mut scene = Self::new(Some("10.0.1.30"));
        scene.cluster = scene.outcome().cluster;
        scene.put_on_first_node("10.0.1.30");
        scene.add_node("3", "1");
        assert_eq!(scene.outcome().changes, []);
        scene
    }

    fn make_undecodable(&mut self, kind: Kind, name: &str) {
        let cluster = &mut self.cluster;
        match kind {
            Kind::Namespace => Arc::make_mut(&mut cluster.namespaces).retain(|key, _| key != name),
            Kind::Node => Arc::make_mut(&mut cluster.nodes).retain(|key, _| key != name),
            Kind::Record => Arc::make_mut(&mut cluster.records).retain(|key, _| *key != ip(name)),
            Kind::NetNamespace => {
                Arc::make_mut(&mut cluster.net_namespaces).retain(|key, _| key != name)
            }
            Kind::HostSubnet => {
                Arc::make_mut(&mut cluster.host_subnets).retain(|key, _| key != name)
            }
            _ => {}
        }
        let finding = Finding::new(Reason::Undecodable, name, "correct it");
        cluster
            .undecodable
            .entry(kind)
            .or_default()
            .insert(name.into(), finding);
    }
}

fn ip(text: &str) -> Ip {
    text.parse().unwrap()
}

fn live(outcome: &Prediction) -> String {
    join(&outcome.cluster.net_namespaces["shop"].ips)
}

fn pick() -> Spec {
    Spec {
        source: Source::Automatic,
        ..Spec::default()
    }
}

fn restored() -> Spec {
    Spec {
        namespace_uid: "the UID before the restore".into(),
        ever_worked: true,
        ..Spec::default()
    }
}

fn held_since(second: i64) -> Spec {
    let finished_at = Some(Time(Timestamp::from_second(second).unwrap()));
    Spec {
        ever_worked: true,
        release: Some(Release {
            finished_at,
            dropped: false,
        }),
        ..Spec::default()
    }
}

fn dropped_and_held_since(second: i64) -> Spec {
    let mut spec = held_since(second);
    spec.release.get_or_insert_default().dropped = true;
    spec
}

#[test]
fn new_picks_give_way_to_records_that_are_restored_after_their_namespace() {
    let mut scene = Scene::new(None);
    scene.record("10.0.1.70", restored());
    scene.record("10.0.1.9", pick());
    scene.record("10.0.2.9", pick());
    let outcome = scene.outcome();
    assert_eq!(live(&outcome), "10.0.1.70");
    assert_eq!(outcome.cluster.records.len(), 1);
}

#[test]
fn a_namespace_that_was_frozen_at_the_takeover_is_frozen_again_after_a_restore() {
    let frozen = Spec {
        adopted_despite: Some("egressipam=true egressips=10.0.1.81".into()),
        ..restored()
    };
    let mut scene = Scene::new(Some("10.0.1.81"));
    scene.record("10.0.2.80", frozen);
    scene.record("10.0.1.81", Spec::default());
    assert_eq!(live(&scene.outcome()), "10.0.2.80");
}

#[test]
fn a_namespace_that_gets_fewer_addresses_back_is_told_and_given_no_unknown_one() {
    let mut scene = Scene::new(None);
    scene.record("10.0.2.80", held_since(0));
    let outcome = scene.outcome();
    assert_eq!(live(&outcome), "10.0.2.80");
    assert_eq!(
        outcome.rest.namespaces["shop"][0].reason,
        Reason::SubnetWithoutAddress
    );
}

#[test]
fn a_held_address_on_our_node_is_ours_only_if_an_assign_for_it_was_open() {
    for (interfaces, seconds_ago, is_unassigned) in [
        (vec!["1"], 5, true),
        // It may have landed while the operator was stopped.
        (vec!["1"], 900, true),
        (vec!["1", "2"], 9000, false),
        (vec!["2"], 5, false),
        (vec![], 5, false),
    ] {
        let spec = Spec {
            interfaces: interfaces.into_iter().map(String::from).collect(),
            ..dropped_and_held_since(NOW - seconds_ago)
        };
        let mut scene = Scene::new(Some("10.0.2.9"));
        scene.record("10.0.1.30", spec);
        scene.put_on_first_node("10.0.1.30");
        let changes = scene.outcome().changes;
        let unassigns = changes
            .iter()
            .any(|change| matches!(change, Change::Unassign { .. }));
        assert_eq!(unassigns, is_unassigned);
    }
}

#[test]
fn a_record_stays_for_as_long_as_an_assign_may_land() {
    for (seconds_ago, stays) in [(299, true), (300, false)] {
        let spec = Spec {
            interfaces: vec!["1".into()],
            ever_worked: false,
            ..dropped_and_held_since(NOW - seconds_ago)
        };
        let mut scene = Scene::new(Some("10.0.2.9"));
        scene.record("10.0.1.30", spec);
        let records = scene.outcome().cluster.records;
        assert_eq!(records.contains_key(&ip("10.0.1.30")), stays);
    }
}

#[test]
fn a_record_that_arrives_after_its_namespace_has_left_is_not_set_up() {
    let mut scene = Scene::new(None);
    scene.record("10.0.1.30", pick());
    *scene.shop() = Namespace::default();
    let outcome = scene.outcome();
    assert!(outcome.cluster.records.is_empty());
    assert_eq!(live(&outcome), "");
}

#[test]
fn a_host_that_the_first_listing_lacks_keeps_its_addresses() {
    let mut scene = Scene::working();
    scene.cloud.instances.remove("1");
    scene.cloud.interfaces.remove("1");
    let outcome = scene.outcome();
    let address = ip("10.0.1.30");
    assert_eq!(outcome.cluster.host_subnets["1"].ips, [address]);
    assert_eq!(
        outcome.rest.noticed.doubts,
        [(address, Doubt::HostNotInEc2)].into()
    );
}

#[test]
fn a_full_subnet_holds_up_a_new_namespace_rather_than_give_it_half_a_set() {
    let mut scene = Scene::new(None);
    for host in 4..255 {
        scene.record(&format!("10.0.1.{host}"), dropped_and_held_since(0));
    }
    let outcome = scene.outcome();
    assert_eq!(outcome.changes, []);
    assert_eq!(
        outcome.rest.namespaces["shop"][0].reason,
        Reason::SubnetFull
    );
}

#[test]
fn a_pick_that_is_given_up_just_after_it_was_told_is_held_all_the_same() {
    const PICK: &str = "10.0.1.30";
    for (is_opted_in, annotation, says_working, is_held) in [
        (false, Some(PICK), false, true),
        (false, None, true, true),
        (true, Some("10.0.2.9"), true, true),
        (false, None, false, false),
    ] {
        let mut scene = Scene::new(annotation);
        scene.shop().is_opted_in = is_opted_in;
        scene.put_on_first_node(PICK);
        let record = scene.record(
            PICK,
            Spec {
                interfaces: vec!["1".into()],
                ..pick()
            },
        );
        if says_working {
            record.status.conditions = ReadyCondition::of::<Reason>(&[], "").conditions(&[], None);
        }
        let outcome = scene.outcome();
        let record = outcome.cluster.records.get(&ip(PICK));
        assert_eq!(
            record.map(|record| record.spec.is_held()),
            is_held.then_some(true),
            "{annotation:?}, {says_working}"
        );
    }
}

#[test]
fn nothing_is_moved_released_or_given_away_because_an_object_cannot_be_decoded() {
    for (kind, name) in [
        (Kind::Record, "10.0.1.30"),
        (Kind::CloudIp, "10.0.1.30"),
        (Kind::Namespace, "shop"),
        (Kind::NetNamespace, "shop"),
        (Kind::EgressIp, "egressip-shop"),
        (Kind::Node, "1"),
        (Kind::HostSubnet, "1"),
    ] {
        let mut scene = Scene::working();
        scene.add_namespace("rival", Some("10.0.1.30"));
        scene.failed.insert("1".into());
        scene.make_undecodable(kind, name);
        let Prediction { changes, rest, .. } = scene.outcome();
        assert_eq!(changes, [], "{kind:?}");
        assert_eq!(
            rest.namespaces["rival"][0].reason,
            Reason::AddressTaken,
            "{kind:?}"
        );
        let of_shop = match rest.addresses.get(&ip("10.0.1.30")) {
            Some(State::Blocked(finding)) => finding,
            _ => &rest.namespaces["shop"][0],
        };
        assert_eq!(of_shop.reason, Reason::Undecodable, "{kind:?}");
    }
}

#[test]
fn a_namespace_that_was_being_deleted_is_not_gone_just_because_it_cannot_be_decoded() {
    let mut scene = Scene::new(None);
    scene.record(
        "10.0.1.30",
        Spec {
            namespace_deleted: true,
            ..restored()
        },
    );
    scene.make_undecodable(Kind::Namespace, "shop");
    assert_eq!(scene.outcome().changes, []);
}

#[test]
fn a_new_set_waits_for_a_subnet_whose_only_node_cannot_be_decoded() {
    let mut scene = Scene::new(None);
    scene.make_undecodable(Kind::Node, "2");
    let outcome = scene.outcome();
    assert_eq!(outcome.changes, []);
    assert_eq!(
        outcome.rest.namespaces["shop"][0].reason,
        Reason::Undecodable
    );

    scene.add_node("4", "2");
    assert_eq!(scene.outcome().cluster.records.len(), 2);
}
