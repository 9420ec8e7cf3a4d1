use super::{names_in, pattern, photo, ramp, require_pixel_size, require_refusal};
use crate::support::compare::require_close;
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, array};
use oxel::DType::*;
use oxel::io::Channels::*;
use oxel::io::{self, Existing, Image, PixelSize, read};
use oxel::{AnyArray, Device};
use std::fs;

tests!(on Cpu:
    every_layout_comes_back,
    every_bit_of_a_float_comes_back,
    a_page_of_300_megabytes_comes_back,
    jpeg_keeps_its_colours_profile_and_density,
    profiles_and_pixel_sizes_survive,
    a_profile_for_other_channels_is_left_out,
    a_format_that_cannot_hold_the_data_names_one_that_can,
    an_existing_file_is_replaced_only_on_request,
    integers_round_and_saturate,
);

fn write_and_read(extension: &str, image: &Image) -> Result<Image> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(format!("naïve name.{extension}"));
    io::write(&path, image, Existing::Keep)?;
    ensure!(names_in(folder.path())?.len() == 1, "a temporary file was left");
    let back = read(&path)?;
    let decoded = io::decode(&fs::read(path)?)?;
    ensure!(decoded.samples.shape() == back.samples.shape() && decoded.channels == back.channels);
    Ok(back)
}

fn every_layout_comes_back(_: &Device) -> Result<()> {
    let every_type = [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64];
    let pictures =
        [(vec![1, 1], Grey), (vec![5, 7], Grey), (vec![5, 7, 3], Rgb), (vec![5, 7, 4], Rgba)];
    let grey_alpha = [(vec![5, 7, 2], GreyAlpha)];
    let stacks = [
        (vec![4, 5, 3], Grey),
        (vec![2, 3, 5, 7], Grey),
        (vec![2, 5, 7, 3], Rgb),
        (vec![5, 7, 3], Bands),
        (vec![2, 3, 5, 7, 6], Bands),
    ];
    let arrays = [vec![], vec![0], vec![9], vec![2, 3, 1, 2, 5]].map(|shape| (shape, Unstated));
    for (extension, dtypes, layouts) in [
        ("PNG", &[U8, U16][..], [&pictures[..], &grey_alpha].concat()),
        ("tiff", &every_type, [&pictures[..], &grey_alpha, &stacks].concat()),
        ("ome.tif", &every_type, [&pictures[..], &grey_alpha, &stacks].concat()),
        ("webp", &[U8], pictures[2..].to_vec()),
        ("bmp", &[U8], pictures[2..].to_vec()),
        ("npy", &every_type, arrays.to_vec()),
    ] {
        for (&dtype, (shape, channels)) in
            dtypes.iter().flat_map(|t| layouts.iter().map(move |l| (t, l)))
        {
            let image = Image::new(pattern(dtype, shape), *channels);
            let case = format!("{extension}, {dtype}, {shape:?}");
            ensure!(write_and_read(extension, &image).context(case.clone())? == image, case);
        }
    }
    let transposed = pattern(U16, &[7, 5]).into_typed::<u16>()?.reversed_axes();
    let image = Image::new(transposed, Grey);
    ensure!(write_and_read("png", &image)? == image);
    Ok(())
}

fn every_bit_of_a_float_comes_back(_: &Device) -> Result<()> {
    let bits = array![[0x8000_0000_u32, 0x7fc0_0001, 0xff80_0000], [1, 0xffc1_2345, 0xbf80_0000]];
    for extension in ["tif", "npy"] {
        let back = write_and_read(extension, &Image::new(bits.mapv(f32::from_bits), Grey))?;
        ensure!(back.samples.into_typed::<f32>()?.mapv(f32::to_bits) == bits.clone().into_dyn());
    }
    Ok(())
}

fn a_page_of_300_megabytes_comes_back(_: &Device) -> Result<()> {
    let image =
        Image::new(Array2::from_shape_fn((8000, 9500), |(y, x)| y as f32 - 0.25 * x as f32), Grey);
    ensure!(write_and_read("tif", &image)? == image);
    Ok(())
}

fn jpeg_keeps_its_colours_profile_and_density(_: &Device) -> Result<()> {
    let back = write_and_read("jpg", &photo())?;
    require_close(&back.samples, &ramp(), 6.0)?;
    ensure!(back.icc_profile == photo().icc_profile);
    require_pixel_size(&back, None, [1.0 / 127.0, 1.0 / 254.0], "inch")?;
    let grey = Image::new(Array2::from_elem((9, 9), 77_u8), Grey);
    ensure!(write_and_read("jpeg", &grey)? == grey);
    Ok(())
}

fn profiles_and_pixel_sizes_survive(_: &Device) -> Result<()> {
    let picture = photo();
    for extension in ["png", "tif"] {
        let back = write_and_read(extension, &picture)?;
        ensure!(back.icc_profile == picture.icc_profile);
        require_pixel_size(&back, None, [0.02, 0.01], "cm")?;
    }
    ensure!(write_and_read("webp", &picture)?.icc_profile == picture.icc_profile);

    for (unit, size) in [("µm", 0.3252), ("nm", 1234.5), ("\"odd\"\nunit=\\", 7e-6), ("cm", 3.0)] {
        let pixel_size =
            Some(PixelSize { z: Some(1.5), y: size, x: 2.0 * size, unit: unit.into() });
        let volume = Image { pixel_size, ..Image::new(pattern(F32, &[2, 3, 5]), Grey) };
        require_pixel_size(&write_and_read("tif", &volume)?, Some(1.5), [size, 2.0 * size], unit)?;
    }
    Ok(())
}

fn a_profile_for_other_channels_is_left_out(_: &Device) -> Result<()> {
    let icc_profile = photo().icc_profile;
    let grey = Image { icc_profile, ..Image::new(pattern(U8, &[4, 4]), Grey) };
    ensure!(write_and_read("png", &grey)?.icc_profile.is_none());
    Ok(())
}

fn a_format_that_cannot_hold_the_data_names_one_that_can(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (name, dtype, shape, channels, reason) in [
        ("a.jpg", F32, &[4, 4][..], Grey, "JPEG cannot hold f32 samples; write .tif or .npy"),
        ("a.jpg", U16, &[4, 4], Grey, "u16 samples; write .png, .tif or .npy"),
        ("a.jpg", U8, &[4, 4, 4], Rgba, "alpha channel; write .png"),
        ("a.jpg", U8, &[5, 4, 4], Grey, "cannot hold a volume; write .tif"),
        ("a.jpg", U8, &[1, 70_000], Grey, "a side of 70000 pixels; write .png"),
        ("a.png", U8, &[4, 4, 3], Bands, "not colours; write .tif"),
        ("a.tif", U8, &[4], Grey, "write .npy"),
        ("a.tif", U8, &[0, 4], Grey, "write .npy"),
        ("a.png", U8, &[4, 4, 2], Rgb, "must end in 3"),
        ("a.gif", U8, &[4, 4], Grey, "must end in .png"),
        ("nowhere/a.png", U8, &[4, 4], Grey, "No such file"),
    ] {
        let image = Image::new(pattern(dtype, shape), channels);
        require_refusal(
            io::write(folder.path().join(name), &image, Existing::Keep),
            &[name, reason],
        )?;
    }
    ensure!(names_in(folder.path())?.is_empty());
    Ok(())
}

fn an_existing_file_is_replaced_only_on_request(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.jpg");
    let image = Image::new(ramp(), Rgb);
    fs::write(&path, "old")?;
    require_refusal(io::write(&path, &image, Existing::Keep), &["exists"])?;
    require_refusal(io::write_with_quality(&path, &image, Existing::Replace, 0), &["1 to 100"])?;
    ensure!(fs::read(&path)? == b"old" && names_in(folder.path())? == ["a.jpg"]);
    io::write(&path, &image, Existing::Replace)?;
    ensure!(read(&path)?.sides() == [16, 24]);

    #[cfg(unix)]
    {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let link = folder.path().join("link.jpg");
        symlink(&path, &link)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        io::write(&link, &Image::new(pattern(U8, &[2, 2]), Grey), Existing::Replace)?;
        ensure!(link.is_symlink() && read(&path)?.sides() == [2, 2]);
        ensure!(path.metadata()?.permissions().mode() & 0o777 == 0o600);
        fs::remove_file(&path)?;
        io::write(&link, &Image::new(pattern(U8, &[3, 2]), Grey), Existing::Keep)?;
        ensure!(link.is_symlink() && read(&path)?.sides() == [3, 2]);
    }
    Ok(())
}

fn integers_round_and_saturate(_: &Device) -> Result<()> {
    let values = AnyArray::from(array![-3.0_f32, 0.49, 0.5, 254.6, 300.0]);
    ensure!(values.into_typed::<u8>()? == array![0, 0, 1, 255, 255].into_dyn());
    Ok(())
}
