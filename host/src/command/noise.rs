//! `oxel noise`.

use anyhow::Result;
use clap::Args;

use super::files::Files;
use super::picture::change_colours;
use super::session::Session;
use crate::Operation;
use crate::noise::AddNoise;

/// Adds Gaussian noise
#[derive(Args)]
#[command(after_help = "Example:\n  oxel noise clean.png noisy.png --sigma 10 --seed 1")]
pub struct Noise {
    /// The standard deviation, in the image's own units
    #[arg(long)]
    sigma: f32,
    /// Fixes the noise, which is then the same on every device. Each input gets noise of its own
    /// [default: new noise each time]
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    files: Files,
}

impl Noise {
    pub fn run(self, session: Session) -> Result<()> {
        self.files.transform_each(session, &|device, task| {
            // In long steps, so that runs with neighbouring seeds share no noise either.
            let seed = self.seed.map(|seed| seed.wrapping_add((task.index as u64) << 32));
            let noise = AddNoise { seed, ..AddNoise::new(self.sigma) };
            let (noisy, ()) =
                change_colours(task.unrounded()?, |clean, out| noise.run_into(device, clean, out))?;
            Ok((noisy, None))
        })
    }
}
