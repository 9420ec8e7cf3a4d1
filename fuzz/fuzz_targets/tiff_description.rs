//! Any text, as the ImageJ, OME or `tifffile` description of a sound TIFF with six pages.

#![no_main]

use std::io::Cursor;

use tiff::encoder::{TiffEncoder, colortype::Gray16};
use tiff::tags::{Tag, Type};
use tiff::{Directory, TiffResult};

fn described(text: &[u8]) -> TiffResult<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file)?;
    for page in 0..6 {
        let mut image = encoder.new_image::<Gray16>(3, 2)?;
        if page == 0 {
            let entry = image.encoder().write_entry_bytes(Type::ASCII, text)?;
            image.encoder().extend_from(&Directory::from_iter([(Tag::ImageDescription, entry)]));
        }
        image.write_data(&[page; 6])?;
    }
    Ok(file.into_inner())
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(image) = oxel::io::decode(&described(text).unwrap()) {
        let values = image.to_f32();
        let least = values.fold(f32::MAX, |least, &value| least.min(value));
        // However the pages are arranged, each comes back once.
        assert_eq!((values.len(), (values - least).sum()), (36, 90.0));
    }
});
