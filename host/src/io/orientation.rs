//! Turns pictures upright.

use image::metadata::Orientation;

use super::{Picture, PixelSize};

impl Picture<'_> {
    /// Undoes the orientation in an EXIF block, and takes its pixel size for want of another.
    pub(super) fn upright_by_exif(mut self, exif: Option<&[u8]>) -> Self {
        let exif = exif.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(exif));
        if !self.pixel_size.as_ref().is_some_and(PixelSize::has_unit) {
            self.pixel_size = exif.and_then(super::tiff::exif_size).or(self.pixel_size);
        }
        self.upright(exif.and_then(Orientation::from_exif_chunk).map_or(1, Orientation::to_exif))
    }

    /// Undoes a TIFF or EXIF orientation, 1 to 8, so that row 0 is the top as displayed.
    pub(super) fn upright(mut self, orientation: u8) -> Self {
        let Some(y) = self.sides().len().checked_sub(2) else { return self };
        let x = y + 1;
        if orientation > 1 {
            self.notes.georeference = None;
        }
        if (5..=8).contains(&orientation) {
            self.samples = self.samples.with_axis_moved(x, y);
            if let Some(size) = &mut self.pixel_size {
                (size.y, size.x) = (size.x, size.y);
            }
        }
        let flipped: &[usize] = match orientation {
            2 | 6 => &[x],
            3 | 7 => &[y, x],
            4 | 8 => &[y],
            _ => &[],
        };
        self.samples = flipped.iter().fold(self.samples, |samples, &axis| samples.flipped(axis));
        self
    }
}
