//! `--in-diff` and `--since`: what a change does to the code and to its tests.
//!
//! Either flag yields each changed file's content on the base. The rest compares that with the file as it is.

mod changed_lines;
mod changes;
mod counterparts;
mod edits;
mod exemptions;
mod files;
mod layout;
mod repair;
mod since;
mod spelling;
mod subexpressions;
mod test_changes;
mod test_items;
mod unified;

pub use self::changed_lines::{ChangedLine, list_changed_lines};
pub use self::changes::Changes;
pub use self::counterparts::find_counterparts;
pub use self::exemptions::find_added_exemptions;
pub use self::repair::BaseRepair;
pub use self::test_changes::find_test_changes;
