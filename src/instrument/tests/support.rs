//! Compiled with each case, never mutated: values that record their creation, use and drop.

use std::cell::RefCell;
use std::fmt::Debug;
use std::future::Future;
use std::ops::*;

thread_local!(static LOG: RefCell<Vec<String>> = RefCell::default());

/// Panics after 300 records, which ends an infinite loop.
pub fn record_value<T: Debug>(value: T) -> T {
    let length = LOG.with_borrow_mut(|log| {
        log.push(format!("{:?}", value));
        log.len()
    });
    assert!(length < 300 || std::thread::panicking());
    value
}

pub fn run_case(run: fn()) {
    std::panic::set_hook(Box::new(|_| {}));
    let passed = std::panic::catch_unwind(run).is_ok();
    println!("finished {} {}", passed, LOG.take().join(" "));
}

#[derive(Debug, Default, PartialEq, PartialOrd)]
pub struct DropRecorder(pub i32);

pub fn new_recorder(value: i32) -> DropRecorder {
    DropRecorder(record_value(value))
}

impl DropRecorder {
    pub fn get_value(&self) -> i32 {
        record_value(("value", self.0)).1
    }
}

impl Drop for DropRecorder {
    fn drop(&mut self) {
        record_value(("drop", self.0));
    }
}

macro_rules! operators {
    ($($kind:ident $name:ident $assigning:ident $assign:ident)*) => {$(
        impl $kind for DropRecorder {
            type Output = DropRecorder;
            fn $name(self, other: DropRecorder) -> DropRecorder {
                new_recorder(self.0.$name(other.0))
            }
        }

        impl $assigning<i32> for DropRecorder {
            fn $assign(&mut self, other: i32) {
                self.0.$assign(record_value(other));
            }
        }
    )*};
}

operators!(Add add AddAssign add_assign Sub sub SubAssign sub_assign);

pub fn block_on<F: Future + Send>(future: F) -> F::Output {
    let (mut future, mut context) = (Box::pin(future), std::task::Context::from_waker(std::task::Waker::noop()));
    loop {
        if let std::task::Poll::Ready(value) = future.as_mut().poll(&mut context) {
            return value;
        }
    }
}
