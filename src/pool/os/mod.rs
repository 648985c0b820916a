//! What the pool asks of the operating system. Only Linux answers: elsewhere each question fails,
//! so the pool runs unpinned, and warns if it was told to pin.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

#[cfg(target_os = "linux")]
pub(super) use self::linux::*;
#[cfg(not(target_os = "linux"))]
pub(super) use self::other::*;
