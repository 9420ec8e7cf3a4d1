//! GPU image processing with every kernel written in Rust, and a fast CPU back end.
//!
//! Each operation is a struct of parameters that implements [`Operation`]. It takes an `ndarray`
//! view or a [`DeviceArray`], and gives back the same kind.
//!
//! ```
//! use oxel::{Device, Operation, ndarray::Array2, noise::AddNoise};
//!
//! let grey = Array2::from_elem((480, 640), 128_u8);
//! let noisy = AddNoise::new(10.0).seed(1).run(&Device::auto(), grey.view())?;
//! assert_eq!(noisy.shape(), [480, 640]);
//! # Ok::<(), oxel::Error>(())
//! ```
//!
//! Shapes and coordinates are in array order, (z,) y, x. Values keep their scale, and integer
//! results round to nearest and saturate.

#[macro_use]
pub mod array;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
pub mod device;
mod error;
pub mod io;
mod large;
mod operation;

pub mod geometry;
pub mod matching;
pub mod nlm;
pub mod noise;
pub mod red_eye;
pub mod regularise;
pub mod sfego;
pub mod sort;

pub use array::{AnyArray, Axes, ChannelAxis, DType, DeviceArray, Element};
pub use device::Device;
#[doc(hidden)]
pub use error::parse_name;
pub use error::{Error, Result};
pub use ndarray;
pub use operation::Operation;
