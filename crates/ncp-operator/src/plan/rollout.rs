//! Plans the changes to one workload, and decides whether its pods restart.
//!
//! Pods restart when the digest of their settings differs from the workload's record, or when the pod template
//! differs in meaning from the one that it should be.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::change::{Action, Change, Stage};
use super::objects::Blueprint;
use super::record::{self, Adopted, Placement, Record, STAMP, is_earlier, stamp_of};
use super::repair::repair;
use super::{Options, adopted, applied, copies, restart_reasons, template};
use crate::model::config::Config;
use crate::model::id::Objects;
use crate::model::json::{is_updated_on_delete, items, pod_spec};
use crate::model::workload::Workload;
use crate::reasons::{Finding, Reason};

/// All that decides one workload's changes.
pub struct Rollout<'a> {
    pub workload: Workload,
    /// The workload as it would be created.
    pub wanted: Value,
    pub blueprint: &'a Blueprint<'a>,
    pub placement: Placement,
    pub follows_proxy: Option<bool>,
    pub objects: &'a Objects,
    pub options: Options,
}

/// A workload with all the edits that it needs.
struct Revision {
    object: Value,
    /// The edited fields that restart nothing.
    updates: Vec<String>,
    /// The reasons for which its pods restart.
    restarts: Vec<String>,
}

pub(super) fn is_ncp_serving(objects: &Objects) -> bool {
    let ncp = objects.get(&Workload::Ncp.id());
    let available = ncp.and_then(|ncp| ncp["status"]["availableReplicas"].as_i64());
    available.is_some_and(|replicas| replicas > 0)
}

impl Rollout<'_> {
    pub fn changes(&self, findings: &mut Vec<Finding>) -> Vec<Change> {
        let Some(live) = self.objects.get(&self.workload.id()) else {
            return vec![self.restore().unwrap_or_else(|| self.create())];
        };
        if live["metadata"]["deletionTimestamp"].is_string() {
            return Vec::new();
        }
        let mut live = live.clone();
        let mut changes = Vec::new();
        let running = match applied::record(self.objects, self.workload) {
            Some(record) => record,
            None => {
                let record = self.adoption_record(&live);
                record.store(&mut live);
                let action = Action::Update(live.clone());
                changes.push(Change::new(
                    self.workload.id(),
                    Stage::Takeover,
                    action,
                    "adopt; no pod restarts for that",
                ));
                record
            }
        };

        let revision = self.revise(&live, &running);
        if revision.restarts.is_empty() {
            if is_undone(&live, &running) {
                findings.push(rollout_undone().about(self.workload.id()));
            }
        } else if self.is_copy_up_to_date() {
            // The inputs are as they were when the copy was taken, so someone has edited the workload.
            findings.push(edit_reverted().about(self.workload.id()));
        }
        changes.extend(self.update(revision));
        changes
    }

    fn create(&self) -> Change {
        let mut object = self.wanted.clone();
        self.new_record(self.blueprint.config).store(&mut object);
        Change::new(
            self.workload.id(),
            Stage::Workloads,
            Action::Create(object),
            "create",
        )
    }

    /// Creates a deleted workload again from its copy, if there is one.
    fn restore(&self) -> Option<Change> {
        let copy = copies::find(self.objects, self.workload)?;
        let Revision {
            mut object,
            restarts,
            ..
        } = self.revise(&copy, &Record::of(&copy)?);
        object["metadata"]["uid"] = Value::Null;
        let summary = if restarts.is_empty() {
            "create it again, as it was".to_owned()
        } else {
            format!(
                "create it again, and restart its pods: {}",
                restarts.join("; ")
            )
        };
        Some(self.change(Action::Create(object), summary, restarts))
    }

    fn update(&self, revision: Revision) -> Option<Change> {
        let Revision {
            object,
            updates,
            restarts,
        } = revision;
        if restarts.is_empty() && updates.is_empty() {
            return None;
        }
        let summary = if restarts.is_empty() {
            format!("update {}; no pod restarts", updates.join(", "))
        } else if is_updated_on_delete(&object) {
            format!(
                "restart its pods when you delete them: {}",
                restarts.join("; ")
            )
        } else {
            format!("restart its pods: {}", restarts.join("; "))
        };
        Some(self.change(Action::Update(object), summary, restarts))
    }

    /// Returns the record of pods that start with `config` and our own template.
    fn new_record(&self, config: &Config) -> Record {
        let min_ready_seconds = self.wanted["spec"]["minReadySeconds"].as_i64();
        let mut record = Record {
            settings: record::settings_digest(config, self.workload),
            stamp: String::new(),
            immutable: self.blueprint.config.immutable(),
            placement: self.placement,
            adopted: None,
            min_ready_seconds: min_ready_seconds.filter(|seconds| *seconds > 0),
            exceptions: record::exceptions_in(config, self.workload, self.blueprint.flavour),
            bootstrap: None,
            follows_proxy: None,
            has_login: false,
            pod_networks: BTreeSet::new(),
        };
        match self.workload {
            Workload::Ncp => {
                record.follows_proxy = self.follows_proxy;
                record.has_login = config.has_login();
                record.pod_networks = config.pod_networks();
            }
            Workload::Agent => {
                record.bootstrap = Some(record::settings_digest(config, Workload::Bootstrap))
            }
            Workload::Bootstrap => {}
        }
        record
    }

    /// Returns the record of pods that we have not started.
    ///
    /// They are taken to have read the ConfigMap as it is now. That must be recorded before we overwrite it.
    fn adoption_record(&self, live: &Value) -> Record {
        let found = applied::config(self.objects, self.workload);
        let mut record = self.new_record(found.as_ref().unwrap_or(self.blueprint.config));
        record.stamp = stamp_of(live).to_owned();
        record.min_ready_seconds = None;
        let image = adopted::image(pod_spec(live), self.workload);
        record.adopted = self.as_adopted(&live["spec"]["template"], image);
        record
    }

    /// Returns what to record of a template that suits `image`, unless the template is our own.
    fn as_adopted(&self, template: &Value, image: &str) -> Option<Adopted> {
        if self.is_ours(template) {
            return None;
        }
        Some(Adopted {
            image: image.to_owned(),
            proxy: self.proxy_digest(),
        })
    }

    /// Returns a digest of the proxy variables that this workload should have. Only NCP has any.
    fn proxy_digest(&self) -> String {
        let variables = match self.workload {
            Workload::Ncp => self.blueprint.proxy,
            Workload::Bootstrap | Workload::Agent => &[],
        };
        record::digest_of(&json!(variables))
    }

    /// Whether the live workload has a copy that today's inputs would not restart.
    fn is_copy_up_to_date(&self) -> bool {
        let Some(copy) = copies::find_of_live(self.objects, self.workload) else {
            return false;
        };
        Record::of(&copy).is_some_and(|record| self.revise(&copy, &record).restarts.is_empty())
    }

    /// Edits a workload, whose pods run as `running` says, to what the inputs ask for.
    fn revise(&self, live: &Value, running: &Record) -> Revision {
        let config = self.blueprint.config;
        let mut record = self.new_record(config);
        let mut object = live.clone();
        let mut updates = repair(self.workload.id().kind, &mut object, &self.wanted);
        if set_min_ready_seconds(
            &mut object,
            running.min_ready_seconds,
            record.min_ready_seconds,
        ) {
            updates.push("spec.minReadySeconds".to_owned());
        }

        let mut restarts = Vec::new();
        let is_reconfigured = running.settings != record.settings;
        if is_reconfigured {
            restarts = restart_reasons::changed_settings(
                self.objects,
                self.workload,
                config,
                self.options.shows_secrets,
            );
            record.stamp = self.next_stamp(&running.stamp);
        } else {
            record.stamp = running.stamp.clone();
        }

        let target = self.target_template(live, running, is_reconfigured);
        let template = &mut object["spec"]["template"];
        let differences = template::differences(template, &target);
        if !differences.is_empty() {
            template::overwrite(template, &target);
        }
        restarts.extend(differences);
        if !restarts.is_empty() && !record.stamp.is_empty() {
            template["metadata"]["annotations"][STAMP] = record.stamp.as_str().into();
        }

        // An adopted template that has come to equal ours is ours from here on.
        record.adopted = self.as_adopted(&target, self.blueprint.image);
        if Record::of(live).as_ref() != Some(&record) {
            updates.push("our record".to_owned());
        }
        record.store(&mut object);
        Revision {
            object,
            updates,
            restarts,
        }
    }

    /// Returns the pod template that the workload should have.
    fn target_template(&self, live: &Value, running: &Record, is_reconfigured: bool) -> Value {
        let template = &live["spec"]["template"];
        if let Some(adopted) = &running.adopted
            && !adopted::needs_our_template(&adopted.image, self.blueprint.image)
        {
            // An undo brings back a template that may lack files of the current configuration.
            let may_lack_files = is_reconfigured || is_undone(live, running);
            return self.adopted_template(template, adopted, may_lack_files);
        }
        if !is_reconfigured && self.is_ours(template) {
            return template.clone();
        }
        self.wanted["spec"]["template"].clone()
    }

    /// Returns the current time as a stamp. It is later than `stamp` even within the same second.
    fn next_stamp(&self, stamp: &str) -> String {
        let next = stamp.parse::<i64>().map_or(0, |old| old.saturating_add(1));
        next.max(self.options.now.as_second()).to_string()
    }

    /// Whether the default tolerations are worth a restart of pods that have none.
    fn needs_default_tolerations(&self) -> bool {
        // Every node needs the DaemonSets' pods, but NCP serves a new node from wherever it runs.
        let is_spared = self.workload == Workload::Ncp && is_ncp_serving(self.objects);
        self.options.has_node_kept_out && !is_spared
    }

    /// Whether the pod lacks the default tolerations and does not need them. They alone are worth no restart.
    fn can_do_without_tolerations(&self, pod: &Value) -> bool {
        self.blueprint.stated_tolerations(self.workload).is_none()
            && items(&pod["tolerations"]).is_empty()
            && !self.needs_default_tolerations()
    }

    /// Whether a template is our own, in all that is worth a restart.
    fn is_ours(&self, template: &Value) -> bool {
        let mut ours = self.wanted["spec"]["template"].clone();
        if self.can_do_without_tolerations(&template["spec"]) {
            ours["spec"]["tolerations"] = Value::Null;
        }
        template::differences(template, &ours).is_empty()
    }

    /// Returns an adopted template with the edits that the inputs ask for.
    fn adopted_template(&self, live: &Value, adopted: &Adopted, may_lack_files: bool) -> Value {
        let blueprint = self.blueprint;
        let ours = pod_spec(&self.wanted);
        let mut template = live.clone();
        let pod = &mut template["spec"];
        // The live image differs from the recorded one if someone has edited it.
        for old_image in [adopted::image(&live["spec"], self.workload), &adopted.image] {
            adopted::replace_image(pod, old_image, blueprint.image);
        }
        let is_stated = blueprint.stated_tolerations(self.workload).is_some();
        let needs_defaults =
            items(&pod["tolerations"]).is_empty() && self.needs_default_tolerations();
        if is_stated || needs_defaults {
            pod["tolerations"] = ours["tolerations"].clone();
        }
        if self.workload == Workload::Ncp {
            pod["nodeSelector"] = ours["nodeSelector"].clone();
            if adopted.proxy != self.proxy_digest() {
                adopted::set_proxy(pod, blueprint.proxy);
            }
        }
        if may_lack_files {
            adopted::add_files(pod, self.workload, &blueprint.config_volume(self.workload));
            if self.workload == Workload::Bootstrap && blueprint.config.builds_module() {
                adopted::add_module_mounts(pod, blueprint.flavour);
            }
        }
        template
    }

    fn change(&self, action: Action, summary: String, restarts: Vec<String>) -> Change {
        Change {
            id: self.workload.id(),
            stage: Stage::Workloads,
            action,
            summary,
            restarts,
        }
    }
}

/// Whether `kubectl rollout undo` has brought back a template from before our last restart.
fn is_undone(live: &Value, running: &Record) -> bool {
    is_earlier(stamp_of(live), &running.stamp)
}

fn rollout_undone() -> Finding {
    Finding::new(
        Reason::RolloutUndone,
        "its rollout was undone, but every pod that starts still reads the new configuration",
        "to go back, revert ncp.ini or the Secret",
    )
}

fn edit_reverted() -> Finding {
    Finding::new(
        Reason::EditReverted,
        "an edit or a rollback of its pod template is being reverted",
        "change NCP_IMAGE or the other inputs instead, or pause the install first",
    )
}

/// Raises `minReadySeconds` to `wanted`, or lowers it if it is the value that we set before. Says whether it did.
fn set_min_ready_seconds(
    workload: &mut Value,
    set_before: Option<i64>,
    wanted: Option<i64>,
) -> bool {
    let live = workload["spec"]["minReadySeconds"].as_i64().unwrap_or(0);
    let wanted = wanted.unwrap_or(0);
    let is_ours = set_before == Some(live);
    let must_change = live < wanted || (live > wanted && is_ours);
    if must_change {
        workload["spec"]["minReadySeconds"] = wanted.into();
    }
    must_change
}
