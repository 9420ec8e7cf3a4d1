mod accuracy;
mod arguments;
mod peaks;
mod reference;
mod scores;
