//! The SPIR-V format.
