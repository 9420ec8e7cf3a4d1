//! The `#[kernel]` attribute.

mod expand;
mod options;

use proc_macro::TokenStream;

/// Turns an `unsafe fn` into GPU entry points, and on the host into a function of the same name
/// and generics that returns its typed `Kernel` handle.
///
/// | Option | Meaning |
/// |---|---|
/// | `threads = N` | threads in a block (required) |
/// | `blocks = N` | blocks that must fit on a multiprocessor, which caps registers |
/// | `shared = BYTES` | shared memory that each block always needs |
/// | `arch = [80, 90]` | architectures that get PTX of their own, besides sm_75 |
/// | `each(T = [u8, f32], N = [1, 3])` | an entry for every combination; may be repeated |
///
/// The first three are constants, which may use the function's generics. Arguments are pointers,
/// numbers and `repr(C)` structs; write an associated type among them in full, as
/// `<T as Trait>::Name`.
#[proc_macro_attribute]
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut options = options::Options::default();
    let parser = syn::meta::parser(|meta| options.parse(&meta));
    syn::parse_macro_input!(attribute with parser);
    let function = syn::parse_macro_input!(item as syn::ItemFn);
    expand::kernel(&options, &function).unwrap_or_else(syn::Error::into_compile_error).into()
}
