//! Resizes z, y and x where each output is one input.

use crate::{
    Result,
    device::Cpu,
    geometry::{
        engine::Sample,
        resize::{Pass, taps::Scaling},
    },
};

/// The output samples of a task, unless one row has more.
const SAMPLES_A_TASK: usize = 1 << 17;

pub fn resize<T: Sample>(
    cpu: &Cpu,
    image: &[T],
    out: &mut [T],
    pass: &Pass,
    scalings: [Scaling; 3],
) -> Result<()> {
    // The table of an enlargement may have been padded to two taps.
    let [through, down, across] = scalings.map(|axis| axis.grouped(1));
    let (slices, rows, columns) = (through.firsts()?, down.firsts()?, across.firsts()?);
    let (input_row, output_row) = (pass.input.row_len(), pass.output.row_len());
    let rows_a_task = SAMPLES_A_TASK.div_ceil(output_row);
    cpu.for_each(out.chunks_mut(rows_a_task * output_row).enumerate(), |(task, out)| {
        let mut above = None;
        for (row, start) in (task * rows_a_task..).zip((0..out.len()).step_by(output_row)) {
            let (volume, z) =
                (row / down.output / through.output, row / down.output % through.output);
            let slice = volume * through.input + slices[z] as usize;
            let source = slice * down.input + rows[row % down.output] as usize;
            if above.replace(source) == Some(source) {
                out.copy_within(start - output_row..start, start);
                continue;
            }
            let (from, to) =
                (&image[source * input_row..][..input_row], &mut out[start..][..output_row]);
            match pass.input.interleaved {
                1 => pick(from, to, &columns, 1),
                3 => pick(from, to, &columns, 3),
                4 => pick(from, to, &columns, 4),
                channels => pick(from, to, &columns, channels),
            }
        }
    })
}

#[inline(always)]
fn pick<T: Copy>(from: &[T], to: &mut [T], columns: &[u32], channels: usize) {
    for (pixel, &x) in to.chunks_exact_mut(channels).zip(columns) {
        pixel.copy_from_slice(&from[x as usize * channels..][..channels]);
    }
}
