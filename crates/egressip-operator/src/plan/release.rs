//! The last steps of an address that was given up.
//!
//! ```text
//! reserved -> off the network -> out of EC2 -> held -> forgotten
//!                                     ^          |
//!                                     +----------+  a write of ours lands late
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::State;
use super::draft::Draft;
use super::hold::{self, Protection};
use super::hosting::{RESTART_CLOUD_CONTROLLER, has_given_up, how_to_unassign};
use super::survey::{Holder, Survey};
use crate::crd::Spec;
use crate::model::address_list::Ip;
use crate::model::cloud::{InterfaceId, Subnet};
use crate::model::mode::Mode;
use crate::plan::change::Change;
use crate::plan::learned::Doubt;
use crate::plan::tracker::LANDS_WITHIN;
use crate::reasons::{CHECK_OPENSHIFT, Finding, Reason};

/// One plan makes this many reservations in a subnet. If EC2 refuses them, it is not asked for a thousand more.
const RESERVATIONS_AT_ONCE: usize = 8;

/// An address that is found on a node only this long after its release may be another program's.
const SURELY_OURS_FOR: SignedDuration = SignedDuration::from_hours(1);

enum Step<'a> {
    Wait(State),
    Reserve(&'a Subnet),
    /// Unassign it from the interface on which a listing shows it.
    Unassign(InterfaceId),
    /// Unassign it from where we once asked for it. A listing may lag, and only EC2's answer is proof.
    MakeSure(InterfaceId),
    /// OpenShift is done with it, and the listing still has it on this interface.
    Doubt(InterfaceId),
    Hold,
    /// A write has landed after all.
    Reopen,
    /// No Assign can land any more.
    StopLooking,
    Forget,
}

fn blocked<'a>(reason: Reason, cause: String, fix: &str) -> Step<'a> {
    Step::Wait(State::Blocked(Finding::new(reason, cause, fix)))
}

/// The calls to EC2 that are gathered before they become changes.
#[derive(Default)]
struct Batches<'a> {
    unassigns: BTreeMap<InterfaceId, Vec<Ip>>,
    /// The addresses to reserve, by subnet id.
    reserves: BTreeMap<&'a String, Vec<Ip>>,
}

/// Takes each released address one step further.
pub(super) fn advance(draft: &mut Draft<'_>) {
    let mut steps = Vec::new();
    for (&ip, spec) in &draft.records {
        if !spec.is_claimed() && draft.is_stored(ip) && !draft.survey.is_left_alone(&spec.namespace)
        {
            steps.push((ip, next_step(&draft.survey, ip, spec)));
        }
    }
    let mut batches = Batches::default();
    for (ip, step) in steps {
        let state = take_step(draft, &mut batches, ip, step);
        draft.plan.addresses.insert(ip, state);
    }
    for (interface, ips) in batches.unassigns {
        draft.plan.changes.push(Change::Unassign { interface, ips });
    }
    for (subnet, ips) in batches.reserves {
        let specs = ips.iter().filter_map(|ip| draft.records.get_key_value(ip));
        for (ip, spec) in specs.take(RESERVATIONS_AT_ONCE) {
            draft.plan.changes.push(Change::Reserve {
                subnet: subnet.clone(),
                ip: *ip,
                until: hold::held_until(&draft.survey, spec),
            });
        }
    }
}

fn take_step<'a>(
    draft: &mut Draft<'a>,
    batches: &mut Batches<'a>,
    ip: Ip,
    step: Step<'a>,
) -> State {
    match step {
        Step::Wait(state) => return state,
        Step::Reserve(subnet) => batches.reserves.entry(&subnet.id).or_default().push(ip),
        Step::Unassign(interface) => batches.unassigns.entry(interface).or_default().push(ip),
        // It gets a request of its own, since one absent address fails a whole request.
        Step::MakeSure(interface) => draft.plan.changes.push(Change::Unassign {
            interface,
            ips: vec![ip],
        }),
        Step::Doubt(interface) => {
            if draft.doubt(ip, Doubt::StillInEc2) {
                let cause = format!("OpenShift has let go of {ip}, but it is still on {interface}");
                let fix = how_to_unassign(ip, &interface);
                return State::Blocked(Finding::new(Reason::Stranded, cause, fix));
            }
        }
        Step::Hold => begin_hold(draft, ip),
        Step::Reopen => draft.edit(ip, |spec| {
            spec.release.get_or_insert_default().finished_at = None
        }),
        Step::StopLooking => draft.edit(ip, |spec| spec.interfaces.clear()),
        Step::Forget => {
            draft.records.remove(&ip);
        }
    }
    State::Changing
}

fn begin_hold(draft: &mut Draft<'_>, ip: Ip) {
    let Some(spec) = draft.records.get_mut(&ip).map(Arc::make_mut) else {
        return;
    };
    if !may_be_assigned_late(&draft.survey, ip, spec) {
        spec.interfaces.clear();
    }
    spec.release.get_or_insert_default().finished_at = Some(Time(draft.survey.now));
    spec.adopted_despite = None;
    spec.replaces = None;
    spec.unassign_from = None;
}

/// Whether an Assign of ours got no answer, or a move was never seen to end.
fn may_be_assigned_late(survey: &Survey<'_>, ip: Ip, spec: &Spec) -> bool {
    let is_unanswered = survey.learned.unanswered.contains(&ip);
    survey.mode == Mode::Sdn && (is_unanswered || spec.interfaces.len() > 1)
}

fn next_step<'a>(survey: &Survey<'a>, ip: Ip, spec: &Spec) -> Step<'a> {
    if let Some(since) = spec.held_since() {
        return while_held(survey, ip, spec, since);
    }
    let subnet = survey.cloud.subnet_of(ip);
    if let Some(failure) = why_unknown(survey, ip).or(survey.why_node_undecodable(ip)) {
        return Step::Wait(State::Blocked(failure.clone()));
    }
    if let Protection::Due(subnet) = hold::protection(survey, ip, spec) {
        return Step::Reserve(subnet);
    }
    if is_on_the_network(survey, ip, spec) || survey.learned.in_flight.contains_key(&ip) {
        return Step::Wait(State::Changing);
    }
    if subnet.is_none() {
        let cause =
            format!("{ip} cannot be released, since no subnet with the cluster's tag contains it");
        let fix = format!("restore the tag, or delete EgressAddress {ip}");
        return blocked(Reason::OutsideSubnets, cause, &fix);
    }
    let holder = survey.holder_of_record(ip, spec);
    let leaving_ec2 = match survey.mode {
        Mode::Sdn => unassign(survey, ip, spec, holder),
        Mode::SdnCloud | Mode::Ovn => await_openshift(survey, ip, spec, holder),
    };
    let may_land_late =
        survey.learned.unanswered.contains(&ip) || may_be_assigned_late(survey, ip, spec);
    let is_strangers = matches!(holder, Holder::Stranger(_));
    match leaving_ec2 {
        Some(step) => step,
        None if spec.ever_worked => Step::Hold,
        None if may_land_late && !is_strangers => Step::Hold,
        None => Step::Forget,
    }
}

fn why_unknown<'a>(survey: &Survey<'a>, ip: Ip) -> Option<&'a Finding> {
    let subnet = survey.cloud.subnet_of(ip)?;
    subnet.why_unknown().or(survey.why_holder_unknown(ip))
}

fn is_on_the_network(survey: &Survey<'_>, ip: Ip, spec: &Spec) -> bool {
    let is_ours_to_edit = |node: &&String| {
        let host_subnet = survey.cluster.host_subnets.get(*node);
        host_subnet.is_some_and(|host_subnet| !host_subnet.is_automatic)
    };
    let is_on_a_host_subnet =
        survey.mode != Mode::Ovn && survey.host_subnets_with(ip).iter().any(is_ours_to_edit);
    is_on_a_host_subnet || survey.live(&spec.namespace).contains(&ip)
}

/// The next step where we unassign. There is none once EC2 has let the address go.
fn unassign<'a>(survey: &Survey<'_>, ip: Ip, spec: &Spec, holder: Holder<'_>) -> Option<Step<'a>> {
    match holder {
        Holder::Host(_, interface) => Some(Step::Unassign(interface.clone())),
        Holder::Stranger(_) => None,
        Holder::Nobody => {
            let mut asked_for = spec.interfaces.iter().cloned();
            let unproven = asked_for
                .find(|interface| !survey.learned.unassigned.contains(&(ip, interface.clone())));
            unproven.map(Step::MakeSure)
        }
    }
}

/// The next step where OpenShift unassigns. There is none once EC2 has let the address go.
fn await_openshift<'a>(
    survey: &Survey<'_>,
    ip: Ip,
    spec: &Spec,
    holder: Holder<'_>,
) -> Option<Step<'a>> {
    // If someone else lists it too, it stays for them.
    if survey.rival(ip, &spec.namespace).is_some() {
        return None;
    }
    if let Some(config) = survey.cluster.cloud_ips.get(&ip) {
        if let Some(failure) = &config.failure
            && has_given_up(survey, failure)
        {
            let cause = format!(
                "OpenShift has given up on releasing {ip}: {}",
                failure.message
            );
            let fix = format!("mend that, then: {RESTART_CLOUD_CONTROLLER}");
            return Some(blocked(Reason::CloudAssignmentFailed, cause, &fix));
        }
        let cause =
            format!("waiting for OpenShift to release {ip} and delete its CloudPrivateIPConfig");
        return Some(blocked(Reason::WaitingForOpenShift, cause, CHECK_OPENSHIFT));
    }
    let Holder::Host(host, interface) = holder else {
        return None;
    };
    // OpenShift skips the release if the Node is gone. On any other node, an address that has
    // never worked is another program's.
    let has_node = survey.cluster.has_node(host.name());
    if spec.unassign_from.as_ref() == Some(interface) {
        Some(Step::Unassign(interface.clone()))
    } else {
        (spec.ever_worked || !has_node).then(|| Step::Doubt(interface.clone()))
    }
}

fn while_held<'a>(survey: &Survey<'a>, ip: Ip, spec: &Spec, since: Timestamp) -> Step<'a> {
    let held_for = survey.now.duration_since(since);
    let is_past_landing = held_for.is_positive() && held_for.unsigned_abs() >= LANDS_WITHIN;
    let is_visible = why_unknown(survey, ip).is_none();
    if is_visible
        && survey.has_landed_late(ip, spec)
        && let Holder::Host(_, interface) = survey.holder(ip, None)
    {
        if held_for < SURELY_OURS_FOR || spec.unassign_from.as_ref() == Some(interface) {
            return Step::Reopen;
        }
        let cause = format!("{ip} is back on {interface}");
        let fix = format!(
            "if another program put it there, delete EgressAddress {ip}, or else, {}",
            how_to_unassign(ip, interface)
        );
        return blocked(Reason::Stranded, cause, &fix);
    }
    // Later on, whoever lists an address that has worked may mean to have it back.
    let is_listed_by_us = !is_past_landing || !spec.ever_worked;
    let has_rival = survey.rival(ip, &spec.namespace).is_some();
    if is_listed_by_us && !has_rival && is_on_the_network(survey, ip, spec) {
        return Step::Reopen;
    }

    let awaits_assign = !spec.interfaces.is_empty();
    if awaits_assign && is_visible && is_past_landing {
        return Step::StopLooking;
    }
    let awaits_any_write = !spec.ever_worked || survey.learned.unanswered.contains(&ip);
    let is_watched = awaits_assign || (awaits_any_write && !is_past_landing);
    if !is_watched && !hold::is_due(survey, spec) {
        return Step::Forget;
    }
    let weakness = match hold::protection(survey, ip, spec) {
        Protection::Enough => None,
        Protection::Weak(finding) => Some(finding),
        Protection::Due(subnet) => match subnet.why_unknown() {
            Some(failure) => return Step::Wait(State::Blocked(failure.clone())),
            None => return Step::Reserve(subnet),
        },
    };
    Step::Wait(State::Held { weakness })
}
