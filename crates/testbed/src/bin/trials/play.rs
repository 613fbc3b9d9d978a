//! Plays one seed's story against two replicas while its fault strikes, and judges the journals.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use k8s_openapi::jiff::Timestamp;
use testbed::link::{HeldWrite, Link, Mishap, Nature, Passage, STALE_FOR};
use testbed::{Relay, RunningOperator, eventually};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use crate::faults::Fault;
use crate::journals;
use crate::replicas::Replicas;
use crate::rig::{Rig, patiently};
use crate::subjects::{Act, OddStep, Subject};

/// How long a mishap lasts in each act, unless the operator gets through it sooner.
const MISHAP_DURATION: Duration = Duration::from_secs(4);
const LONG_OUTAGE: Duration = Duration::from_secs(120);
/// The checkers of all lanes share one thread, and each check costs the API server too.
const CHECK_PAUSE: Duration = Duration::from_millis(150);
const UNDECODABLE: &str = "Undecodable";

/// Returns how often the fault struck.
pub async fn play(rig: &Rig, subject: &mut impl Subject, seed: u64, fault: Fault) -> Result<usize> {
    let mut rng = Rng::with_seed(seed);
    let link = subject.link().clone();
    let began = Timestamp::now();
    let relay = if fault == Fault::ExpiredWatches {
        Some(Relay::start(&rig.cluster).await?)
    } else {
        None
    };
    let replicas = Replicas::start(rig, link.clone(), relay.as_ref()).await?;
    let mut play = Play {
        rig,
        replicas,
        link,
        relay: relay.as_ref(),
        fault,
        frozen: None,
        must_strike: false,
        strikes: 0,
    };
    // Some faults strike in only one act, which must have a write to strike at.
    let candidates = subject.acts_that_write();
    let main_act = candidates[rng.usize(..candidates.len())];
    for act in Act::ALL {
        let result = play.act(subject, act, act == main_act, &mut rng).await;
        result.with_context(|| {
            let log = play.replicas.leaders_log();
            format!("in the act {act:?}; the leader's log ends:\n{log}")
        })?;
    }
    let journal = play.link.take_journal();
    play.thaw_old_leader().await?;
    let credentials = std::mem::take(&mut play.replicas.credentials);
    drop(play.replicas);
    check_backend_writes(subject, &journal)?;
    let mut audit = rig.take_requests()?;
    // A request that the last seed's end cut off is logged late.
    audit.retain(|request| request.at >= began);
    journals::check_leaders(&journal, &audit, &credentials)?;
    if fault == Fault::FrozenLeader {
        journals::check_patience(&audit)?;
    }
    let expired_watches = play.relay.map_or(0, Relay::expired_watches);
    let strikes = play.strikes + journals::mishaps(&journal) + expired_watches;
    ensure!(strikes > 0, "the fault never struck");
    Ok(strikes)
}

fn check_backend_writes(subject: &impl Subject, journal: &[Passage]) -> Result<()> {
    journals::check_ownership(journal, |write| subject.is_foreign(write))?;
    let mut accepted: Vec<_> = journal
        .iter()
        .filter(|passage| passage.nature == Nature::Write && passage.accepted_at.is_some())
        .collect();
    accepted.sort_by_key(|passage| passage.accepted_at);
    subject.check_history(&accepted)
}

/// The writes whose replies the link holds back during one act.
struct HeldWrites {
    /// `None` while the link holds nothing back.
    receiver: Option<UnboundedReceiver<HeldWrite>>,
    /// The writes that were interrupted once. They get through the second time.
    interrupted: BTreeSet<String>,
}

impl HeldWrites {
    async fn next(&mut self) -> Option<HeldWrite> {
        let receiver = self.receiver.as_mut()?;
        timeout(Duration::from_millis(100), receiver.recv())
            .await
            .ok()?
    }
}

/// The state of one seed's story.
struct Play<'r> {
    rig: &'r Rig,
    replicas: Replicas<'r>,
    link: Link,
    relay: Option<&'r Relay>,
    fault: Fault,
    frozen: Option<RunningOperator>,
    /// The mishap outlasts [`MISHAP_DURATION`] until it has struck.
    must_strike: bool,
    strikes: usize,
}

impl Play<'_> {
    async fn act(
        &mut self,
        subject: &mut impl Subject,
        act: Act,
        is_main_act: bool,
        rng: &mut Rng,
    ) -> Result<()> {
        let holds_writes = match self.fault {
            Fault::Crashes => true,
            Fault::FrozenLeader | Fault::ApiServerRestart => is_main_act,
            _ => false,
        };
        let held_writes = holds_writes.then(|| self.link.hold_writes());
        if let Some((mishap, share)) = self.fault.mishap() {
            self.link.strike(mishap, share, rng.u64(..));
        }
        self.must_strike = self.fault == Fault::LateWrites && is_main_act;
        if self.must_strike {
            // A repetition that gets through may make the backend refuse the late write.
            self.link.strike(Mishap::LateWrite, 1.0, 0);
        }
        if self.fault == Fault::StaleReads {
            // The link must first see some replies that it can repeat.
            sleep(STALE_FOR / 2).await;
        }
        if let Some(relay) = self.relay {
            self.replicas.until_leader_watches().await?;
            relay.silence_watches();
        }
        if self.fault == Fault::DeletedSecret && act != Act::Create {
            self.act_without_secret(subject, act, rng).await?;
        } else {
            subject.act(act, rng).await?;
        }
        if let Some(relay) = self.relay {
            sleep(MISHAP_DURATION / 4).await;
            relay.expire_watches();
        }
        if self.fault == Fault::LongOutage && is_main_act {
            sleep(LONG_OUTAGE).await;
        }
        let result = self.settle(subject, held_writes).await;
        self.link.heal();
        result?;
        self.after_act(subject, act, rng).await
    }

    /// What a fault does once the backend matches.
    async fn after_act(
        &mut self,
        subject: &mut impl Subject,
        act: Act,
        rng: &mut Rng,
    ) -> Result<()> {
        match (self.fault, act) {
            (Fault::EmptyListings, Act::Create | Act::Disturb) => {
                self.empty_listings_at_rest(act == Act::Disturb, rng)
                    .await?;
            }
            // Until then, a late write may well land in the next act.
            (Fault::LateWrites, Act::Remove) => {
                eventually("the late writes to arrive", async || {
                    ensure!(!self.link.has_late_writes(), "some are under way");
                    Ok(())
                })
                .await?;
            }
            (Fault::UndecodableObject, Act::Create) => {
                self.add_undecodable_object(subject, rng).await?;
            }
            (Fault::UndecodableObject, Act::Remove) => {
                self.replicas.until_leader_reports(UNDECODABLE).await?;
                subject.odd_object(OddStep::Mend, rng).await?;
            }
            _ => return Ok(()),
        }
        self.settle(subject, None).await
    }

    /// With nothing left to do, any write is the result of an empty listing. A new leader has no
    /// earlier listing to compare with.
    async fn empty_listings_at_rest(&mut self, restarts: bool, rng: &mut Rng) -> Result<()> {
        let began = Timestamp::now();
        self.link.strike(Mishap::EmptyListing, 0.7, rng.u64(..));
        if restarts {
            self.replicas.kill_leader().await?;
            self.replicas.until_leader_watches().await?;
        }
        sleep(MISHAP_DURATION).await;
        self.link.heal();
        let mut journal = self.link.journal().into_iter();
        let write = journal.find(|it| it.at > began && it.nature == Nature::Write);
        ensure!(write.is_none(), "an empty listing has led to {write:?}");
        Ok(())
    }

    /// Each of two leaders must report the object, which is what counts as a strike.
    async fn add_undecodable_object(
        &mut self,
        subject: &mut impl Subject,
        rng: &mut Rng,
    ) -> Result<()> {
        subject.odd_object(OddStep::Create, rng).await?;
        self.settle(subject, None).await?;
        subject.odd_object(OddStep::Spoil, rng).await?;
        self.replicas.until_leader_reports(UNDECODABLE).await?;
        self.strikes += 1;
        subject.odd_object(OddStep::Abandon, rng).await?;
        // The first leader still knows what the object was, and needs time to act on that.
        sleep(MISHAP_DURATION / 4).await;
        self.replicas.kill_leader().await?;
        self.replicas.until_leader_reports(UNDECODABLE).await?;
        self.strikes += 1;
        Ok(())
    }

    async fn act_without_secret(
        &mut self,
        subject: &mut impl Subject,
        act: Act,
        rng: &mut Rng,
    ) -> Result<()> {
        let cluster = &self.rig.cluster;
        let backup = subject.secret().delete(cluster, &self.replicas).await?;
        self.strikes += 1;
        subject.act(act, rng).await?;
        if act == Act::Disturb {
            self.replicas.kill_leader().await?;
        }
        sleep(MISHAP_DURATION).await;
        subject.secret().restore(cluster, backup).await
    }

    /// Keeps the replicas going until the backend matches what the act has asked for.
    async fn settle(
        &mut self,
        subject: &mut impl Subject,
        receiver: Option<UnboundedReceiver<HeldWrite>>,
    ) -> Result<()> {
        let began = Instant::now();
        let mut held = HeldWrites {
            receiver,
            interrupted: BTreeSet::new(),
        };
        // An `Err` is tried again. An `Ok(Err(_))` ends the wait as a failure.
        let attempt = async || {
            if self.is_mishap_over(began) {
                self.link.heal();
            }
            if let Err(error) = self.interrupt_writes(&mut held).await {
                return Ok(Err(error));
            }
            if let Err(error) = self.replicas.replace_exited().await {
                return Ok(Err(error));
            }
            let unlisted = self.relay.map(Relay::unlisted).unwrap_or_default();
            ensure!(
                unlisted.is_empty(),
                "not listed again after their watch expired: {unlisted:?}"
            );
            if held.receiver.is_none() {
                sleep(CHECK_PAUSE).await;
            }
            subject.verify().await.map(Ok)
        };
        patiently("the backend to match what was asked", attempt).await?
    }

    fn is_mishap_over(&self, began: Instant) -> bool {
        let is_time_up = began.elapsed() > MISHAP_DURATION;
        match self.fault {
            Fault::LateWrites if self.must_strike => {
                is_time_up && journals::mishaps(&self.link.journal()) > 0
            }
            // They do not stop the operator, and vpc-planner sends most of its writes later.
            Fault::LateWrites | Fault::StaleReads => false,
            _ => is_time_up,
        }
    }

    /// Strikes while the leader waits for the reply to a write. Only `Crashes` strikes more than
    /// once.
    async fn interrupt_writes(&mut self, held: &mut HeldWrites) -> Result<()> {
        while let Some(write) = held.next().await {
            if held.interrupted.insert(write.text.clone()) {
                self.interrupt().await?;
            }
            if self.fault != Fault::Crashes {
                held.receiver = None;
            }
        }
        Ok(())
    }

    /// A leader that was frozen must exit without another write once it runs again.
    async fn thaw_old_leader(&mut self) -> Result<()> {
        let Some(mut frozen) = self.frozen.take() else {
            return Ok(());
        };
        // The story may have ended without a new leader, so wait for one.
        let _successor = self.replicas.take_leader().await?;
        frozen.signal("CONT")?;
        frozen.exit().await?;
        let log = frozen.log_tail();
        ensure!(
            log.contains("lost the Lease"),
            "the old leader has ended with:\n{log}"
        );
        let journal = self.link.take_journal();
        let late = journal
            .iter()
            .find(|passage| passage.nature == Nature::Write);
        ensure!(late.is_none(), "after it thawed: {late:?}");
        Ok(())
    }

    async fn interrupt(&mut self) -> Result<()> {
        self.strikes += 1;
        ensure!(
            self.strikes < 500,
            "every new leader writes, and none gets anywhere"
        );
        match self.fault {
            Fault::ApiServerRestart => self.rig.cluster.restart_api_server().await,
            Fault::FrozenLeader => {
                let leader = self.replicas.take_leader().await?;
                self.frozen.insert(leader).signal("STOP")
            }
            _ => self.replicas.kill_leader().await,
        }
    }
}
