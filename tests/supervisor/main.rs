//! Runs small programs directly under the supervisor process.

#![cfg(target_os = "linux")]

mod channel;
mod loops;
mod stalls;
mod support;
mod write_protection;
