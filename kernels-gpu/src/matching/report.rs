//! What the host must know after a search that may go wrong.

/// The counts that an engine's kernels add to.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Report {
    /// The number of windows left unsettled, or enough of them to give up.
    pub unsettled: u64,
    /// Above 0 if the image or the template holds NaN or an infinity.
    pub not_finite: u64,
}
