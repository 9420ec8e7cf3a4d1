//! The `oxel` command, run as users run it.
