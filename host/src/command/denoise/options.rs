//! An option for each parameter of the iterative methods, made from what the methods declare.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::command::names::{dashed, one_of};
use crate::regularise::{AnyRegulariser, Method, Parameter, Penalty, Slot};

/// The parameters that the command line gives.
pub struct Options(ArgMatches);

/// One method's view of an option.
struct Use {
    method: &'static str,
    about: &'static str,
    /// Empty where the method chooses.
    default: String,
}

/// Each option once, with the methods that have it.
fn options() -> Vec<(Arg, Vec<Use>)> {
    let mut options: Vec<(Arg, Vec<Use>)> = Vec::new();
    for mut regulariser in AnyRegulariser::all() {
        let method = regulariser.method.about().name;
        for parameter in regulariser.parameters() {
            let default = match &parameter.value {
                Slot::Flag(_) => String::new(),
                value => value.to_string(),
            };
            let used = Use { method, about: parameter.about, default };
            match options.iter_mut().find(|(option, _)| option.get_id() == parameter.name) {
                Some((_, uses)) => uses.push(used),
                None => options.push((option(&parameter), vec![used])),
            }
        }
    }
    options
}

fn option(parameter: &Parameter) -> Arg {
    // A switch says the opposite of the default.
    let long = match (&parameter.value, parameter.name) {
        (Slot::Flag(true), "isotropic") => "anisotropic".to_owned(),
        (Slot::Flag(true), name) => format!("no-{}", dashed(name)),
        (_, name) => dashed(name),
    };
    let option = Arg::new(parameter.name).long(&*long.leak());
    match parameter.value {
        Slot::Count(_) => option.value_parser(value_parser!(u32)).value_name("COUNT"),
        Slot::Number(_) | Slot::Optional(_) => {
            option.value_parser(value_parser!(f32)).value_name("NUMBER")
        }
        Slot::Flag(_) => option.action(ArgAction::SetTrue),
        Slot::Penalty(_) => option.value_parser(one_of::<Penalty>()).value_name("NAME"),
    }
}

/// A line for each meaning of an option, which ends with the methods and their defaults.
fn help(uses: &mut [Use]) -> String {
    uses.sort_by_key(|used| used.about);
    let line = |alike: &[Use]| {
        let methods = alike.iter().map(|used| format!("{} {}", dashed(used.method), used.default));
        let methods: Vec<_> = methods.map(|method| method.trim_end().to_owned()).collect();
        format!("{} [{}]", alike[0].about.trim_end_matches('.'), methods.join(", "))
    };
    uses.chunk_by(|a, b| a.about == b.about).map(line).collect::<Vec<_>>().join("\n")
}

impl Options {
    /// Each option's name, whether it is given, and the methods that have it.
    pub fn uses(&self) -> impl Iterator<Item = (String, bool, Vec<&'static str>)> {
        options().into_iter().map(|(option, uses)| {
            let name = option.get_long().unwrap_or_default().to_owned();
            let source = self.0.value_source(option.get_id().as_str());
            let is_given = source == Some(clap::parser::ValueSource::CommandLine);
            (name, is_given, uses.iter().map(|used| used.method).collect())
        })
    }

    /// Puts the options that are given in place of the defaults of `regulariser`.
    pub fn configure(&self, regulariser: &mut AnyRegulariser) {
        for Parameter { name, value, .. } in regulariser.parameters() {
            match value {
                Slot::Count(count) => *count = self.get(name).unwrap_or(*count),
                Slot::Number(number) => *number = self.get(name).unwrap_or(*number),
                Slot::Optional(number) => *number = self.get(name),
                Slot::Flag(flag) => *flag ^= self.0.get_flag(name),
                Slot::Penalty(penalty) => *penalty = self.get(name).unwrap_or(*penalty),
            }
        }
    }

    fn get<T: Copy + Send + Sync + 'static>(&self, name: &str) -> Option<T> {
        self.0.get_one(name).copied()
    }
}

impl Args for Options {
    fn augment_args(command: Command) -> Command {
        command.args(options().into_iter().map(|(option, mut uses)| option.help(help(&mut uses))))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Options {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
