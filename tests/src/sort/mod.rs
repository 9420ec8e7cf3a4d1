mod examples;
mod huge;
mod keys;
mod properties;
mod reference;
