//! Predicts how a stopped x86-64 thread continues, to show that it cannot finish within its CPU limit.
//!
//! An emulator executes the thread's machine code on a private view of its memory. Where the instruction trace is
//! periodic, `loops` proves by induction for how many iterations it stays so, and skips them. Whatever the emulator
//! does not model yields an unknown value. A system call, or a branch on an unknown value, ends the prediction with
//! no result.

mod flags;
mod imports;
mod instructions;
mod loops;
mod machine;
mod memory;
#[cfg(test)]
mod tests;
mod value;
mod vectors;

pub use loops::predict_overrun;
pub use machine::Machine;
pub use value::Obstacle;
