//! Any text, as the header of a `.npy` file.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let length = (text.len() as u32).to_le_bytes();
    let _ = oxel::io::decode(&[b"\x93NUMPY\x02\x00", &length[..], text, &[7; 256]].concat());
});
