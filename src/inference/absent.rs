//! Takes the engine's place in a build without the feature, so that the rest compiles the same.

use std::path::Path;

use anyhow::Result;

/// Nothing here can tell what a build with the feature would run.
pub fn check(_: &Path) -> Result<()> {
    Ok(())
}

pub enum Model {}

impl Model {
    pub fn load(_: &Path) -> Result<Self> {
        Err(super::available().expect_err("the feature is off"))
    }

    pub fn embed(&self, _: &[String], _: &dyn Fn() -> bool) -> Result<Vec<Vec<f32>>> {
        match *self {}
    }

    pub fn rerank(&self, _: &str, _: &[String], _: &dyn Fn() -> bool) -> Result<Vec<f32>> {
        match *self {}
    }
}
