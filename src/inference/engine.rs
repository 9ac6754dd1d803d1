//! What runs models, in a build that has the feature.

pub use ork_inference::{Model, check};
