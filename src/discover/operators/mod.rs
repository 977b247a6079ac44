//! The mutation operators. Each is one file with a `propose_mutants` function, and one line in [`OPERATORS`].

mod argument;
mod arithmetic;
mod arm;
mod binary;
mod bitwise;
mod body;
mod boundary;
mod chain;
mod comparison;
mod condition;
pub mod context;
mod early_return;
mod error;
mod field;
mod literal;
mod logic;
mod loop_exit;
mod method;
mod operand;
mod statement;
mod unary;
mod variant;

use self::context::{Context, Node, Proposal};
use crate::model::mutant::MutationOperator;

type Propose = fn(&Node<'_>, &Context<'_>) -> Vec<Proposal>;

/// The length makes a variant without an entry a compile error.
pub const OPERATORS: [(MutationOperator, Propose); <MutationOperator as strum::EnumCount>::COUNT] = [
    (MutationOperator::Body, body::propose_mutants),
    (MutationOperator::Boundary, boundary::propose_mutants),
    (MutationOperator::Comparison, comparison::propose_mutants),
    (MutationOperator::Arithmetic, arithmetic::propose_mutants),
    (MutationOperator::Bitwise, bitwise::propose_mutants),
    (MutationOperator::Logic, logic::propose_mutants),
    (MutationOperator::Unary, unary::propose_mutants),
    (MutationOperator::Condition, condition::propose_mutants),
    (MutationOperator::Literal, literal::propose_mutants),
    (MutationOperator::Statement, statement::propose_mutants),
    (MutationOperator::Loop, loop_exit::propose_mutants),
    (MutationOperator::Return, early_return::propose_mutants),
    (MutationOperator::Arm, arm::propose_mutants),
    (MutationOperator::Field, field::propose_mutants),
    (MutationOperator::Method, method::propose_mutants),
    (MutationOperator::Operand, operand::propose_mutants),
    (MutationOperator::Chain, chain::propose_mutants),
    (MutationOperator::Variant, variant::propose_mutants),
    (MutationOperator::Argument, argument::propose_mutants),
    (MutationOperator::Error, error::propose_mutants),
];
