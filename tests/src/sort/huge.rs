//! More than 2^31 keys. A permutation whose inverse is known stands in for the reference.

use anyhow::{Result, ensure};
use ndarray::{Array1, ArrayD};
use oxel::{
    Device, DeviceArray, Operation,
    sort::{Sort, TopK},
};

tests!(on RealGpu: orders_over_two_billion_keys);

const LEN: u64 = (1 << 31) + (1 << 20) + 7;

/// Shares no factor with `LEN`, so its multiples visit every residue once.
const STEP: u64 = 1_327_865_293;

fn key(index: u64) -> u32 {
    (index * STEP % LEN) as u32
}

fn orders_over_two_billion_keys(device: &Device) -> Result<()> {
    let keys = DeviceArray::upload(
        device,
        &Array1::from_shape_fn(LEN as usize, |index| key(index as u64)),
    )?;
    for k in [40, 5000] {
        let (found, indices) = TopK::new(k).run(device, &keys)?;
        for (rank, (&found, &index)) in
            found.download()?.iter().zip(&indices.download()?).enumerate()
        {
            let expected = (LEN - 1 - rank as u64) as u32;
            ensure!(
                (found, key(index as u64)) == (expected, expected),
                "rank {rank} of {k} is {found} at {index}"
            );
        }
    }
    let sorted: ArrayD<u32> = Sort::new().run(device, &keys)?.download()?;
    let wrong = sorted.iter().zip(0..).position(|(&key, index)| key != index);
    ensure!(wrong.is_none(), "element {wrong:?} is out of place");
    Ok(())
}
