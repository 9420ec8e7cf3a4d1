//! Template matching by normalised cross-correlation.
