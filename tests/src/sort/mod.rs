mod examples;
mod huge;
mod kernels;
mod keys;
mod properties;
mod reference;
