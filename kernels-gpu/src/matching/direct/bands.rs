//! Sums of bytes and their squares over a warp's narrow windows, on the tensor cores.
//!
//! A product with a band of ones sums a row across each window. Windows are the difference of two
//! totals: of the rows that have entered them, and of those that have left.

use super::layout::{CHUNK, SQUARED_PLANES, Tile};
use cuda_std::{mma::mma_m16n8k32_u8, warp::lane_id};

/// For each plane, the total of a lane's four windows.
type Totals = [[u32; 4]; SQUARED_PLANES];

/// The sums over a lane's four windows in the next row.
pub struct BandSums<'a> {
    tile: &'a Tile<u8>,
    band: [u32; 4],
    entered: Totals,
    left: Totals,
    /// The first row of the next windows.
    row: u32,
}

impl<'a> BandSums<'a> {
    /// Sums the warp's first row of windows.
    ///
    /// # Safety
    /// All lanes make the call. The tile is loaded with squares, and has two chunks.
    #[inline(always)]
    pub unsafe fn start(tile: &'a Tile<u8>) -> Self {
        let ([height, width], lane, row) = (tile.layout.template, lane_id(), tile.first_row);
        let ones_before = |end: i32| (0x0101_0101_u64 << (8 * end.clamp(0, 4)) >> 32) as u32;
        let band = [0, 1, 2, 3].map(|register| {
            let (shift, column) =
                (lane / 4 + register % 2 * 8, register / 2 * CHUNK + lane % 4 * 4);
            let start = shift as i32 - column as i32;
            ones_before(start + width as i32) ^ ones_before(start)
        });
        let mut sums =
            Self { tile, band, entered: Totals::default(), left: Totals::default(), row };
        for step in 0..tile.layout.steps {
            let second = if 2 * step + 1 < height { band } else { [0; 4] };
            for plane in 0..SQUARED_PLANES {
                // SAFETY: the caller's conditions, and a tile's rows allow for an even height.
                unsafe {
                    let ([upper, lower], total) =
                        (sums.read(plane, row + 2 * step, 1), &mut sums.entered[plane]);
                    *total = mma_m16n8k32_u8(second, lower, mma_m16n8k32_u8(band, upper, *total));
                }
            }
        }
        sums
    }

    /// Both chunks of `row` in a plane, and of the row `later`.
    ///
    /// # Safety
    /// All lanes make the call, with rows of the tile or spare ones.
    #[inline(always)]
    unsafe fn read(&self, plane: usize, row: u32, later: u32) -> [[u32; 2]; 2] {
        let lane = lane_id();
        let own = lane / 16 * later * self.tile.layout.stride + (lane % 8 + lane / 8 % 2) * CHUNK;
        // SAFETY: the caller's conditions, and rows are whole chunks.
        unsafe { self.tile.operands(self.tile.offset(plane, row) + own) }
    }

    /// The first row of the next windows.
    #[inline(always)]
    pub fn row(&self) -> u32 {
        self.row
    }

    /// The sum and the sum of squares of this lane's four windows in the next row.
    ///
    /// # Safety
    /// All lanes make the call, and the tile has that row of windows.
    #[inline(always)]
    pub unsafe fn next_row(&mut self) -> [[u32; 2]; 4] {
        let windows = core::array::from_fn(|k| {
            let sum = |plane: usize| self.entered[plane][k] - self.left[plane][k];
            [sum(0), sum(1) + 256 * sum(2)]
        });
        for plane in 0..SQUARED_PLANES {
            // SAFETY: the caller's conditions. After the tile's last windows, a spare row enters.
            unsafe {
                let [old, new] = self.read(plane, self.row, self.tile.layout.template[0]);
                self.left[plane] = mma_m16n8k32_u8(self.band, old, self.left[plane]);
                self.entered[plane] = mma_m16n8k32_u8(self.band, new, self.entered[plane]);
            }
        }
        self.row += 1;
        windows
    }
}
