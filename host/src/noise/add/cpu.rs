use crate::{Result, device::Cpu, vectorised};
use kernels_gpu::{
    Pixel,
    noise::add::{GROUP, Noise},
};

const GROUPS_A_TASK: usize = 4096;

pub fn add_noise<T: Pixel>(cpu: &Cpu, image: &[T], out: &mut [T], noise: Noise) -> Result<()> {
    let tasks = image.chunks(GROUPS_A_TASK * GROUP).zip(out.chunks_mut(GROUPS_A_TASK * GROUP));
    cpu.for_each(tasks.enumerate(), |(task, (image, out))| {
        let first = task * GROUPS_A_TASK;
        let ((groups, rest), (out_groups, out_rest)) = (image.as_chunks(), out.as_chunks_mut());
        vectorised!(|_| {
            for (index, (samples, out)) in groups.iter().zip(out_groups).enumerate() {
                *out = noise.add(first + index, *samples);
            }
        });
        let padded = std::array::from_fn(|index| rest.get(index).copied().unwrap_or_default());
        out_rest.copy_from_slice(&noise.add(first + groups.len(), padded)[..rest.len()]);
    })
}
