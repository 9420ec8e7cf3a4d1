//! Element types, known at run time.

use core::fmt;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum DType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    /// Read only: results are never written in half precision.
    F16,
    /// Read only, like `F16`.
    Bf16,
    F32,
    F64,
}

impl DType {
    /// The bytes in one element.
    #[inline(always)]
    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The type that an image of this type is worked on in: `U8`, `U16`, or else `F32`.
    pub const fn pixel(self) -> Self {
        match self {
            Self::U8 | Self::U16 => self,
            _ => Self::F32,
        }
    }

    /// NumPy's letter for unsigned, signed or floating-point: `u`, `i` or `f`.
    pub const fn kind(self) -> char {
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => 'f',
        }
    }

    /// The type of this [`kind`](Self::kind) and [`size`](Self::size). It is never `Bf16`.
    pub fn from_kind_and_size(kind: char, size: usize) -> Option<Self> {
        use DType::*;
        [U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64]
            .into_iter()
            .find(|dtype| (dtype.kind(), dtype.size()) == (kind, size))
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        self.kind() == 'f'
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let prefix = if *self == Self::Bf16 { "b" } else { "" };
        write!(formatter, "{prefix}{}{}", self.kind(), 8 * self.size())
    }
}

/// Evaluates `$body` with `$known` as a constant, so that each type gets its own loop.
#[macro_export]
macro_rules! with_constant {
    ($dtype:expr, $known:ident => $body:expr) => {
        $crate::with_constant!($dtype, $known, $body, U8 U16 U32 U64 I8 I16 I32 I64 F16 Bf16 F32 F64)
    };
    ($dtype:expr, $known:ident, $body:expr, $($variant:ident)*) => {
        match $dtype {$(
            $crate::array::DType::$variant => {
                const $known: $crate::array::DType = $crate::array::DType::$variant;
                $body
            }
        )*}
    };
}
