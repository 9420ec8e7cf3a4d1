//! Registers each test once for each device, and reports those that lack their device as skipped.
//!
//! `OXEL_TEST_GPU=any` makes a missing GPU a failure, and `OXEL_TEST_GPU=real` an emulated one too.

use libtest_mimic::{Arguments, Trial};
use oxel::Device;
use std::{process::ExitCode, sync::RwLock};

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Cpu,
    Gpu,
    /// Too large for the emulator.
    RealGpu,
    /// Would harm a real GPU, or relies on the emulator's checks.
    Emulator,
}

pub struct Test {
    pub name: &'static str,
    pub needs: &'static [Needs],
    pub run: fn(&Device) -> anyhow::Result<()>,
}

inventory::collect!(Test);

/// A large test has the card to itself: some need most of its memory, and some measure it.
static CARD: RwLock<()> = RwLock::new(());

/// `tests!(on Cpu, Gpu: first, second)` registers functions of type `fn(&Device) -> Result<()>`.
macro_rules! tests {
    (on $($needs:ident),+: $($function:ident),+ $(,)?) => {
        const _: () = {
            use $crate::support::runner::{Needs, Test};
            const NEEDS: &[Needs] = &[$(Needs::$needs),+];
            $(inventory::submit!(Test {
                name: concat!(module_path!(), "::", stringify!($function)),
                needs: NEEDS,
                run: $function,
            });)+
        };
    };
}

/// Whether `device` is the emulator, on which tests keep to small sizes.
pub fn is_emulated(device: &Device) -> bool {
    device.gpu().is_ok_and(|gpu| gpu.properties().name.contains("emulator"))
}

pub fn run() -> ExitCode {
    let gpu = Device::cuda(0);
    let is_real = gpu.as_ref().is_ok_and(|gpu| !is_emulated(gpu));
    match (std::env::var("OXEL_TEST_GPU").as_deref(), &gpu) {
        (Ok(_), Err(error)) => panic!("OXEL_TEST_GPU is set, but {error}"),
        (Ok("real"), _) => assert!(is_real, "OXEL_TEST_GPU is `real`, but the GPU is emulated"),
        _ => {}
    }
    let mut trials = Vec::new();
    for test in inventory::iter::<Test> {
        for &needs in test.needs {
            let (place, device) = match needs {
                Needs::Cpu => ("cpu", Some(Device::cpu())),
                Needs::Gpu => ("gpu", gpu.as_ref().ok().cloned()),
                Needs::Emulator => ("emulator", gpu.as_ref().ok().filter(|_| !is_real).cloned()),
                Needs::RealGpu => ("real_gpu", gpu.as_ref().ok().filter(|_| is_real).cloned()),
            };
            let name = format!("{}::{place}", test.name.trim_start_matches("oxel_tests::"));
            let is_skipped = device.is_none();
            let run = move || {
                let _alone = (needs == Needs::RealGpu).then(|| CARD.write());
                let _shared = (needs == Needs::Gpu).then(|| CARD.read());
                (test.run)(&device.ok_or("there is no such GPU")?)
                    .map_err(|error| format!("{error:#}").into())
            };
            trials.push(Trial::test(name, run).with_ignored_flag(is_skipped));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
