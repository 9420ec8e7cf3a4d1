//! The values that a run uses: those that were given, and those that follow the noise.

use super::Job;
use crate::{Device, Result, noise::EstimateNoise, regularise::Weight};

impl Job<'_> {
    /// Takes the weight from `choose` if none was given.
    pub(crate) fn default_weight(
        &mut self,
        choose: impl FnOnce(&mut Self) -> Result<f32>,
    ) -> Result<()> {
        if self.weight.is_none() {
            self.weight = Some(choose(self)?.into());
        }
        if let Some(Weight::Uniform(weight)) = self.weight {
            self.problem.weight = self.note("weight", weight);
        }
        Ok(())
    }

    /// Sets and gives the weight that the scheme sees, and not the one that is reported.
    pub(crate) fn replace_weight(&mut self, weight: f32) -> f32 {
        self.problem.weight = weight;
        weight
    }

    /// The standard deviation of the noise, which is estimated once if it was not given.
    pub(crate) fn noise(&mut self) -> Result<f32> {
        if let Some(noise) = self.info.value("noise") {
            return Ok(noise);
        }
        // A sample of the data is not worth an upload.
        let device = if self.image.gpu().is_some() { self.device } else { &Device::cpu() };
        let noise = EstimateNoise::new().axes(self.axes).run(device, self.image.clone())?;
        Ok(self.note("noise", noise))
    }

    /// The noise, if it was given or estimated.
    pub(crate) fn known_noise(&self) -> Option<f32> {
        self.info.value("noise")
    }

    /// Whether the noise was given or estimated, and is 0.
    pub(crate) fn is_noiseless(&self) -> bool {
        self.info.value("noise") == Some(0.0)
    }

    /// Whether the weight is the number 0.
    pub(crate) fn is_weightless(&self) -> bool {
        self.info.value("weight") == Some(0.0)
    }

    /// Sets and gives the least value of the result.
    pub(crate) fn floor(&mut self, nonnegative: bool) -> f32 {
        if nonnegative {
            self.floor = 0.0;
        }
        self.floor
    }

    /// Records a value that the run uses.
    pub(crate) fn note(&mut self, name: &'static str, value: f32) -> f32 {
        self.info.values.push((name, value));
        value
    }

    /// Makes the weight `share` of the noise, unless one was given.
    pub(crate) fn weight_or_noise(&mut self, share: f32) -> Result<()> {
        self.default_weight(|job| Ok(share * job.noise()?))
    }

    /// Records and gives the value called `name`: the `given` one, or else `share` of the noise.
    pub(crate) fn given_or_noise(
        &mut self,
        name: &'static str,
        given: Option<f32>,
        share: f32,
    ) -> Result<f32> {
        let value = given.map_or_else(|| self.noise().map(|noise| share * noise), Ok)?;
        Ok(self.note(name, value))
    }

    /// The weight, once it is settled, unless it is a map.
    pub(crate) fn uniform_weight(&self) -> Option<f32> {
        self.weight().and_then(Weight::uniform)
    }
}
