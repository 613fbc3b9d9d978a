//! Turns the install's findings and progress into conditions. There is no I/O here.

use operator_kit::finding::{FindingReason, Readiness};
use operator_kit::text::shortened;

use crate::crd::Condition;
use crate::model::observed::Observed;
use crate::plan::progress::{self, State, Wait};
use crate::plan::{Change, Stage};
use crate::reasons::{Finding, Reason};

const MAX_MESSAGE_CHARS: usize = 30_000;
const DEPLOYING: &str = "Deploying";

/// All that the install still waits for.
pub struct Progress {
    pub waits: Vec<Wait>,
    /// There is a line for each wait and for each held change.
    lines: Vec<String>,
}

impl Progress {
    pub fn of(observed: &Observed, changes: &[Change]) -> Self {
        let waits = progress::waits(observed);
        let mut lines: Vec<_> = waits.iter().map(Wait::to_string).collect();
        for change in changes.iter().filter(|change| change.stage == Stage::Held) {
            lines.push(format!(
                "{} waits until nsx-ncp-bootstrap has rolled out",
                change.id
            ));
        }
        Self { waits, lines }
    }

    pub fn is_finished(&self) -> bool {
        self.lines.is_empty()
    }

    fn message(&self) -> String {
        self.lines.join("\n")
    }
}

pub struct Health<'a> {
    /// The findings, the most pressing first.
    pub findings: &'a [Finding],
    pub progress: &'a Progress,
    /// Whether an earlier pass set `Available`. Once it is true, it stays so.
    pub was_available: bool,
    pub is_openshift: bool,
}

impl Health<'_> {
    /// Returns the reason under which the metrics count the install as not ready.
    pub fn not_ready(&self) -> Option<&'static str> {
        if let Some(blocker) = self.blockers().next() {
            return Some(blocker.reason.name());
        }
        // A healthy rollout over many nodes takes hours, which is no cause for an alert.
        let waits = &self.progress.waits;
        let is_rolling = waits
            .iter()
            .any(|wait| matches!(wait.state, State::Rolling(_)));
        (!waits.is_empty() && !is_rolling).then_some(DEPLOYING)
    }

    /// Returns the conditions that OpenShift expects of an operator.
    pub fn operator_conditions(&self) -> Vec<Condition> {
        let mut conditions = vec![self.degraded(), self.progressing(), self.available()];
        if self.is_openshift {
            conditions.push(condition("Upgradeable", true, "", ""));
        }
        conditions
    }

    /// Returns those conditions, and the ones that kstatus reads.
    pub fn install_conditions(&self) -> Vec<Condition> {
        let mut conditions = self.operator_conditions();
        if let Some(blocker) = self.blockers().next() {
            let reason = blocker.reason.name();
            let state = match blocker.reason.readiness() {
                Readiness::Stalled => "Stalled",
                Readiness::Reconciling | Readiness::Ready => "Reconciling",
            };
            conditions.push(condition("Ready", false, reason, &lines(self.blockers())));
            conditions.push(condition(state, true, reason, ""));
        } else if self.progress.is_finished() {
            // Without a blocker, all findings are warnings.
            conditions.push(condition(
                "Ready",
                true,
                "Converged",
                &lines(self.findings.iter()),
            ));
        } else {
            conditions.push(condition(
                "Ready",
                false,
                DEPLOYING,
                &self.progress.message(),
            ));
            conditions.push(condition("Reconciling", true, DEPLOYING, ""));
        }
        conditions
    }

    fn blockers(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.blocks())
    }

    /// `Degraded` keeps the predecessor's one reason for ports, and a pause is no fault.
    fn degraded(&self) -> Condition {
        let fault = self
            .blockers()
            .find(|finding| finding.reason != Reason::Paused);
        let reason = match fault {
            Some(fault) if fault.reason.is_about_ports() => Reason::ProcessClusterNodeError.name(),
            Some(fault) => fault.reason.name(),
            None => "",
        };
        condition("Degraded", fault.is_some(), reason, &lines(self.blockers()))
    }

    fn progressing(&self) -> Condition {
        if self.progress.is_finished() {
            condition("Progressing", false, "", "")
        } else {
            condition("Progressing", true, DEPLOYING, &self.progress.message())
        }
    }

    fn available(&self) -> Condition {
        if self.was_available || self.progress.is_finished() {
            condition("Available", true, "", "")
        } else {
            condition("Available", false, "Startup", "the network is starting up")
        }
    }
}

fn lines<'f>(findings: impl Iterator<Item = &'f Finding>) -> String {
    findings
        .map(Finding::to_string)
        .collect::<Vec<_>>()
        .join("\n")
}

fn condition(type_: &str, is_true: bool, reason: &str, message: &str) -> Condition {
    Condition {
        type_: type_.into(),
        status: if is_true { "True" } else { "False" }.into(),
        reason: reason.into(),
        message: shortened(message, MAX_MESSAGE_CHARS),
        ..Condition::default()
    }
}
