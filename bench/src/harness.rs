//! Timing, checking and the table.

use anyhow::{Result, ensure};
use oxel::{
    AnyArray, Device, DeviceArray, Operation,
    array::{Allocate, Source, Spec, Target},
    device::Gpu,
    with_element,
};
use serde_json::json;
use std::{fs::File, io::Write, time::Instant};

/// What a device-to-device copy reaches on an H100, counting reads and writes.
const H100_BYTES_A_SECOND: f64 = 3.03e12;

/// One row of the table. Its reference figures are for an H100, in milliseconds.
pub struct Workload {
    name: String,
    floor: Option<f64>,
    target: Option<f64>,
    rival: Option<Rival>,
}

/// A name and its milliseconds.
type Rival = (&'static str, f64);

impl Workload {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), floor: None, target: None, rival: None }
    }

    pub fn floor_ms(self, ms: f64) -> Self {
        Self { floor: Some(ms), ..self }
    }

    /// The floor is the time to move this many bytes.
    pub fn floor_bytes(self, bytes: usize) -> Self {
        self.floor_ms(bytes as f64 / H100_BYTES_A_SECOND * 1e3)
    }

    pub fn target_ms(self, ms: f64) -> Self {
        Self { target: Some(ms), ..self }
    }

    pub fn rival_ms(self, rival: &'static str, ms: f64) -> Self {
        Self { rival: Some((rival, ms)), ..self }
    }
}

/// An array where the work runs, so that no transfer is timed.
pub struct Resident(Box<dyn Place>);

trait Place {
    fn source(&self) -> Source<'_>;
    fn target(&mut self) -> Target<'_>;
}

impl<A: Allocate> Place for A
where
    for<'a> &'a A: Into<Source<'a>>,
{
    fn source(&self) -> Source<'_> {
        self.into()
    }

    fn target(&mut self) -> Target<'_> {
        self.as_target()
    }
}

impl Resident {
    pub fn source(&self) -> Source<'_> {
        self.0.source()
    }

    pub fn target(&mut self) -> Target<'_> {
        self.0.target()
    }

    pub fn to_host(&self) -> Result<AnyArray> {
        Ok(with_element!(self.source().dtype(), T => self.source().to_array::<T>()?.into()))
    }
}

pub struct Bench {
    pub device: Device,
    pub gpu: Option<Gpu>,
    filters: Vec<String>,
    /// Where each row also goes, as a line of JSON like those of the Python benchmark.
    record: Option<File>,
    failures: Vec<String>,
}

impl Bench {
    pub fn new(device: &Device, filters: Vec<String>, record: Option<File>) -> Self {
        let gpu = device.gpu().ok();
        let cpu = format!("the CPU, {} threads", oxel::device::Cpu::default().threads());
        println!(
            "On {}. Times are in ms; floors, targets and rivals are for an H100.\n",
            gpu.as_ref().map_or(&cpu, |gpu| &gpu.properties().name)
        );
        println!(
            "| {:52} | {:>9} | {:>8} | {:>8} | Best rival |\n|---|--:|--:|--:|---|",
            "Workload", "oxel", "Target", "Floor"
        );
        Self {
            device: gpu.clone().map_or_else(Device::cpu, Device::from),
            gpu,
            filters,
            record,
            failures: Vec::new(),
        }
    }

    /// Adds a row, unless the filters leave it out. `measure` makes its inputs, checks its output
    /// and returns milliseconds.
    pub fn measure(&mut self, workload: Workload, measure: impl FnOnce(&Self) -> Result<f64>) {
        let rival = workload.rival;
        self.add_row(workload, |bench| Ok((measure(bench)?, rival)));
    }

    /// The same beside a `rival` in this run. `measure` returns our milliseconds and theirs.
    #[cfg(feature = "cpu-rivals")]
    pub fn race(
        &mut self,
        name: String,
        rival: &'static str,
        measure: impl FnOnce(&Self) -> Result<[f64; 2]>,
    ) {
        self.add_row(Workload::new(name), |bench| {
            measure(bench).map(|[ours, theirs]| (ours, Some((rival, theirs))))
        });
    }

    fn add_row(
        &mut self,
        Workload { name, floor, target, .. }: Workload,
        measure: impl FnOnce(&Self) -> Result<(f64, Option<Rival>)>,
    ) {
        if !self.filters.is_empty() && !self.filters.iter().any(|filter| name.contains(filter)) {
            return;
        }
        let show = |ms: Option<f64>| {
            ms.map_or(String::new(), |ms| {
                format!("{ms:.*}", (2.0 - ms.log10().floor()).clamp(0.0, 6.0) as usize)
            })
        };
        let recorded = measure(self).and_then(|(ms, against)| {
            let (rival, rival_ms) = against.unzip();
            let card = self.gpu.as_ref().map(|gpu| &gpu.properties().name);
            let row = json!({
                "name": format!("rust: {name}"), "card": card, "ms": ms, "floor": floor, "target": target,
                "rival": rival, "rival_ms": rival_ms,
            });
            self.record.iter().try_for_each(|mut file| writeln!(file, "{row}"))?;
            Ok((ms, against))
        });
        match recorded {
            Ok((ms, rival)) => {
                let rival = rival.map_or(String::new(), |(rival, theirs)| {
                    format!("{rival} {} ({:.1}x)", show(Some(theirs)), theirs / ms)
                });
                println!(
                    "| {name:52} | {:>9} | {:>8} | {:>8} | {rival} |",
                    show(Some(ms)),
                    show(target),
                    show(floor)
                );
            }
            Err(error) => {
                println!("| {name:52} | FAILED: {error:#} |");
                self.failures.push(name);
            }
        }
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.failures.is_empty(), "these workloads failed: {:?}", self.failures);
        Ok(())
    }

    /// An array to fill, poisoned so that anything left unwritten fails its check.
    pub fn allocate(&self, spec: &Spec) -> Result<Resident> {
        let shape = &spec.shape[..];
        with_element!(spec.dtype, T => {
            let poison = ndarray::ArrayD::from_elem(shape, T::MAX);
            self.place(&poison)
        })
    }

    /// A copy of `array` where the work runs.
    pub fn place<'a>(&self, array: impl Into<Source<'a>>) -> Result<Resident> {
        let source = array.into();
        with_element!(source.dtype(), T => Ok(Resident(match &self.gpu {
            None => Box::new(AnyArray::from(source.to_array::<T>()?)),
            Some(gpu) => {
                let mut array = DeviceArray::<T>::new(gpu, source.shape())?;
                array.as_target().assign(&source)?;
                Box::new(array)
            }
        })))
    }

    /// The median of 3 to 21 calls after a first, in milliseconds. On a GPU each is timed between
    /// events, with its cache emptied first.
    pub fn time(&self, mut call: impl FnMut() -> oxel::Result<()>) -> Result<f64> {
        match &self.gpu {
            Some(gpu) => median_ms(|| gpu.time(&mut call)),
            None => self.wall_time(call),
        }
    }

    /// As [`time`](Self::time), but by the host's clock, for calls on host data.
    pub fn wall_time(&self, mut call: impl FnMut() -> oxel::Result<()>) -> Result<f64> {
        median_ms(|| {
            let start = Instant::now();
            call()?;
            self.gpu.as_ref().map_or(Ok(()), Gpu::synchronize)?;
            Ok(start.elapsed().as_secs_f64())
        })
    }

    /// Times `operation` on `input`, and gives its milliseconds and its output.
    pub fn time_operation<'a>(
        &self,
        operation: &impl Operation,
        input: impl Into<Source<'a>>,
    ) -> Result<(f64, AnyArray)> {
        let input = self.place(input)?;
        let mut out = self.allocate(&operation.output(&input.source())?)?;
        let ms =
            self.time(|| operation.run_into(&self.device, input.source(), out.target()).map(drop))?;
        Ok((ms, out.to_host()?))
    }

    /// Times `operation`, and checks that its output is within `tolerance` of the CPU back end's.
    pub fn time_against_cpu<'a>(
        &self,
        operation: &impl Operation,
        input: impl Into<Source<'a>>,
        tolerance: f32,
    ) -> Result<f64> {
        let input = input.into();
        let (ms, got) = self.time_operation(operation, input.clone())?;
        let mut expected = AnyArray::allocate(&input, &operation.output(&input)?)?;
        operation.run_into(&Device::cpu(), input, &mut expected)?;
        require_close(&got, &expected, tolerance).map(|()| ms)
    }
}

fn median_ms(mut seconds: impl FnMut() -> oxel::Result<f64>) -> Result<f64> {
    seconds()?;
    let mut times = Vec::new();
    while times.len() < 3 || (times.len() < 21 && times.iter().sum::<f64>() < 0.25) {
        times.push(seconds()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2] * 1e3)
}

/// Fails unless the arrays have one shape and, as `f32`, differ by at most `tolerance`.
pub fn require_close<'a>(
    got: impl Into<Source<'a>>,
    expected: impl Into<Source<'a>>,
    tolerance: f32,
) -> Result<()> {
    let (got, expected) = (got.into().to_array::<f32>()?, expected.into().to_array::<f32>()?);
    ensure!(
        got.shape() == expected.shape(),
        "the shape is {:?}, not {:?}",
        got.shape(),
        expected.shape()
    );
    let agree =
        ndarray::Zip::from(&got).and(&expected).map_collect(|a, b| (a - b).abs() <= tolerance);
    let (Some(flags), Some(got), Some(expected)) =
        (agree.as_slice(), got.as_slice(), expected.as_slice())
    else {
        unreachable!("new arrays are row-major");
    };
    match flags.iter().position(|&agrees| !agrees) {
        Some(at) => anyhow::bail!("element {at} is {}, not {}", got[at], expected[at]),
        None => Ok(()),
    }
}
