//! A small shop whose tests pass, and miss a few things. Prices are in cents.

pub mod cart;
pub mod stock;
