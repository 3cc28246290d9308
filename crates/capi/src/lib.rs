//! Spirhone's C library. The comments on what is public become those of `include/spirhone.h`.

// The header states once what every function asks of its pointers.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod arguments;
mod context;
mod link;
mod optimize;
mod preamble;
mod specialize;
mod status;
mod verify;
