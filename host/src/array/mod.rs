//! Arrays on the host and on a GPU, and the borrowed forms that operations take.
//!
//! Any array converts into a [`Source`] to read or a [`Target`] to fill. Those two hide its type,
//! strides and place, and hand a back end dense data of the type that it asks for, copying only
//! when they must.

#[macro_use]
mod element;
mod any;
mod axes;
mod between;
mod copy;
mod device_array;
mod kinds;
pub(crate) mod parts;
pub(crate) mod region;
mod room;
mod source;
mod strided;
mod target;
mod turn;

pub use any::AnyArray;
pub use axes::{Axes, ChannelAxis, Layout};
pub(crate) use between::Between;
pub(crate) use copy::{Run, Walk, copy_run};
pub use device_array::DeviceArray;
pub use element::Element;
pub use kernels_gpu::{Pixel, array::DType};
pub use kinds::{Allocate, Input, Spec};
pub(crate) use room::{Memory, Room};
pub use source::Source;
pub use strided::{PerAxis, Strided};
pub use target::Target;
pub(crate) use turn::Turn;
