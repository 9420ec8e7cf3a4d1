//! What a warp finds outside the image.

/// The rule for pixels outside the image, shown for those left of a row `a b c d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    not(target_os = "cuda"),
    derive(strum::Display, strum::EnumString, strum::VariantNames),
    strum(serialize_all = "snake_case")
)]
#[repr(u32)]
pub enum Border {
    /// The fill value.
    #[default]
    Constant,
    /// `a a a`
    Edge,
    /// `c b a`
    Reflect,
    /// `d c b`
    Mirror,
    /// `b c d`
    Wrap,
}

impl Border {
    /// The distance after which an axis of `side` pixels repeats, if it does.
    #[inline(always)]
    pub fn period(self, side: i32) -> Option<i32> {
        match self {
            Self::Constant | Self::Edge => None,
            Self::Reflect => Some(2 * side),
            Self::Mirror => Some((2 * side - 2).max(1)),
            Self::Wrap => Some(side),
        }
    }

    /// The pixel that stands for `index` on an axis of `side` pixels, or `None` for the fill.
    #[inline(always)]
    pub fn resolve(self, index: i32, side: i32) -> Option<u32> {
        if (index as u32) < side as u32 {
            Some(index as u32)
        } else if self == Self::Constant {
            None
        } else {
            Some(self.fold(index, side) as u32)
        }
    }

    #[inline(always)]
    fn fold(self, index: i32, side: i32) -> i32 {
        let Some(period) = self.period(side) else { return index.max(0).min(side - 1) };
        // Negative indices count back from the end of a period.
        let (distance, length) = (index.max(!index) as u32, (period as u32).max(1));
        // Most indices are within two periods, and need no division.
        let remainder = match distance / 2 < length {
            true => distance.min(distance.wrapping_sub(length)),
            false => distance % length,
        } as i32;
        let phase = if index < 0 { period - 1 - remainder } else { remainder };
        if phase < side { phase } else { period - phase - i32::from(self == Self::Reflect) }
    }
}
