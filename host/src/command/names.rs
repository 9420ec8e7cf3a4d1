//! Arguments whose choices and defaults come from the library's parameter types.

use std::fmt::Display;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

/// Reads one of the names of the enum `E`, and lists them in the help.
pub fn one_of<E>() -> impl TypedValueParser<Value = E>
where
    E: FromStr + VariantNames + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(E::VARIANTS).try_map(|name| crate::parse_name("value", &name))
}

/// The help of an argument that stays `None` unless it is given.
pub fn with_default(help: &str, default: impl Display) -> String {
    format!("{help} [default: {default}]")
}
