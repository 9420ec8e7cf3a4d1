//! Non-local means.
