//! Any bytes, as a file of any format.

#![no_main]

libfuzzer_sys::fuzz_target!(|contents: &[u8]| {
    let _ = oxel::io::decode(contents);
});
