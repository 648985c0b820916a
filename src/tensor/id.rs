//! Typed indices.

macro_rules! typed_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("file limits keep counts within u32"))
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

pub(crate) use typed_id;

typed_id!(
    /// A position among a program's tensors.
    TensorId
);
