//! Runs and compares modules.
