use super::{pattern, require_refusal};
use anyhow::{Result, ensure};
use ndarray::Axis;
use oxel::io::{self, Channels, Existing, Image};
use oxel::{DType, Device};
use std::fs;

tests!(on Cpu: slices_stack_in_natural_order, an_odd_slice_is_named, an_empty_folder_is_an_error);

fn slices_stack_in_natural_order(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let volume = pattern(DType::U16, &[4, 3, 5]).into_typed::<u16>()?;
    let names = ["slice 1.tif", "Slice 2.TIF", "slice 010.tif", "slice 11.png"];
    for (name, slice) in names.iter().zip(volume.axis_iter(Axis(0))) {
        let image = Image::new(slice.to_owned(), Channels::Grey);
        io::write(folder.path().join(name), &image, Existing::Keep)?;
    }
    fs::write(folder.path().join("notes.txt"), "not a slice")?;
    fs::write(folder.path().join("._slice 1.tif"), "a resource fork")?;
    fs::create_dir(folder.path().join("old.tif"))?;
    ensure!(io::read_stack(&io::list(&folder)?)?.samples == volume.into());
    Ok(())
}

fn an_odd_slice_is_named(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let paths = ["a.tif", "b.tif", "c.tif"].map(|name| folder.path().join(name));
    for (path, shape) in paths.iter().zip([&[3, 5][..], &[5, 3], &[2, 3, 5]]) {
        io::write(path, &Image::new(pattern(DType::U8, shape), Channels::Grey), Existing::Keep)?;
    }
    require_refusal(io::read_stack(&paths), &["b.tif", "[5, 3]", "must be u8 of shape [3, 5]"])?;
    require_refusal(io::read_stack(&paths[2..]), &["c.tif", "one picture"])
}

fn an_empty_folder_is_an_error(_: &Device) -> Result<()> {
    require_refusal(io::list(tempfile::tempdir()?), &["holds no"])
}
