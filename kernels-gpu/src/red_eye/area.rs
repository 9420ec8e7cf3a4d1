//! Rectangles of a photograph.

/// The shape of a photograph, whose channels come last.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Frame {
    /// The number of rows.
    pub height: usize,
    /// The number of columns.
    pub width: usize,
    /// 3, or 4 with alpha.
    pub channels: usize,
}

impl Frame {
    /// The number of pixels.
    #[inline(always)]
    pub fn pixels(&self) -> usize {
        self.height * self.width
    }

    /// The index of a pixel.
    #[inline(always)]
    pub fn index(&self, [y, x]: [u32; 2]) -> usize {
        y as usize * self.width + x as usize
    }
}

/// A rectangle of fewer than 2^32 pixels.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Area {
    /// The first row and column.
    pub corner: [u32; 2],
    /// The number of rows and of columns.
    pub sides: [u32; 2],
}

impl Area {
    /// Calls `visit` with pixel number `first` and every `step`-th after it, in row-major order.
    #[inline(always)]
    pub fn for_each(&self, first: u32, step: u32, mut visit: impl FnMut([u32; 2])) {
        let ([top, left], [rows, columns]) = (self.corner, self.sides);
        let mut index = first;
        while index < rows * columns {
            visit([top + index / columns.max(1), left + index % columns.max(1)]);
            index += step;
        }
    }
}

/// The squared distance of a pixel from `centre`.
#[inline(always)]
pub fn squared_distance([y, x]: [u32; 2], centre: [f32; 2]) -> f32 {
    let (down, across) = (y as f32 - centre[0], x as f32 - centre[1]);
    down * down + across * across
}
