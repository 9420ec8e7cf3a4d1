//! Damaged files get an error, quickly, and never a panic or a wrong picture passed off as whole.

use super::{require_refusal, sample};
use crate::support::seeded;
use anyhow::{Result, ensure};
use oxel::Device;
use oxel::io::{self, FileError, Image};
use rand::{Rng, seq::IndexedRandom};
use std::{fs, path::Path};

tests!(on Cpu:
    a_file_cut_short_is_refused_or_complete,
    changed_bytes_never_panic,
    absurd_sizes_are_refused,
    costly_npy_headers_are_refused,
);

fn read_bytes(folder: impl AsRef<Path>, bytes: &[u8]) -> Result<Image, FileError> {
    // A new file each time: some file systems flush one that is truncated and written again.
    let file = tempfile::NamedTempFile::new_in(folder).unwrap();
    std::io::Write::write_all(&mut file.as_file(), bytes).unwrap();
    io::read(&file)
}

fn a_file_cut_short_is_refused_or_complete(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for path in io::list(sample(""))? {
        let Ok(whole) = io::read(&path) else { continue };
        let bytes = fs::read(&path)?;
        for length in (0..bytes.len()).step_by(7) {
            if let Ok(cut) = read_bytes(&folder, &bytes[..length]) {
                ensure!(cut.samples == whole.samples, "{path:?} is misread from {length} bytes");
            }
        }
    }
    Ok(())
}

/// `OXEL_TEST_MUTATIONS` sets the number of damaged copies of each sample, for a longer search.
fn changed_bytes_never_panic(_: &Device) -> Result<()> {
    let copies = std::env::var("OXEL_TEST_MUTATIONS").map_or(Ok(100), |count| count.parse())?;
    let folder = tempfile::tempdir()?;
    let mut refused = 0;
    for path in io::list(sample(""))? {
        let whole = fs::read(&path)?;
        for seed in 0..copies {
            let (mut bytes, mut random) = (whole.clone(), seeded(seed));
            for _ in 0..random.random_range(1..4) {
                let values = [0, 1, 2, 0xff, b'0', b'9', random.random()];
                bytes[random.random_range(0..whole.len())] = *values.choose(&mut random).unwrap();
            }
            if let Err(error) = read_bytes(&folder, &bytes) {
                ensure!(!error.to_string().contains("crash"), "{path:?} panics with seed {seed}");
                refused += 1;
            }
        }
    }
    ensure!(refused > copies, "the damage went unnoticed");
    Ok(())
}

fn replaced(name: &str, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = fs::read(sample(name))?;
    let at = bytes.windows(old.len()).position(|window| window == old).expect("the old bytes");
    bytes[at..at + new.len()].copy_from_slice(new);
    Ok(bytes)
}

fn absurd_sizes_are_refused(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let imagej = "imagej_one_directory.tif";
    for (bytes, reason) in [
        (
            replaced("ramp_progressive.jpg", &[0, 16, 0, 24], &[0xff; 4])?,
            "claims shape [65535, 65535",
        ),
        (
            replaced("rgb.bmp", &[7, 0, 0, 0, 6, 0], &[0xff, 0xff, 0, 0, 0xff, 0xff])?,
            "claims shape",
        ),
        (replaced(imagej, b"images=5\n", b"images=999999999999\n")?, "claims shape [999999999999"),
        (replaced(imagej, b"images=5\n", b"images=6\n")?, "cut short"),
        (replaced("imagej_channels.tif", b"images=10", b"images=12")?, "cut short"),
        (replaced("fortran.npy", b"(5, 6, 7)", b"(99999999999,), }")?, "cut short"),
    ] {
        require_refusal(read_bytes(&folder, &bytes), &[reason])?;
    }
    Ok(())
}

fn costly_npy_headers_are_refused(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let nested = "(".repeat(200);
    for (shape, reason) in [(&*nested, "only arrays of"), ("(4294967296, 4294967296)", "overflows")]
    {
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n");
        let length = (header.len() as u16).to_le_bytes();
        let file = [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes()].concat();
        require_refusal(read_bytes(&folder, &file), &[reason])?;
    }
    require_refusal(read_bytes(&folder, b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"), &["cut short"])
}
