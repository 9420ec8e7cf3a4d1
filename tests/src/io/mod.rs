//! Image and array files.
