//! SFEGO: a coarse gradient at every pixel, and then its integral over the same disc or ball.
//!
//! An image takes [`vote`] or [`byte_vote`], then [`magnitude`] and [`integral`]. A volume takes
//! [`search`] and [`integral`]. Every array is one dense channel whose sides are (z, y, x).
//! [`disc`] and [`ball`] hold the formulas of the magnitude and the search.

pub mod ball;
pub mod byte_vote;
pub mod disc;
pub mod integral;
pub mod magnitude;
pub mod place;
pub mod search;
pub mod sum;
pub mod tile;
pub mod vote;
