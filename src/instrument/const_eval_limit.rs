//! Limits the loops of patched compile-time code, which could otherwise stall the instrumented build.

use super::constants::Loop;
use super::edits::{Edits, Fragment, Layer, Origin};
use super::site::{ByteRange, contains_range};

/// For each entry into a loop; enough for a table of 1,024 elements. A mutant that exceeds it is rebuilt.
const MAX_ITERATIONS: u32 = 1_100;
pub const LIMIT_MESSAGE: &str = "__mutate: iteration limit";
pub const INFINITE_LOOP_MESSAGE: &str = "__mutate: infinite loop";

/// Makes `loops` panic after `MAX_ITERATIONS`, or when an iteration leaves their state unchanged, if they are inside
/// `bytes` and not replaced by `patched`.
pub fn limit_loops<'a>(
    edits: &mut Edits,
    loops: impl IntoIterator<Item = &'a Loop>,
    bytes: &ByteRange,
    patched: &ByteRange,
) {
    let create_fragment = |text: &str| Fragment::new(Origin::Unattributed, text);
    for Loop { bytes: whole, body, state_variables, .. } in loops {
        if !contains_range(bytes, whole) || contains_range(patched, whole) {
            continue;
        }
        let mut declarations = "{ let mut __count = 0u32; ".to_owned();
        let mut check = format!("__count += 1; if __count > {MAX_ITERATIONS} {{ panic!({LIMIT_MESSAGE:?}) }} ");
        if let Some(names) = state_variables {
            let format_each = |format: fn(usize, &String) -> String| -> String {
                names.iter().enumerate().map(|(index, name)| format(index, name)).collect()
            };
            declarations += &format_each(|index, name| format!("let mut __state{index} = {name}; "));
            let is_unchanged = format_each(|index, name| format!(" && __state{index} == {name}"));
            check += &format!("if __count > 1{is_unchanged} {{ panic!({INFINITE_LOOP_MESSAGE:?}) }} ");
            check += &format_each(|index, name| format!("__state{index} = {name}; "));
        }
        edits.wrap_range(whole, Layer::Declaration, create_fragment(&declarations), create_fragment("}"));
        let statements = body.start + 1..body.end - 1;
        edits.wrap_range(&statements, Layer::Declaration, create_fragment(&check), Fragment::default());
    }
}
