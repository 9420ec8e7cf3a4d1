mod accuracy;
mod arguments;
mod bytes;
mod peaks;
mod reference;
mod scores;
