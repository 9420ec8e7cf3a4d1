//! Any text, as the table of `oxel sfego --scales`, which is read before the missing picture.

#![no_main]

use std::io::Write;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut table = tempfile::NamedTempFile::new().unwrap();
    table.write_all(text).unwrap();
    let table = table.path().to_str().unwrap();
    assert_eq!(oxel::command::main(["oxel", "sfego", "missing", "bands/", "--scales", table]), 1);
});
