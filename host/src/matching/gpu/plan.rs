//! Picks a kernel of the tensor-core engine and the size of its tiles, unless transforms are faster.

use super::transforms;
use crate::{
    DType,
    device::Properties,
    matching::{job::Job, mask::Mask},
};
use kernels_gpu::matching::{
    direct::{
        BYTE_ROWS, Layout, Levels, SHORT_ROWS, WIDE_ROWS, banded_layout, colour_layout,
        general_layout, narrow_layout, slim_layout, weighted_layout,
    },
    search::{Search, volume},
};
use std::cell::OnceCell;

// Costs are in the least time of a tensor-core product for a row of windows, measured on an H100.

/// That time, for one window.
const SECONDS_A_PRODUCT: f64 = 6.3e-14;

/// What loading and scoring cost, for each digit of a pixel.
const OVERHEAD: f64 = 65.0;

/// The height from which a 2D template saves more by slim products than their kernel costs.
const LEAST_SLIM_HEIGHT: usize = 48;

/// The most that products may cost. Past that, even a lone block is slower than transforms.
const MOST_PRODUCTS: f64 = 1900.0;

/// The least that transforms cost for a window.
const LEAST_TRANSFORMS: f64 = 350.0;

/// The blocks for each multiprocessor from which taller tiles pay.
const BUSY: usize = 6;

/// A kernel of the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    /// `match_colours`, which combines the channels itself.
    Colours,
    /// `match_narrow`.
    Narrow,
    /// `match_directly` with [`BYTE_ROWS`].
    Tall,
    /// The same, but it combines the channels itself.
    Pooled,
    /// `match_directly` with slim products.
    Slim,
    /// `match_directly` with [`SHORT_ROWS`].
    Short,
    /// `match_directly` with [`WIDE_ROWS`].
    Wide,
    /// `match_banded`.
    Banded,
    /// `match_weighted`.
    Weighted,
}

impl Kernel {
    /// What a product costs with a template of this type.
    fn product_cost(self, template: DType, is_masked: bool) -> f64 {
        match self {
            // A template of floats seldom needs the lowest of its three digits.
            Self::Wide if template.is_float() => 0.8,
            Self::Wide => 1.3,
            Self::Weighted => 1.5,
            Self::Banded if is_masked => 1.1,
            // The layout does not count the products with the band of ones.
            Self::Banded => 2.3,
            Self::Colours | Self::Narrow | Self::Tall | Self::Pooled | Self::Slim | Self::Short => {
                1.0
            }
        }
    }

    /// What each further slice of the template adds to the [`OVERHEAD`].
    fn slice_overhead(self) -> f64 {
        if self == Self::Slim { 15.0 } else { 25.0 }
    }

    /// Whether it leaves one score a window, whatever the channels.
    pub fn combines(self) -> bool {
        matches!(self, Self::Colours | Self::Pooled)
    }
}

/// A kernel, and the layout that was made for it. All but [`Kernel::Wide`] take only bytes.
pub struct Plan {
    pub kernel: Kernel,
    pub layout: Layout,
    /// The whole numbers that stand for the mask.
    pub weights: Option<Vec<u32>>,
}

impl Plan {
    pub fn new(card: &Properties, job: &Job, mask: Option<&Mask>) -> Option<Self> {
        let (image, template) = (job.image.dtype().pixel(), job.template.dtype().pixel());
        let has_bytes = (image, template) == (DType::U8, DType::U8);
        let judge = Judge {
            card,
            search: &job.search,
            digits: with_pixel!(image, T => <T as Levels>::DIGITS),
            template,
            is_masked: mask.is_some(),
            transforms: OnceCell::new(),
        };
        match mask {
            Some(mask) if has_bytes => judge.weighted(Some(mask.whole_weights()?)),
            Some(_) => None,
            None if has_bytes => judge.bytes().or_else(|| judge.weighted(None)),
            None => {
                let layout = with_pixel!(image, T => with_pixel!(template, L => {
                    general_layout::<T, L> as fn(&Search, usize) -> _
                }));
                let tallest = judge.tallest(2, 4, |turns| layout(&job.search, turns * WIDE_ROWS));
                judge.plan(Kernel::Wide, tallest)
            }
        }
    }
}

/// Weighs up the layouts of one search.
struct Judge<'a> {
    card: &'a Properties,
    search: &'a Search,
    /// The digits of a pixel.
    digits: usize,
    template: DType,
    is_masked: bool,
    /// What transforms would cost, which takes a while to work out.
    transforms: OnceCell<f64>,
}

impl Judge<'_> {
    /// The plan for bytes without a mask.
    fn bytes(&self) -> Option<Plan> {
        let search = self.search;
        let is_shared = |layout: &Layout| self.fits(layout, 3);
        let fills_card = |layout: &Layout| layout.blocks as usize >= self.card.multiprocessors;
        let colours = colour_layout(search).filter(|_| search.channels > 1).filter(fills_card);
        let general = |rows| general_layout::<u8, u8>(search, rows);
        let narrow = || self.tallest(2, 4, |turns| narrow_layout(search, turns));
        let [depth, height, _] = search.template;
        let slim = || slim_layout(search).filter(|_| depth > 1 || height >= LEAST_SLIM_HEIGHT);
        let tall = || general(BYTE_ROWS).filter(fills_card);
        // A pool holds moments for whole tiles, and thin maps would leave most of it empty.
        let is_dense = |layout: &Layout| layout.room() <= 2 * search.windows();
        let pooled = || tall().filter(|_| search.channels > 1).filter(is_dense);
        self.plan(Kernel::Colours, colours.filter(is_shared))
            .or_else(|| self.plan(Kernel::Narrow, narrow().filter(is_shared)))
            .or_else(|| self.plan(Kernel::Slim, slim().filter(fills_card)))
            .or_else(|| self.plan(Kernel::Pooled, pooled()))
            .or_else(|| self.plan(Kernel::Tall, tall()))
            .or_else(|| self.plan(Kernel::Short, general(SHORT_ROWS)))
    }

    fn weighted(&self, weights: Option<Vec<u32>>) -> Option<Plan> {
        let (greatest, total) = match &weights {
            Some(all) => (*all.iter().max()?, all.iter().copied().map(u64::from).sum()),
            None => (1, volume(self.search.template) as u64),
        };
        let ones = weights.is_some().then_some(total);
        let banded = banded_layout(self.search, ones).filter(|_| greatest == 1);
        let weighted =
            || self.tallest(3, 3, |turns| weighted_layout(self.search, greatest, total, turns));
        let plan = self
            .plan(Kernel::Banded, banded)
            .or_else(|| self.plan(Kernel::Weighted, weighted()))?;
        Some(Plan { weights, ..plan })
    }

    /// The plan for `layout`, if it fits the card and beats transforms.
    fn plan(&self, kernel: Kernel, layout: Option<Layout>) -> Option<Plan> {
        let (search, layout) = (self.search, layout?);
        let products = layout.products(self.digits) as f64
            * kernel.product_cost(self.template, self.is_masked);
        let overhead = OVERHEAD * self.digits as f64
            + kernel.slice_overhead() * (search.template[0] - 1) as f64;
        // A volume's slices may leave room for too few blocks to hide their loads.
        let resident = (self.card.shared_per_block / layout.shared as usize).clamp(1, 3);
        let crowding = if search.template[0] > 1 { 3.0 / resident as f64 } else { 1.0 };
        let own = layout.room() as f64 * (products + overhead) * crowding;
        let least = LEAST_TRANSFORMS * search.windows() as f64
            + transforms::FIXED_SECONDS / SECONDS_A_PRODUCT;
        let is_quick = layout.shared as usize <= self.card.shared_per_block
            && products <= MOST_PRODUCTS
            && (own <= least || own <= self.transforms());
        is_quick.then_some(Plan { kernel, layout, weights: None })
    }

    /// What transforms would cost.
    fn transforms(&self) -> f64 {
        // Only the cards for data centres are as quick in `f64`, beside their tensor cores.
        let handicap = if matches!(self.card.capability, 80 | 90 | 100) { 1.0 } else { 2.0 };
        let cost = || {
            transforms::total_seconds(self.search, self.is_masked) * handicap / SECONDS_A_PRODUCT
        };
        *self.transforms.get_or_init(cost)
    }

    /// Whether a multiprocessor has the shared memory for so many `blocks`. A small one needs room for two.
    fn fits(&self, layout: &Layout, blocks: usize) -> bool {
        layout.shared as usize <= (self.card.shared_per_block / blocks).max(32 << 10)
    }

    /// The `layout` with the most turns, up to `most`, that keeps the card busy and [`fits`](Self::fits)
    /// `blocks`. Tall tiles overlap less, but take their memory from the template's cache.
    fn tallest(
        &self,
        most: usize,
        blocks: usize,
        layout: impl Fn(usize) -> Option<Layout>,
    ) -> Option<Layout> {
        let least = layout(1)?;
        let pays = |tall: &Layout| {
            tall.blocks as usize >= BUSY * self.card.multiprocessors
                && tall.room() <= least.room() + least.room() / 16
                && self.fits(tall, blocks)
        };
        (2..=most).rev().filter_map(layout).find(pays).or(Some(least))
    }
}
