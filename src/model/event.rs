//! Progress events, from a run to the reporters.

use super::indexes::MutantIndex;
use super::verdict::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    Discover,
    Copy,
    Build,
    Baseline,
    #[strum(serialize = "judge")]
    TestMutants,
    #[strum(serialize = "check-kills")]
    ConfirmKills,
    Rebuild,
    /// All work on the base of a diff.
    Base,
}

#[derive(Debug)]
pub enum Event<'a> {
    /// The previous phase has ended. A phase can recur.
    Phase(Phase),
    /// This many mutants wait for a rebuild, which takes far longer than a switch.
    RebuildsPlanned(usize),
    /// A kill is announced before its confirmation is final. Any verdict can be discarded, so a mutant can recur.
    Tested { mutant: MutantIndex, verdict: &'a Verdict, is_final: bool },
    /// Every final verdict so far, at intervals in a long run, so that a killed process loses little.
    Checkpoint(&'a [Verdict]),
    /// Something that the user should know, such as the name of a flaky test.
    Warning(String),
    /// How the user could make the run faster.
    Tip(String),
}

/// Called from any thread.
pub type Observer<'a> = &'a (dyn Fn(Event<'_>) + Sync);
