//! Sums of bytes and their squares over a warp's windows, on the tensor cores.
//!
//! Products with a band of ones sum a row across each window, two chunks at a time. Windows are the
//! difference of two totals: of the rows that have entered them, and of those that have left.

use super::layout::{CHUNK, SQUARED_PLANES, Tile};
use cuda_std::{bits::opaque, mma::mma_m16n8k32_u8, warp::lane_id};

/// For each plane, the total of a lane's four windows.
type Totals = [[u32; 4]; SQUARED_PLANES];

/// The sums over a lane's four windows in the next row.
pub struct BandSums<'a> {
    tile: &'a Tile<u8>,
    /// The band in the first two chunks.
    band: [u32; 4],
    entered: Totals,
    left: Totals,
    /// The first row of the next windows.
    row: u32,
}

/// A lane's share of the matrix whose row `r` has ones up to column `r + end`.
#[inline(always)]
fn ones_before(end: i32) -> [u32; 4] {
    let own = 8 * (end + (lane_id() / 4) as i32 - (lane_id() % 4 * 4) as i32);
    [0, 8, -16, -8].map(|shift| (0x0101_0101_u64 << (own + 8 * shift).clamp(0, 32) >> 32) as u32)
}

impl<'a> BandSums<'a> {
    /// Sums the warp's first row of windows.
    ///
    /// # Safety
    /// All lanes make the call, and the tile is loaded with squares.
    #[inline(always)]
    pub unsafe fn start(tile: &'a Tile<u8>) -> Self {
        let ([height, width], row) = (tile.layout.template, tile.first_row);
        let (starts, ends) = (ones_before(0), ones_before(width as i32));
        let (band, mut entered) =
            (core::array::from_fn(|k| starts[k] ^ ends[k]), Totals::default());
        let sums = Self { tile, band, entered, left: Totals::default(), row };
        sums.each_band(
            #[inline(always)]
            |chunk, band| {
                for step in 0..tile.layout.steps {
                    let second = if 2 * step + 1 < height { band } else { [0; 4] };
                    for plane in 0..SQUARED_PLANES {
                        // SAFETY: the caller's conditions, and a tile's rows allow for an even height.
                        unsafe {
                            let [upper, lower] = sums.read(plane, row + 2 * step, 1, chunk);
                            let total = mma_m16n8k32_u8(band, upper, entered[plane]);
                            entered[plane] = mma_m16n8k32_u8(second, lower, total);
                        }
                    }
                }
            },
        );
        Self { entered, ..sums }
    }

    /// Gives `work` every other chunk, with the band in that and the next.
    #[inline(always)]
    fn each_band(&self, mut work: impl FnMut(u32, [u32; 4])) {
        let (layout, mut band, mut chunk) = (&self.tile.layout, self.band, 0);
        loop {
            work(chunk, band);
            chunk += 2;
            if chunk >= layout.chunks {
                break;
            }
            // Between its ends the band is all ones, and stays as it is.
            if chunk == 2 || (chunk + 2) * CHUNK > layout.template[1] {
                band = ones_before(layout.template[1] as i32 - (opaque(chunk) * CHUNK) as i32);
            }
        }
    }

    /// A `chunk` and the next, of `row` in a plane and of the row `later`.
    ///
    /// # Safety
    /// All lanes make the call, with a chunk of the tile, and rows of it or its first spare one.
    #[inline(always)]
    unsafe fn read(&self, plane: usize, row: u32, later: u32, chunk: u32) -> [[u32; 2]; 2] {
        let lane = lane_id();
        let own = lane / 16 * later * self.tile.layout.stride + (lane % 8 + lane / 8 % 2) * CHUNK;
        // SAFETY: the caller's conditions. Rows are whole chunks, and another follows each.
        unsafe { self.tile.operands(self.tile.offset(plane, row) + own + chunk * CHUNK) }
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
        let (mut entered, mut left) = (self.entered, self.left);
        self.each_band(
            #[inline(always)]
            |chunk, band| {
                for plane in 0..SQUARED_PLANES {
                    // SAFETY: the caller's conditions. After the tile's last windows, a spare row enters.
                    unsafe {
                        let [old, new] =
                            self.read(plane, self.row, self.tile.layout.template[0], chunk);
                        left[plane] = mma_m16n8k32_u8(band, old, left[plane]);
                        entered[plane] = mma_m16n8k32_u8(band, new, entered[plane]);
                    }
                }
            },
        );
        (self.entered, self.left, self.row) = (entered, left, self.row + 1);
        windows
    }
}
