//! What a method declares. The command and Python learn all methods from this alone.

use super::{Info, Job, Penalty, Regulariser, methods};
use crate::{Error, Result};
use std::fmt::{self, Debug, Display};

/// What sets one [`Regulariser`] apart from the others.
pub trait Method: Debug + Send + Sync {
    /// Its name, its defaults and the arrays that it takes.
    fn about(&self) -> About;

    /// Its own parameters.
    fn parameters(&mut self) -> Vec<Parameter<'_>>;

    #[doc(hidden)]
    fn solver(&self) -> &dyn Solver;
}

/// A method's checks, and the way from its parameters to its scheme.
pub trait Solver {
    /// Checks that each parameter has a meaning.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Checks that the steps are stable on `axes` spatial axes, as far as the given values show.
    fn check_stability(&self, _weight: Option<f32>, _axes: usize) -> Result<()> {
        Ok(())
    }

    /// Settles the defaults, and runs the scheme.
    fn solve(&self, job: Job) -> Result<Info>;
}

/// The facts about a [`Method`] that no parameter changes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct About {
    /// The name of its Python function, such as `"fgp_tv"`.
    pub name: &'static str,
    /// The default of [`Regulariser::iterations`].
    pub iterations: u32,
    /// The default of [`Regulariser::tolerance`].
    pub tolerance: f32,
    /// Whether its weight may be a [map](super::Weight::Map).
    pub takes_map: bool,
    /// Whether it needs a [`Regulariser::reference`].
    pub needs_reference: bool,
}

impl About {
    pub(super) const fn new(name: &'static str, iterations: u32, tolerance: f32) -> Self {
        Self { name, iterations, tolerance, takes_map: false, needs_reference: false }
    }

    pub(super) const fn with_maps(self) -> Self {
        Self { takes_map: true, ..self }
    }
}

/// One parameter of a [`Regulariser`], to read or set by its name.
#[derive(Debug)]
#[non_exhaustive]
pub struct Parameter<'a> {
    /// The name of its field, its setter and its Python argument.
    pub name: &'static str,
    /// What it means.
    pub about: &'static str,
    /// Where it is kept.
    pub value: Slot<'a>,
}

/// The place of a [`Parameter`]'s value.
#[derive(Debug)]
pub enum Slot<'a> {
    /// A whole number.
    Count(&'a mut u32),
    /// A real number.
    Number(&'a mut f32),
    /// A real number, or none to leave the choice to the method.
    Optional(&'a mut Option<f32>),
    /// Yes or no.
    Flag(&'a mut bool),
    /// One of the penalties of nonlinear diffusion.
    Penalty(&'a mut Penalty),
}

macro_rules! slots {
    ($($variant:ident($type:ty)),*) => {$(
        impl<'a> From<&'a mut $type> for Slot<'a> {
            fn from(value: &'a mut $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}
slots!(Count(u32), Number(f32), Optional(Option<f32>), Flag(bool), Penalty(Penalty));

/// The value, or nothing if it is left to the method.
impl Display for Slot<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => write!(formatter, "{count}"),
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Optional(Some(number)) => write!(formatter, "{number}"),
            Self::Optional(None) => Ok(()),
            Self::Flag(flag) => write!(formatter, "{flag}"),
            Self::Penalty(penalty) => write!(formatter, "{penalty}"),
        }
    }
}

/// A regulariser whose method is chosen at run time.
///
/// ```
/// use oxel::{Device, Operation, ndarray::Array2, regularise::AnyRegulariser};
///
/// let image = Array2::from_shape_fn((8, 8), |(y, x)| ((y + x) % 2) as f32);
/// let smooth = AnyRegulariser::named("pd_tv")?.weight(1.0).run(&Device::auto(), &image)?;
/// assert!((smooth[[4, 4]] - 0.5).abs() < 0.01);
/// # Ok::<(), oxel::Error>(())
/// ```
pub type AnyRegulariser<'a> = Regulariser<'a, Box<dyn Method>>;

impl AnyRegulariser<'_> {
    /// Every method, with its defaults.
    pub fn all() -> Vec<Self> {
        methods::all().into_iter().map(Self::of).collect()
    }

    /// The method whose [`About::name`] is `name`, with its defaults.
    pub fn named(name: &str) -> Result<Self> {
        let found = methods::all().into_iter().find(|method| method.about().name == name);
        found.map(Self::of).ok_or_else(|| {
            let names: Vec<_> = methods::all().iter().map(|method| method.about().name).collect();
            Error::argument("method", format!("{name:?}"), format!("one of {names:?}"))
        })
    }
}

impl<M: Method> Regulariser<'_, M> {
    /// The parameters that are not arrays, beginning with those that every method has. A
    /// [weight](Regulariser::weight) is not among them.
    pub fn parameters(&mut self) -> Vec<Parameter<'_>> {
        let shared = [
            ("noise", "The noise's standard deviation, if it is known.", (&mut self.noise).into()),
            ("iterations", "The most iterations.", (&mut self.iterations).into()),
            (
                "tolerance",
                "Stop once a step is this share of the distance from the input; 0 never stops.",
                (&mut self.tolerance).into(),
            ),
        ];
        let shared = shared.map(|(name, about, value)| Parameter { name, about, value });
        shared.into_iter().chain(self.method.parameters()).collect()
    }
}

impl Method for Box<dyn Method> {
    fn about(&self) -> About {
        (**self).about()
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        (**self).parameters()
    }

    fn solver(&self) -> &dyn Solver {
        (**self).solver()
    }
}

/// Declares a method: its [`Regulariser`], its [`About`], and its parameters with their defaults.
macro_rules! method {
    (
        $(#[$summary:meta])* $regulariser:ident($method:ident) = $about:expr;
        $($(#[doc = $doc:literal])* $name:ident: $type:ty = $default:expr,)*
    ) => {
        $(#[$summary])*
        pub type $regulariser<'a> = $crate::regularise::Regulariser<'a, $method>;

        #[doc = concat!("The parameters of [`", stringify!($regulariser), "`].")]
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub struct $method {
            $($(#[doc = $doc])* pub $name: $type,)*
        }

        impl Default for $method {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl $regulariser<'_> {$(
            $(#[doc = $doc])*
            #[must_use]
            pub fn $name(mut self, value: impl Into<$type>) -> Self {
                self.method.$name = value.into();
                self
            }
        )*}

        impl $crate::regularise::Method for $method {
            fn about(&self) -> $crate::regularise::About {
                $about
            }

            fn parameters(&mut self) -> Vec<$crate::regularise::Parameter<'_>> {
                vec![$($crate::regularise::Parameter {
                    name: stringify!($name),
                    about: concat!($($doc),*).trim_start(),
                    value: (&mut self.$name).into(),
                },)*]
            }

            fn solver(&self) -> &dyn $crate::regularise::method::Solver {
                self
            }
        }
    };
}
pub(super) use method;
