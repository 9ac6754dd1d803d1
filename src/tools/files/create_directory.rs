use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::{Access, Effect};
use crate::tools::{Call, Main, Tool};

/// Creates a folder, and those above it.
#[derive(Deserialize, JsonSchema)]
pub struct CreateDirectory {
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Done {
    pub success: bool,
    pub path: String,
}

impl Tool for CreateDirectory {
    const NAME: &'static str = "create_directory";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = Done;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Write(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Done> {
        call.file(0)?.create_folder()?;
        Ok(Done { success: true, path: call.file(0)?.shown.clone() })
    }
}
