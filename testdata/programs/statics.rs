//! A test binary for `executor/schemata/channel.rs`, compiled against the runtime and `dependency.rs`.

use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

static DEPTH: AtomicU8 = AtomicU8::new(0);
static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static mut NESTED: &mut [u8] = &mut [0; 4];
thread_local!(static LOCAL: AtomicU8 = const { AtomicU8::new(0) });

fn create_child_command(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test]);
    command
}

#[test]
fn restores_state() {
    __mutate::on(0);
    DEPTH.fetch_add(1, SeqCst);
    DEPTH.fetch_sub(1, SeqCst);
    std::env::set_var("EXAMPLE", "1");
    std::env::remove_var("EXAMPLE");
    LOCAL.with(|local| local.store(1, SeqCst));
    println!("{:?}", NAMES.lock());
}

#[test]
fn panics() {
    panic!("failure");
}

#[test]
fn changes_statics() {
    DEPTH.store(1, SeqCst);
    NAMES.lock().unwrap().push("name".into());
}

#[test]
fn changes_static_if_mutated() {
    DEPTH.store(__mutate::on(0).into(), SeqCst);
}

#[test]
fn changes_nested_static() {
    unsafe { std::hint::black_box(&raw mut NESTED).read()[3] = 1 };
}

#[test]
fn changes_dependency() {
    dependency::COUNTER.store(1, SeqCst);
}

#[test]
fn changes_environment() {
    std::env::set_var("EXAMPLE", "1");
}

#[test]
fn changes_directory() {
    std::env::set_current_dir("/").unwrap();
}

#[test]
fn changes_statics_in_child() {
    assert!(create_child_command("changes_statics").status().unwrap().success());
}

#[test]
fn aborts() {
    std::process::abort();
}

#[test]
fn runs_mutant_in_child_without_environment() {
    assert!(create_child_command("changes_static_if_mutated").env_clear().status().unwrap().success());
}
