//! Finishes the compiler's PTX, and cuts it into one module for each kernel.

use crate::NvvmArch;
use regex::{Captures, Regex};
use std::{collections::HashMap, sync::LazyLock};

macro_rules! patterns {
    ($($name:ident = $pattern:literal;)*) => {$(
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("a valid pattern"));
    )*};
}

patterns! {
    HEADER = r"(?m)^\.(version|target|address_size) .*\n";
    // A function with its body, or a declaration up to its semicolon.
    ITEM = r"(?ms)^\.(?:visible|weak|extern|entry|func|global|const|shared)[^;{]*?(?:^\{$.*?^\}$|(?:\{[^;\n]*)?;)";
    ITEM_NAME = r"\.entry ([\w$]+)|\.func\s+(?:\([^)]*\) )?([\w$]+)|([\w$]+)(?:\[\d*\])?(?: = |;)";
    BOUNDS = r"// launch_bounds (\d+) (\d+) (\d+) ?([\d ]*)";
    SYMBOL = r"[A-Za-z_$][\w$]*";
    FUNCTION_NUMBER = r"(\$L)__BB\d+|(__local_depot)\d+";
    COMMENT = r"\s*//.*";
}

/// A PTX module with one kernel and all that it refers to.
pub struct Module {
    /// The kernel's entry name.
    pub name: String,
    /// The oldest architecture that runs it.
    pub arch: NvvmArch,
    /// The bytes of shared memory that the kernel declares. A launch may add more.
    pub shared: usize,
    /// The text, which is the same wherever the crate and the standard library's source lie.
    pub ptx: String,
    /// The architectures besides the baseline that the kernel asks to be compiled for.
    pub(crate) variants: Vec<NvvmArch>,
}

impl Module {
    /// Whether `other` has the same code, whatever its architecture.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        HEADER.replace_all(&self.ptx, "") == HEADER.replace_all(&other.ptx, "")
    }
}

/// Turns the comments that `#[kernel]` leaves in each entry into directives.
pub(crate) fn apply_launch_bounds(ptx: &str) -> String {
    let finish = |item: &Captures| {
        let Some(bounds) = BOUNDS.captures(&item[0]) else { return item[0].to_owned() };
        let (_, [threads, blocks, _, _]) = bounds.extract();
        let residency =
            if blocks == "0" { String::new() } else { format!(".minnctapersm {blocks}\n") };
        let directives = format!("\n.maxntid {threads}, 1, 1\n{residency}{{\n");
        item[0].replacen("\n{\n", &directives, 1)
    };
    ITEM.replace_all(ptx, finish).into_owned()
}

/// Cuts the PTX of a whole crate into one module a kernel.
pub(crate) fn split(ptx: &str, arch: NvvmArch) -> Vec<Module> {
    let header: String = HEADER.find_iter(ptx).map(|line| line.as_str()).collect();
    // A definition follows its forward declaration, and so replaces it.
    let items: HashMap<_, _> =
        ITEM.find_iter(ptx).filter_map(|item| named(item.as_str())).collect();
    let entries = items.iter().filter(|(_, text)| text.starts_with(".visible .entry"));
    let modules = entries.filter_map(|(&name, text)| {
        let (_, [_, _, shared, listed]) = BOUNDS.captures(text)?.extract();
        let variants =
            listed.split(' ').filter_map(|arch| arch.parse().ok().map(NvvmArch)).collect();
        let ptx = header.clone() + &standalone(name, &items);
        Some(Module { name: name.to_owned(), arch, shared: shared.parse().ok()?, ptx, variants })
    });
    modules.collect()
}

fn named(item: &str) -> Option<(&str, &str)> {
    Some((ITEM_NAME.captures(item)?.iter().skip(1).flatten().next()?.as_str(), item))
}

/// The entry after the items that it needs, without comments or anything that varies by machine.
fn standalone(entry: &str, items: &HashMap<&str, &str>) -> String {
    let mut order = Vec::new();
    visit(entry, items, &mut Vec::new(), &mut order);
    let mut text = order.iter().map(|name| items[name]).collect::<Vec<_>>().join("\n");
    // Mangled names hold hashes of paths.
    for (index, name) in order.iter().enumerate() {
        if ![entry, "dynamic_shared"].contains(name) {
            text = text.replace(name, &format!("symbol{index}"));
        }
    }
    let text = COMMENT.replace_all(&text, "");
    let text = FUNCTION_NUMBER.replace_all(&text, "$1$2");
    // Each use of a parameter would repeat the entry's long name.
    let text = text.replace(&format!("{entry}_param_"), "arg").replace(", ", ",");
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect()
}

/// Adds `name` to `order`, after everything that it refers to.
fn visit<'a>(
    name: &'a str,
    items: &HashMap<&str, &'a str>,
    seen: &mut Vec<&'a str>,
    order: &mut Vec<&'a str>,
) {
    if let Some(text) = items.get(name).filter(|_| !seen.contains(&name)) {
        seen.push(name);
        for symbol in SYMBOL.find_iter(text) {
            visit(symbol.as_str(), items, seen, order);
        }
        order.push(name);
    }
}
