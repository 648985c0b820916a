//! Shapes as the builder takes them.

use crate::program::rows::{Axis, ShapeRow};

/// One dimension for the builder: from a number, or from a dimension's name.
#[derive(Clone, Debug)]
pub struct Size(Axis<'static>);

impl From<usize> for Size {
    fn from(size: usize) -> Self {
        Self(Axis::Size(size as u64))
    }
}

impl From<&str> for Size {
    fn from(name: &str) -> Self {
        Self(Axis::Name(super::owned(name)))
    }
}

/// A shape for the builder.
///
/// It converts from `[2, 64]`, from `[]` for a scalar, from a tuple that mixes numbers and names
/// such as `("batch", 64)` or `("batch",)`, and collects from [`Size`]s.
#[derive(Clone, Debug)]
pub struct Shape(Vec<Size>);

impl Shape {
    pub(super) fn axes(self) -> ShapeRow<'static> {
        ShapeRow(self.0.into_iter().map(|size| size.0).collect())
    }
}

impl<T: Into<Size>> FromIterator<T> for Shape {
    fn from_iter<I: IntoIterator<Item = T>>(sizes: I) -> Self {
        Self(sizes.into_iter().map(Into::into).collect())
    }
}

impl<const RANK: usize> From<[usize; RANK]> for Shape {
    fn from(sizes: [usize; RANK]) -> Self {
        sizes.into_iter().collect()
    }
}

impl From<&[usize]> for Shape {
    fn from(sizes: &[usize]) -> Self {
        sizes.iter().copied().collect()
    }
}

macro_rules! from_tuple {
    ($($ty:ident $field:tt),+) => {
        impl<$($ty: Into<Size>),+> From<($($ty,)+)> for Shape {
            fn from(sizes: ($($ty,)+)) -> Self {
                Self(vec![$(sizes.$field.into()),+])
            }
        }
    };
}

from_tuple!(A 0);
from_tuple!(A 0, B 1);
from_tuple!(A 0, B 1, C 2);
from_tuple!(A 0, B 1, C 2, D 3);
from_tuple!(A 0, B 1, C 2, D 3, E 4);
