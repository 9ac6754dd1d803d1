//! Checks values against the JSON Schemas that scripts give.

use anyhow::{Result, anyhow};
use serde_json::Value;

pub struct Validator {
    schemas: boon::Schemas,
    root: boon::SchemaIndex,
}

impl Validator {
    pub fn new(schema: &Value) -> Result<Self> {
        const URL: &str = "ork:/schema";
        let mut compiler = boon::Compiler::new();
        let mut schemas = boon::Schemas::new();
        // The default loader would follow a `$ref` to any file.
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        let invalid = |error| anyhow!("the JSON Schema is not valid: {error:#}");
        compiler.add_resource(URL, schema.clone()).map_err(invalid)?;
        let root = compiler.compile(URL, &mut schemas).map_err(invalid)?;
        Ok(Self { schemas, root })
    }

    /// The error lists what does not fit.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.schemas.validate(value, self.root).map_err(|error| {
            let text = format!("{error}");
            let faults = text
                .lines()
                .skip(1)
                .take(8)
                .map(|line| line.trim_start_matches([' ', '-']).replace("at '': ", ""));
            faults.collect::<Vec<_>>().join("; ")
        })
    }
}
