//! The items that `#[kernel]` generates.

use crate::options::Options;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use std::{env, path::Path};
use syn::{Error, FnArg, GenericArgument, GenericParam, ItemFn, Result, Type};

const BASELINE_ARCH: &str = "75";
/// The one crate whose entries go by bare names.
const OXEL_KERNELS: &str = "kernels_gpu";

/// One value for each generic parameter, in their order.
type Instance = Vec<GenericArgument>;

pub fn kernel(options: &Options, function: &ItemFn) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, block } = function;
    let fail = |message| Error::new_spanned(sig, message);
    if sig.unsafety.is_none() || !matches!(sig.output, syn::ReturnType::Default) {
        return Err(fail("a kernel is an `unsafe fn` that returns nothing"));
    }
    let threads = options.threads.as_ref().ok_or_else(|| fail("a kernel needs `threads = N`"))?;
    let [blocks, shared] = [&options.blocks, &options.shared]
        .map(|value| value.as_ref().map_or(quote!(0), ToTokens::to_token_stream));

    let (name, inputs, statements) = (&sig.ident, &sig.inputs, &block.stmts);
    let (generics, parameters, bounds) = sig.generics.split_for_impl();
    let type_parameters: Vec<_> = sig.generics.type_params().map(|param| &param.ident).collect();
    let types = argument_types(function)?;
    let instances = instances(options, function)?;
    let names = instances.iter().map(|instance| entry_name(function, instance));
    let markers = instances.iter().map(|instance| quote!(Marker<#(#instance),*>));
    let entries = instances.iter().map(|instance| entry(options, function, &types, instance));
    let variants = options.arch.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    let launch_bounds = is_requested(options)
        .then(|| quote!(::cuda_std::launch_bounds!(#variants, #threads, #blocks, #shared);));
    let (docs, lints): (Vec<_>, Vec<_>) =
        attrs.iter().partition(|attr| attr.path().is_ident("doc"));

    Ok(quote! {
        #(#docs)*
        #[allow(clippy::type_complexity, clippy::unnecessary_safety_doc)]
        #[inline]
        #vis fn #name #generics () -> ::cuda_std::launch::Kernel<(#(#types,)*)> #bounds {
            use ::core::{any::TypeId, marker::PhantomData};
            struct Marker #generics (PhantomData<(#(#type_parameters,)*)>) #bounds;
            let wanted = TypeId::of::<Marker #parameters>();
            let name = #(if wanted == TypeId::of::<#markers>() { #names } else)* {
                ::core::any::type_name::<Marker #parameters>()
            };
            ::cuda_std::launch::Kernel::new(name, (#threads) as u32, (#shared) as usize)
        }

        const _: () = {
            // Tells cargo that the expansion depends on the variable.
            const _: Option<&str> = option_env!("CUDA_KERNEL_FOLDER");

            #(#lints)*
            #[allow(dead_code)]
            #[inline(always)]
            unsafe fn kernel_body #generics (#inputs) #bounds {
                #launch_bounds
                #(#statements)*
            }
            #(#entries)*
        };
    })
}

fn argument_types(function: &ItemFn) -> Result<Vec<&Type>> {
    let types = function.sig.inputs.iter().map(|input| match input {
        FnArg::Typed(typed) if !matches!(*typed.ty, Type::Reference(_)) => Ok(&*typed.ty),
        _ => Err(Error::new_spanned(input, "a kernel takes raw pointers, not references")),
    });
    types.collect()
}

/// Every combination that the `each` options list.
fn instances(options: &Options, function: &ItemFn) -> Result<Vec<Instance>> {
    let parameters = &function.sig.generics.params;
    if options.each.is_empty() && parameters.is_empty() {
        return Ok(vec![Instance::new()]);
    } else if options.each.is_empty() {
        return Err(Error::new_spanned(parameters, "list the instances: `each(T = [u8, f32])`"));
    }
    let mut all = Vec::new();
    for choices in &options.each {
        let mut combinations = vec![Instance::new()];
        for parameter in parameters {
            let listed = choices.iter().find(|(name, _)| match parameter {
                GenericParam::Type(param) => param.ident == *name,
                GenericParam::Const(param) => param.ident == *name,
                GenericParam::Lifetime(_) => false,
            });
            let (_, values) =
                listed.ok_or_else(|| Error::new_spanned(parameter, "missing from `each(...)`"))?;
            combinations = (combinations.iter())
                .flat_map(|start| {
                    values.iter().map(|value| [&start[..], std::slice::from_ref(value)].concat())
                })
                .collect();
        }
        all.extend(combinations);
    }
    Ok(all)
}

/// The function's name and its generic arguments, as one PTX identifier. The crate's name goes
/// first, so that a launch can never find another crate's kernel.
fn entry_name(function: &ItemFn, instance: &Instance) -> String {
    let name = &function.sig.ident;
    let text = quote!(#name #(#instance)*).to_string().to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let entry = words.collect::<Vec<_>>().join("_");
    match env::var("CARGO_CRATE_NAME") {
        Ok(owner) if owner != OXEL_KERNELS => format!("{owner}__{entry}"),
        _ => entry,
    }
}

/// Whether `cuda_builder` is compiling, and has asked for this kernel. It never asks for those of
/// a dependency.
fn is_requested(options: &Options) -> bool {
    let (Ok(arch), Ok(_)) = (env::var("CUDA_ARCH"), env::var("CARGO_PRIMARY_PACKAGE")) else {
        return false;
    };
    let folder = env::var("CUDA_KERNEL_FOLDER").unwrap_or_default();
    let file = proc_macro::Span::call_site().file();
    (arch == BASELINE_ARCH || options.arch.iter().any(|listed| listed.base10_digits() == arch))
        && Path::new(&file).ancestors().any(|parent| parent.ends_with(&folder))
}

/// One instance: a PTX entry on the GPU, and elsewhere a registration with the emulator.
fn entry(
    options: &Options,
    function: &ItemFn,
    types: &[&Type],
    instance: &Instance,
) -> TokenStream {
    let name = entry_name(function, instance);
    let arguments: Vec<_> =
        (0..types.len()).map(|index| format_ident!("argument{index}")).collect();
    let body = quote!(kernel_body::<#(#instance),*>);
    if !is_requested(options) {
        return quote!(::cuda_std::register_kernel!(#name, #body, #(#arguments),*););
    }
    let aliases = function.sig.generics.params.iter().zip(instance).map(|pair| match pair {
        (GenericParam::Const(syn::ConstParam { ident, ty, .. }), value) => {
            quote!(const #ident: #ty = #value;)
        }
        (GenericParam::Type(syn::TypeParam { ident, .. }), value) => quote!(type #ident = #value;),
        (GenericParam::Lifetime(_), _) => quote!(),
    });
    quote! {
        #[allow(dead_code, improper_ctypes_definitions, unused_braces)]
        const _: () = {
            #(#aliases)*
            #[unsafe(export_name = #name)]
            unsafe extern "ptx-kernel" fn entry(#(#arguments: #types),*) {
                // SAFETY: whoever launches the kernel vouches for its conditions.
                unsafe { #body(#(#arguments),*) }
            }
        };
    }
}
