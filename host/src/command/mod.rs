//! The `oxel` command.
