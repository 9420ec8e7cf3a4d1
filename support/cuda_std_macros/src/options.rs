//! The arguments of `#[kernel(...)]`.

use syn::{Expr, GenericArgument, Ident, LitInt, Token, meta::ParseNestedMeta, parse::Parse};

/// The values that each generic parameter takes in one `each(...)`.
pub type Choices = Vec<(Ident, Vec<GenericArgument>)>;

#[derive(Default)]
pub struct Options {
    pub threads: Option<Expr>,
    pub blocks: Option<Expr>,
    pub shared: Option<Expr>,
    pub arch: Vec<LitInt>,
    pub each: Vec<Choices>,
}

impl Options {
    pub fn parse(&mut self, meta: &ParseNestedMeta) -> syn::Result<()> {
        match meta.path.require_ident()?.to_string().as_str() {
            "threads" => self.threads = Some(meta.value()?.parse()?),
            "blocks" => self.blocks = Some(meta.value()?.parse()?),
            "shared" => self.shared = Some(meta.value()?.parse()?),
            "arch" => self.arch = list(meta)?,
            "each" => {
                let mut choices = Choices::new();
                meta.parse_nested_meta(|inner| {
                    choices.push((inner.path.require_ident()?.clone(), list(&inner)?));
                    Ok(())
                })?;
                self.each.push(choices);
            }
            _ => return Err(meta.error("expected `threads`, `blocks`, `shared`, `arch` or `each`")),
        }
        Ok(())
    }
}

/// Parses `= [a, b, ...]`.
fn list<T: Parse>(meta: &ParseNestedMeta) -> syn::Result<Vec<T>> {
    let (value, items);
    value = meta.value()?;
    syn::bracketed!(items in value);
    Ok(items.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}
