//! Types and functions that let one instrumented expression have the types of several mutants.

use core::ops::{Range, RangeInclusive};

use crate::switches::on;

/// Compiles only where taking the value early can move nothing and drop nothing.
#[inline(always)]
pub fn copy<T: Copy>(value: T) -> T {
    value
}

/// Compiles only where the method that follows consumes its receiver.
#[inline(always)]
pub fn iterator<T: Iterator>(value: T) -> T {
    value
}

/// A constant that is evaluated at each use. It has no traits, so a use that was not rewritten fails
/// to compile, with `ID` in the message.
pub struct LateConst<T, const ID: u32> {
    pub __value: fn() -> T,
}

#[derive(Clone, Debug)]
pub enum Either<L, R> {
    Left(L),
    Right(R),
}

macro_rules! match_either {
    ($either:expr, $side:ident => $result:expr) => {
        match $either {
            Either::Left($side) => $result,
            Either::Right($side) => $result,
        }
    };
}

/// The methods that an iterator may implement in less than linear time.
macro_rules! forward_sublinear_methods {
    ($($field:tt)?) => {
        fn size_hint(&self) -> (usize, Option<usize>) {
            match_either!(&(*self)$(.$field)?, side => side.size_hint())
        }

        fn nth(&mut self, n: usize) -> Option<Self::Item> {
            match_either!(&mut (*self)$(.$field)?, side => side.nth(n))
        }

        fn count(self) -> usize {
            match_either!(self$(.$field)?, side => side.count())
        }

        fn last(self) -> Option<Self::Item> {
            match_either!(self$(.$field)?, side => side.last())
        }
    };
}

impl<L: Iterator, R: Iterator<Item = L::Item>> Iterator for Either<L, R> {
    type Item = L::Item;

    fn next(&mut self) -> Option<L::Item> {
        match_either!(self, side => side.next())
    }

    fn fold<B, F: FnMut(B, L::Item) -> B>(self, start: B, step: F) -> B {
        match_either!(self, side => side.fold(start, step))
    }

    forward_sublinear_methods!();
}

impl<L: DoubleEndedIterator, R: DoubleEndedIterator<Item = L::Item>> DoubleEndedIterator for Either<L, R> {
    fn next_back(&mut self) -> Option<L::Item> {
        match_either!(self, side => side.next_back())
    }

    fn nth_back(&mut self, n: usize) -> Option<L::Item> {
        match_either!(self, side => side.nth_back(n))
    }
}

impl<L: ExactSizeIterator, R: ExactSizeIterator<Item = L::Item>> ExactSizeIterator for Either<L, R> {}

impl<L: core::iter::FusedIterator, R: core::iter::FusedIterator<Item = L::Item>> core::iter::FusedIterator
    for Either<L, R>
{
}

/// `a..b` or `a..=b`. It implements only the traits that both do, which excludes `ExactSizeIterator`.
#[derive(Clone)]
pub struct Span<T>(Either<Range<T>, RangeInclusive<T>>);

pub fn span<T>(switch: u32, is_inclusive: bool, start: T, end: T) -> Span<T> {
    Span(if is_inclusive != on(switch) { Either::Right(start..=end) } else { Either::Left(start..end) })
}

impl<T> Span<T> {
    pub fn contains<U: ?Sized + PartialOrd<T>>(&self, item: &U) -> bool
    where
        T: PartialOrd<T> + PartialOrd<U>,
    {
        match_either!(&self.0, side => side.contains(item))
    }
}

/// Lets an unoptimised loop call a non-generic, optimised `next`.
pub trait Step: Sized {
    fn take_next(span: &mut Span<Self>) -> Option<Self>;
}

macro_rules! implement_step {
    (#[$inlining:meta] $($type:ty)*) => {$(
        impl Step for $type {
            #[$inlining]
            fn take_next(span: &mut Span<Self>) -> Option<Self> {
                match_either!(&mut span.0, side => side.next())
            }
        }
    )*};
}

implement_step!(#[inline(never)] u32 u64 usize i32);
// These are compiled on use, since every cold run waits for this crate to compile.
implement_step!(#[inline] u8 u16 u128 i8 i16 i64 i128 isize char);

impl<T: Step> Iterator for Span<T>
where
    Range<T>: Iterator<Item = T>,
    RangeInclusive<T>: Iterator<Item = T>,
{
    type Item = T;

    fn next(&mut self) -> Option<T> {
        T::take_next(self)
    }

    forward_sublinear_methods!(0);
}

impl<T: Step> DoubleEndedIterator for Span<T>
where
    Range<T>: DoubleEndedIterator<Item = T>,
    RangeInclusive<T>: DoubleEndedIterator<Item = T>,
{
    fn next_back(&mut self) -> Option<T> {
        self.0.next_back()
    }

    fn nth_back(&mut self, n: usize) -> Option<T> {
        self.0.nth_back(n)
    }
}
