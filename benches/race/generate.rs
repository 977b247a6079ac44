//! Workspaces of any size.

use anyhow::Result;

use crate::measure;
use crate::tree::Tree;

const FUNCTIONS_PER_FILE: usize = 50;
/// For a function and the assertion on it.
pub const LINES_PER_FUNCTION: usize = 10;

#[derive(Clone, Copy)]
pub struct WorkspaceSize {
    pub members: usize,
    /// In each member.
    pub functions: usize,
    /// In each member. Every function is reached, however few these are.
    pub tests: usize,
}

/// Member `n` depends on member `n / 2`, so each has a few dependents.
pub fn generate_workspace(size: WorkspaceSize) -> Result<Tree> {
    let tree = Tree::create_empty()?;
    tree.write_file("Cargo.toml", "[workspace]\nmembers = [\"members/*\"]\nresolver = \"2\"\n")?;
    for member in 0..size.members {
        let mut manifest = format!("[package]\nname = \"m{member}\"\nedition = \"2021\"\n");
        if member > 0 {
            manifest += &format!("[dependencies]\nm{0} = {{ path = \"../m{0}\" }}\n", member / 2);
        }
        tree.write_file(format!("members/m{member}/Cargo.toml"), manifest)?;
        let mut root = String::new();
        for file in 0..size.functions.div_ceil(FUNCTIONS_PER_FILE) {
            let numbers = (file * FUNCTIONS_PER_FILE..size.functions).take(FUNCTIONS_PER_FILE);
            tree.write_file(
                format!("members/m{member}/src/part{file}.rs"),
                numbers.map(generate_function).collect::<String>(),
            )?;
            root += &format!("mod part{file};\npub use part{file}::*;\n");
        }
        root.extend((0..size.tests).map(|number| generate_test(number, size)));
        tree.write_file(format!("members/m{member}/src/lib.rs"), root)?;
    }
    measure::capture_stdout(&mut tree.create_command("cargo", &["generate-lockfile"]))?;
    Ok(tree)
}

fn generate_function(number: usize) -> String {
    let fee = number + 2;
    format!(
        "pub fn price{number}(amount: u64, member: bool) -> u64 {{
    let base = amount + {fee};
    if member && amount >= 10 {{
        base * 3
    }} else {{
        base
    }}
}}

"
    )
}

fn generate_test(number: usize, size: WorkspaceSize) -> String {
    let amount = 11 + number as u64;
    let check = |function: usize| {
        let base = amount + function as u64 + 2;
        let price = |member| format!("price{function}({amount}, {member})");
        format!("    assert_eq!(({}, {}), ({}, {base}));\n", price(true), price(false), base * 3)
    };
    let checks: String = (number % size.functions..size.functions).step_by(size.tests).map(check).collect();
    format!("#[test]\nfn case{number}() {{\n{checks}}}\n\n")
}
