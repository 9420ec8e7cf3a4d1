//! The scenes that the demos draw.
