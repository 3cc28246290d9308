//! Analyses, passes and the pipelines that order them.
