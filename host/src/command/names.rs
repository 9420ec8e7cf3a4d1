//! Arguments whose choices and defaults come from the library's parameter types.

use std::fmt::Display;
use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

/// A name as the command spells it.
pub fn dashed(name: &str) -> String {
    name.replace('_', "-")
}

/// Reads one of `names`, with dashes or underscores, and gives it as the library spells it.
pub fn dashed_names(
    names: impl IntoIterator<Item = &'static str>,
) -> impl TypedValueParser<Value = String> {
    let spellings = |name| PossibleValue::new(&*dashed(name).leak()).alias(name);
    PossibleValuesParser::new(names.into_iter().map(spellings)).map(|name| name.replace('-', "_"))
}

/// Reads one of the names of the enum `E`, and lists them in the help.
pub fn one_of<E>() -> impl TypedValueParser<Value = E>
where
    E: FromStr + VariantNames + Clone + Send + Sync + 'static,
{
    dashed_names(E::VARIANTS.iter().copied()).try_map(|name| crate::parse_name("value", &name))
}

/// The help of an argument that stays `None` unless it is given.
pub fn with_default(help: &str, default: impl Display) -> String {
    format!("{help} [default: {default}]")
}
