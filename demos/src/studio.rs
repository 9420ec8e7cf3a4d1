//! The device that the demos run on, the picture that they were given, and how they are timed.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use ndarray::ArrayD;
use oxel::device::{Cpu, Gpu};
use oxel::{Device, DeviceArray, Element, Operation};

use crate::pictures::{self, Picture};
use crate::scenes::harbour;

/// A call is repeated until this much time is spent, or `MOST_RUNS` are done.
const TIME_TO_SPEND: Duration = Duration::from_millis(150);
const MOST_RUNS: usize = 5;

pub struct Studio {
    pub device: Device,
    gpu: Option<Gpu>,
    /// Why the CPU is used, where it was not asked for.
    pub why_no_gpu: Option<String>,
    /// The user's picture, and a sentence about it.
    given: Option<(Picture, String)>,
    /// The given picture, or else a drawn one with much texture.
    pub scene: Picture,
}

/// The shortest of a few runs.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// With the data where the work is done.
    pub in_place: Duration,
    /// From the host to a GPU and back.
    pub with_transfers: Option<Duration>,
}

/// A result, what its run reported, and how long it took.
type Timed<T, Info> = (ArrayD<T>, Info, Timing);

impl Studio {
    pub fn new(device: Option<&str>, image: Option<&Path>) -> Result<Self> {
        let given = image.map(pictures::load).transpose()?;
        let (device, why_no_gpu) = match device.filter(|&name| name != "auto") {
            Some(name) => (name.parse()?, None),
            None => match Device::cuda(0) {
                Ok(gpu) => (gpu, None),
                Err(reason) => (Device::cpu(), Some(reason.to_string())),
            },
        };
        let scene = given.as_ref().map_or_else(harbour::draw, |(picture, _)| picture.clone());
        Ok(Self { gpu: device.gpu().ok(), device, why_no_gpu, given, scene })
    }

    pub fn given(&self) -> Option<&Picture> {
        self.given.as_ref().map(|(picture, _)| picture)
    }

    pub fn has_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// Says where the demos run, and on what.
    pub fn introduction(&self) -> String {
        let place = match &self.gpu {
            Some(gpu) => format!("Running on the GPU: {} ({gpu}).", gpu.properties().name),
            None => format!("Running on the CPU, with {} threads.", Cpu::default().threads()),
        };
        match &self.given {
            Some((_, about)) => format!("{place}\n{about}"),
            None => place,
        }
    }

    /// Runs `operation` on `input`, and times it.
    pub fn time<T: Element, O: Operation>(
        &self,
        operation: &O,
        input: &ArrayD<T>,
    ) -> Result<Timed<O::Output<T>, O::Info>> {
        let start = Instant::now();
        let (mut result, info) = operation.run_with_info(&self.device, input)?;
        let first = start.elapsed();
        // A GPU's first run also loads its kernels, so it never counts.
        if self.gpu.is_none() && first > TIME_TO_SPEND {
            return Ok((result, info, Timing { in_place: first, with_transfers: None }));
        }
        let on_host =
            shortest(&mut || operation.run_into(&self.device, input, &mut result).map(drop))?;
        let Some(gpu) = &self.gpu else {
            return Ok((result, info, Timing { in_place: on_host, with_transfers: None }));
        };
        let input = DeviceArray::upload(&self.device, input)?;
        let mut out = DeviceArray::<O::Output<T>>::new(gpu, result.shape())?;
        let in_place = shortest(&mut || {
            operation.run_into(&self.device, &input, &mut out).and_then(|_| gpu.synchronize())
        })?;
        Ok((result, info, Timing { in_place, with_transfers: Some(on_host) }))
    }
}

fn shortest(work: &mut dyn FnMut() -> oxel::Result<()>) -> Result<Duration> {
    let mut times = Vec::new();
    while times.len() < MOST_RUNS && times.iter().sum::<Duration>() < TIME_TO_SPEND {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed());
    }
    Ok(times.into_iter().min().unwrap_or_default())
}

/// A time in milliseconds, to about three figures.
pub struct Milliseconds(pub Duration);

impl fmt::Display for Milliseconds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let value = self.0.as_secs_f64() * 1e3;
        let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
        formatter.pad(&format!("{value:.decimals$} ms"))
    }
}
