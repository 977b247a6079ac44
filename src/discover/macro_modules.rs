//! Module declarations among the tokens of a macro call or definition whose grammar is unknown.

use proc_macro2::{TokenStream, TokenTree};
use syn::ItemMod;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};

pub fn find_module_declarations(tokens: TokenStream) -> Vec<ItemMod> {
    let mut modules = Vec::new();
    let scan_tokens = |input: ParseStream<'_>| {
        while !input.is_empty() {
            let may_start_module = input.peek(syn::Token![#]) || input.peek(syn::Token![mod]);
            let fork = input.fork();
            if may_start_module && let Ok(module) = fork.parse() {
                input.advance_to(&fork);
                modules.push(module);
            } else if let TokenTree::Group(group) = input.parse()? {
                modules.extend(find_module_declarations(group.stream()));
            }
        }
        Ok(())
    };
    // Only a failed speculative parse can leave an error, and the modules found so far are still valid.
    let _ = scan_tokens.parse2(tokens);
    modules
}
