use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mounts::{Mount, Rights};
use crate::tools::{Call, Tool};

/// Lists the folders that the file tools can reach.
#[derive(Deserialize, JsonSchema)]
pub struct ListMounts {}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    success: bool,
    mounts: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    virtual_path: String,
    access: Rights,
    overrides: Vec<Exception>,
}

#[derive(Serialize, JsonSchema)]
struct Exception {
    path: String,
    access: Rights,
}

impl Tool for ListMounts {
    const NAME: &'static str = "list_mounts";
    type Output = Output;

    async fn run(self, call: &Call) -> Result<Output> {
        let mounts = &call.services.mounts;
        let listed = |mount: &Mount| {
            let overrides = mount.overrides.iter().map(|(real, access)| Exception {
                path: mounts.virtualise(&real.to_string_lossy()),
                access: *access,
            });
            Listed { virtual_path: mount.name.clone(), access: mount.rights, overrides: overrides.collect() }
        };
        Ok(Output { success: true, mounts: mounts.all().iter().map(listed).collect() })
    }
}
