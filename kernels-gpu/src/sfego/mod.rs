//! Spatial-frequency bands.
