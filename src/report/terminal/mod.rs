//! Terminal output. Results go to stdout; progress, warnings and errors go to stderr.

mod json_messages;
mod live;
mod messages;
mod progress;
pub mod streams;
mod summary;

pub use self::live::Live;
pub use self::messages::{format_diff, print_error, print_warning, warn_about_unparsed_files};
pub use self::summary::print_summary;
