//! Sorting and top-k.
