//! `oxel completions`.

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;

use super::session::Session;

const EXAMPLES: &str = "\
Examples:
  oxel completions bash > ~/.local/share/bash-completion/completions/oxel
  oxel completions zsh > ~/.zfunc/_oxel
  oxel completions fish > ~/.config/fish/completions/oxel.fish";

/// Prints a script that lets a shell complete subcommands and options
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, session: Session) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::grammar(), "oxel", &mut script);
        session.print(&String::from_utf8(script)?)
    }
}
