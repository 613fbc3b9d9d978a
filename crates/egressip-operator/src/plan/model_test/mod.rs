//! Drives the planner and the tracker through random histories against a model of EC2 and
//! OpenShift, and checks after every write what must always hold.

mod aws;
mod events;
mod invariants;
mod openshift;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use self::aws::Aws;
use self::openshift::OpenShift;
use super::change::Change;
use super::hosts::hosts;
use super::predict::assume_in_cluster;
use super::tracker::{Answer, Tracker};
use super::{Inputs, Plan, plan};
use crate::model::address_list::Ip;
use crate::model::cloud::{Cloud, InterfaceId};
use crate::model::cluster::Cluster;
use crate::model::mode::Mode;

const SEEDS: u64 = 100;
const STEPS: u64 = 150;
const NAMESPACES: [&str; 4] = ["a", "b", "c", "d"];
const GRACE: Duration = Duration::from_secs(4);

/// One step is one second.
struct Model {
    rng: Rng,
    mode: Mode,
    start: Instant,
    second: u64,
    /// Whether faults and random events happen.
    is_stormy: bool,
    cluster: Cluster,
    aws: Aws,
    openshift: OpenShift,
    tracker: Tracker,
    /// Addresses that a namespace has been told and has not given up, and whether they went live.
    promised: BTreeMap<String, BTreeMap<Ip, bool>>,
    /// What a restore has yet to bring back.
    backup: Vec<Change>,
    log: Vec<String>,
}

impl Drop for Model {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{:#?}", self.log.join("\n"), self.cluster.records);
        }
    }
}

impl Model {
    fn new(mode: Mode, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut model = Self {
            aws: Aws::new(&mut rng),
            rng,
            mode,
            start: Instant::now(),
            second: 0,
            is_stormy: true,
            cluster: Cluster::default(),
            openshift: OpenShift::default(),
            tracker: Tracker::default(),
            promised: BTreeMap::new(),
            backup: Vec::new(),
            log: vec![format!("{mode:?}, seed {seed}")],
        };
        for subnet in [0, 0, 1, 1] {
            model.add_node(subnet);
        }
        model
    }

    fn now(&self) -> Instant {
        self.start + Duration::from_secs(self.second)
    }

    fn wall_clock(&self) -> Timestamp {
        Timestamp::from_second(self.second as i64).unwrap()
    }

    /// Whether a fault strikes. In a storm it does once in so many times.
    fn strikes_once_in(&mut self, times: u8) -> bool {
        self.is_stormy && self.rng.u8(..times) == 0
    }

    /// Lets a second pass, in which the operator makes one pass.
    fn step(&mut self) -> Plan {
        self.advance_world();
        let lag = if self.is_stormy {
            self.rng.usize(..3)
        } else {
            0
        };
        let mut cloud = self.aws.listing(lag);
        let plan = self.plan(&mut cloud);
        self.apply(plan.changes.clone(), &cloud);
        plan
    }

    fn advance_world(&mut self) {
        self.second += 1;
        self.aws.tick();
        if !self.backup.is_empty() {
            self.restore_one();
        } else if self.strikes_once_in(3) {
            self.random_event();
        }
        if !self.is_stormy || self.rng.bool() {
            let now = self.wall_clock();
            self.openshift
                .act(self.mode, &mut self.cluster, &mut self.aws, now);
        }
    }

    fn plan(&mut self, cloud: &mut Cloud) -> Plan {
        let now = self.now();
        self.tracker.listed(cloud, now);
        let learned = self.tracker.learned();
        let hosts = hosts(self.mode, &self.cluster, cloud, &learned);
        let outages = self.tracker.time_outages(&hosts, GRACE, now);
        let plan = plan(Inputs {
            mode: self.mode,
            cluster_name: "model",
            cluster: &self.cluster,
            cloud,
            learned: &learned,
            failed: &outages.failed,
            now: self.wall_clock(),
            hold_released: SignedDuration::from_secs(30),
        });
        self.tracker.learn(&plan.noticed, now);
        plan
    }

    /// Writes in any order. In a storm some writes are lost, and the operator may crash between two.
    fn apply(&mut self, mut changes: Vec<Change>, listed: &Cloud) {
        self.rng.shuffle(&mut changes);
        let crashes = self.strikes_once_in(10);
        if crashes {
            changes.truncate(self.rng.usize(..=changes.len()));
        }
        for change in changes {
            if !self.strikes_once_in(10) {
                self.write(&change, listed);
                self.check();
            }
        }
        if crashes {
            self.note("the operator restarts".into());
            self.tracker = Tracker::default();
            self.tracker.take_over(&self.cluster, self.now());
        }
    }

    fn write(&mut self, change: &Change, listed: &Cloud) {
        self.note(change.to_string());
        match change {
            Change::Assign {
                interface,
                ips,
                reassign,
            } => {
                // A refused request ends up being sent address by address.
                for ip in ips {
                    self.assign(interface, *ip, *reassign, listed);
                }
            }
            Change::Unassign { interface, ips } => self.unassign(interface, ips),
            Change::Reserve { .. } | Change::Unreserve { .. } => {
                self.aws.change_reservations(change)
            }
            _ => {
                let now = self.wall_clock();
                assume_in_cluster(change, &mut self.cluster, now);
                self.openshift.notice(&self.cluster);
            }
        }
    }

    fn assign(&mut self, interface: &InterfaceId, ip: Ip, reassign: bool, listed: &Cloud) {
        assert_eq!(self.mode, Mode::Sdn, "only OpenShift may assign");
        assert!(
            self.cluster.records.contains_key(&ip),
            "{ip} is assigned before it is recorded"
        );
        let answer = if !reassign && self.strikes_once_in(8) {
            self.aws.assign_late(interface, ip, self.rng.u8(1..30));
            Answer::Unknown
        } else {
            let answer = self.aws.assign(interface, ip, reassign);
            self.perhaps_lost(answer)
        };
        self.note(format!("{ip}: {answer:?}"));
        let load = listed.interfaces[interface].load();
        self.tracker
            .assigned(interface, &[ip], answer, load, self.now());
    }

    fn unassign(&mut self, interface: &InterfaceId, ips: &[Ip]) {
        assert_eq!(self.mode, Mode::Sdn, "only OpenShift may unassign");
        for ip in ips {
            let is_promised = self
                .promised
                .values()
                .any(|promised| promised.contains_key(ip));
            assert!(!is_promised, "{ip} is promised, and unassigned");
            let has_worked = self.cluster.records[ip].spec.ever_worked;
            assert!(
                !has_worked || self.aws.is_reserved(*ip),
                "{ip} is released unreserved"
            );
            self.aws.unassign(interface, *ip);
        }
        let answer = self.perhaps_lost(Answer::Done);
        self.tracker.unassigned(interface, ips, answer, self.now());
    }

    fn perhaps_lost(&mut self, answer: Answer) -> Answer {
        if self.strikes_once_in(8) {
            Answer::Unknown
        } else {
            answer
        }
    }

    /// Ends the storm, adds nodes, and gives the operator all the time that it needs. Returns the last plan.
    fn calm_down(&mut self) -> Plan {
        self.is_stormy = false;
        for subnet in [0, 1].repeat(3) {
            self.add_node(subnet);
        }
        for _ in 0..80 {
            self.step();
        }
        // An address may be stranded on an instance whose Node is gone, for as long as that lives.
        for instance in self.aws.listing(0).instances.keys() {
            if !self.cluster.nodes.contains_key(instance) {
                self.aws.terminate(instance);
            }
        }
        // What is left waits for timers of minutes.
        for _ in 0..80 {
            self.second += 9;
            self.step();
        }
        self.step()
    }

    fn add_node(&mut self, subnet: usize) {
        if let Some(name) = self.aws.launch(subnet, &mut self.rng) {
            openshift::join(self.mode, &mut self.cluster, &name);
        }
    }

    fn live(&self, namespace: &str) -> Vec<Ip> {
        if let Some(net_namespace) = self.cluster.net_namespaces.get(namespace) {
            return net_namespace.ips.clone();
        }
        let egress_ip = self.cluster.own_egress_ip(namespace);
        egress_ip
            .map(|object| object.ips.clone())
            .unwrap_or_default()
    }

    fn note(&mut self, line: String) {
        self.log.push(format!("{:4} {line}", self.second));
    }
}

/// `MODEL_SEEDS=a..b` runs other histories.
fn seeds() -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("MODEL_SEEDS") else {
        return 0..SEEDS;
    };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn survives_any_history(mode: Mode) {
    let mut working = 0;
    for seed in seeds() {
        let mut model = Model::new(mode, seed);
        for _ in 0..STEPS {
            model.step();
        }
        let last_plan = model.calm_down();
        working += model.check_settled(&last_plan);
    }
    assert!(
        working >= seeds().count(),
        "a planner that does nothing would pass"
    );
}

#[test]
fn addresses_survive_any_history_where_we_assign() {
    survives_any_history(Mode::Sdn);
}

#[test]
fn addresses_survive_any_history_where_sdn_assigns() {
    survives_any_history(Mode::SdnCloud);
}

#[test]
fn addresses_survive_any_history_on_ovn() {
    survives_any_history(Mode::Ovn);
}
