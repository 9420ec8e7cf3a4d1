//! Resizes y and x where each output is one input.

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
    [down, across]: [Scaling; 2],
) -> Result<()> {
    let (rows, columns) = (down.table()?.first, across.table()?.first);
    let (input_row, output_row) = (pass.input.row_len(), pass.output.row_len());
    let rows_a_task = SAMPLES_A_TASK.div_ceil(output_row);
    cpu.for_each(out.chunks_mut(rows_a_task * output_row).enumerate(), |(task, out)| {
        let mut above = None;
        for (row, start) in (task * rows_a_task..).zip((0..out.len()).step_by(output_row)) {
            let source = row / down.output * down.input + rows[row % down.output] as usize;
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
