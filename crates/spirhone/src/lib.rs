//! A fast SPIR-V shader optimizer.
