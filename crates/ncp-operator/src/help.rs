//! What each command's `--help` shows.

use operator_kit::cli::CommandHelp;
use operator_kit::cli::ProgramFlags::{ForPlanning, Only};

pub const COMMANDS: &[CommandHelp] = &[
    CommandHelp::new(
        "plan",
        ForPlanning,
        [
            ("See what would change and restart", "plan"),
            (
                "See what an edit would restart, before you apply it",
                "plan -f ncp.ini",
            ),
        ],
    ),
    CommandHelp::new(
        "validate",
        Only(&["flavour", "watch-namespace"]),
        [
            ("Check a file", "validate ncp.ini --flavour ubuntu"),
            (
                "Check a ConfigMap from standard input",
                "validate - --input-format yaml < configmap.yaml",
            ),
        ],
    ),
    CommandHelp::new(
        "render",
        Only(&["flavour", "watch-namespace", "ncp-image", "agent-warm-up"]),
        [
            (
                "Print every object of the install",
                "render ncp.ini --flavour ubuntu",
            ),
            (
                "Print them for another image",
                "render ncp.ini --ncp-image nsx-ncp:4.2.0",
            ),
        ],
    ),
    CommandHelp::new(
        "explain",
        ForPlanning,
        [
            (
                "Find out why the install is not Ready",
                "explain ncp-install",
            ),
            ("Find out why a node has no network", "explain worker-1"),
        ],
    ),
    CommandHelp::new(
        "doctor",
        ForPlanning,
        [
            ("Check with your own credentials", "doctor"),
            (
                "Check the operator's permissions in Kubernetes",
                "doctor --as system:serviceaccount:nsx-system-operator:nsx-ncp-operator",
            ),
        ],
    ),
];
