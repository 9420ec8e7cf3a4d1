//! `oxel devices`.

use anyhow::Result;
use clap::Args;

use super::session::Session;
use crate::device::{Cpu, Properties};

/// Lists the devices that --device can name
#[derive(Args)]
#[command(after_help = "Example:\n  oxel devices")]
pub struct Devices;

impl Devices {
    pub fn run(self, session: Session) -> Result<()> {
        session.print(&format!("cpu     {} threads\n", Cpu::default().threads()))?;
        let gpus = match Properties::of_all() {
            Ok(gpus) if gpus.is_empty() => return session.print("No GPU: the driver finds none\n"),
            Ok(gpus) => gpus,
            Err(reason) => return session.print(&format!("No GPU: {reason}\n")),
        };
        for (ordinal, gpu) in gpus.iter().enumerate() {
            let Properties { name, capability, multiprocessors, .. } = gpu;
            let memory = gpu.memory as f64 / f64::from(1 << 30);
            session.print(&format!(
                "cuda:{ordinal}  {name}, sm_{capability}, {multiprocessors} multiprocessors, {memory:.1} GiB\n"
            ))?;
        }
        Ok(())
    }
}
