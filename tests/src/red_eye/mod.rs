//! Red-eye removal.
