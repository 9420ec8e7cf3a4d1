//! The range of an image's values, and the level that a run takes off them.
//!
//! `f32` resolves a step less well the further a sample is from 0. A scheme that ignores an offset
//! therefore works on the image less its level, which the result gets back.

const SIGN: u32 = 1 << 31;
/// A level below this share of the largest magnitude would gain nothing.
const LEAST_LEVEL: f32 = 1.0 / 256.0;

/// The least and the greatest of some values. All zeros is that of none, and NaN lies beyond infinity.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Extent {
    /// How far the values reach downwards and upwards, as integers that grow with that.
    pub reaches: [u32; 2],
}

impl Extent {
    /// The extent of one value.
    #[inline(always)]
    pub fn of(value: f32) -> Self {
        let bits = value.to_bits();
        let upwards = bits ^ ((bits as i32 >> 31) as u32 | SIGN);
        Self { reaches: [!upwards, upwards] }
    }

    /// The extent of the values of both.
    #[inline(always)]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let ([down, up], [lower, higher]) = (self.reaches, other.reaches);
        Self {
            reaches: [
                if lower > down { lower } else { down },
                if higher > up { higher } else { up },
            ],
        }
    }

    /// The least and the greatest value.
    #[inline(always)]
    pub fn bounds(self) -> [f32; 2] {
        let value =
            |upwards: u32| f32::from_bits(upwards ^ ((!upwards as i32 >> 31) as u32 | SIGN));
        [value(!self.reaches[0]), value(self.reaches[1])]
    }

    /// Whether all values are numbers from `floor` to `ceiling`.
    #[inline(always)]
    pub fn is_within(self, [floor, ceiling]: [f32; 2]) -> bool {
        let [least, greatest] = self.bounds();
        (least >= floor) & (greatest <= ceiling)
    }

    /// Whether all values are finite.
    pub fn is_finite(self) -> bool {
        self.is_within([f32::MIN, f32::MAX])
    }

    /// The offset that all values share, or 0. It comes off each of them exactly, and leaves none larger.
    #[inline(always)]
    pub fn level(self) -> f32 {
        let [least, greatest] = self.bounds();
        let (near, far) = if least > 0.0 { (least, greatest) } else { (greatest, least) };
        // This rounds to a multiple of the spacing of `f32` at the far end.
        let level = (near + far) - far;
        let is_shared = (least > 0.0) | (greatest < 0.0);
        let is_worthwhile = level.is_finite() & (level.abs() >= LEAST_LEVEL * far.abs());
        if is_shared & is_worthwhile { level } else { 0.0 }
    }
}
