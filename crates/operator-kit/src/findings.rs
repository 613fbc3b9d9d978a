//! Why an object is not as asked, or is worth a second look.

/// Defines an operator's `Reason`s, each as `Name: Standing, Severity;` and the most pressing
/// first, with the `Finding` that carries one.
///
/// It is a macro so that the types are the operator's own, and it can convert its errors to them.
#[macro_export]
macro_rules! findings {
    ($($name:ident: $standing:ident, $severity:ident;)*) => {
        /// The stable word in conditions, Events, metrics and plans. The most pressing comes first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reason { $($name,)* }

        impl Reason {
            /// Those that a manual's tables do not explain.
            #[cfg(test)]
            fn missing_from(manual: &str) -> Vec<Self> {
                [$(Self::$name,)*].into_iter().filter(|it| !manual.contains(&format!("| `{}` |", it.name()))).collect()
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            /// The reason that a stored condition names.
            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$name,)*].into_iter().find(|it| it.name() == name)
            }

            pub fn standing(self) -> $crate::conditions::Standing {
                match self { $(Self::$name => $crate::conditions::Standing::$standing,)* }
            }

            pub fn severity(self) -> $crate::events::Severity {
                match self { $(Self::$name => $crate::events::Severity::$severity,)* }
            }
        }

        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct Finding {
            pub reason: Reason,
            /// Names the setting, the value and the remedy. The same cause always reads the same.
            pub message: String,
            pub request_id: Option<String>,
        }

        impl Finding {
            pub fn new(reason: Reason, message: impl Into<String>) -> Self {
                Self { reason, message: message.into(), request_id: None }
            }

            /// Says what the failed call was about.
            pub fn about(mut self, subject: impl std::fmt::Display) -> Self {
                self.message = format!("{subject}: {}", self.message);
                self
            }

            pub fn blocks(&self) -> bool {
                self.reason.standing() != $crate::conditions::Standing::Ready
            }
        }

        impl std::fmt::Display for Finding {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.message)?;
                self.request_id.iter().try_for_each(|id| write!(f, " (request {id})"))
            }
        }

        impl std::error::Error for Finding {}

        impl From<Finding> for $crate::care::Problem {
            fn from(finding: Finding) -> Self {
                let (reason, blocks) = (finding.reason.name().to_owned(), finding.blocks());
                Self { reason, message: finding.message, request_id: finding.request_id, blocks }
            }
        }

        /// Most pressing first, each once.
        pub fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
            findings.sort();
            findings.dedup_by(|a, b| a.reason == b.reason && a.message == b.message);
            findings
        }
    };
}
