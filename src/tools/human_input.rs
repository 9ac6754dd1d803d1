use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Main, Tool};
use crate::console::{Answer, Choice, Question};

/// Asks the user a question, and waits for the answer.
#[derive(Deserialize, JsonSchema)]
pub struct HumanInput {
    prompt: String,
    input_type: Option<InputType>,
    #[serde(default)]
    choices: Vec<String>,
    /// The answer when nobody gives one.
    default_value: Option<String>,
    recommended: Option<String>,
    /// A file for the user to look at first.
    edit_file_path: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum InputType {
    Text,
    Approval,
    Choice,
    Multi,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    response: String,
    values: Vec<String>,
    is_approved: Option<bool>,
    was_default: bool,
    input_type: InputType,
}

fn is_yes(text: &str) -> bool {
    ["y", "yes", "true", "approve", "approved"].contains(&text.to_lowercase().as_str())
}

impl HumanInput {
    fn question(&self, kind: InputType) -> Question {
        let message = self
            .edit_file_path
            .iter()
            .fold(self.prompt.clone(), |prompt, file| format!("{prompt}\n(see {file})"));
        let default = self.default_value.clone();
        let choice = |label: &String| Choice {
            label: label.clone(),
            description: (self.recommended.as_ref() == Some(label)).then(|| "recommended".into()),
        };
        let choices = self.choices.iter().map(choice).collect();
        let place = self.choices.iter().position(|label| Some(label) == default.as_ref());
        match kind {
            InputType::Text => Question::Text { message, default, secret: false },
            InputType::Approval => {
                Question::Confirm { message, default: default.as_deref().is_some_and(is_yes) }
            }
            InputType::Choice | InputType::Multi => {
                Question::Select { message, choices, default: place, several: kind == InputType::Multi }
            }
        }
    }
}

impl Tool for HumanInput {
    const NAME: &'static str = "human_input";
    const MAIN: Main = Main::Text("prompt");
    type Output = Output;

    async fn run(self, call: &Call) -> Result<Output> {
        let kind = self.input_type.unwrap_or(if self.choices.is_empty() {
            InputType::Text
        } else {
            InputType::Choice
        });
        ensure!(
            !self.choices.is_empty() || matches!(kind, InputType::Text | InputType::Approval),
            "this input_type needs choices"
        );
        let mut answer = call.caller.ask(self.question(kind)).await;
        if answer.is_none() && self.default_value.is_none() && !call.caller.console().interactive() {
            answer = crate::journal::await_answer(&self.question(kind)).await;
        }
        let values = match answer.clone() {
            Some(Answer::Text(text)) => vec![text],
            Some(Answer::Confirm(yes)) => vec![if yes { "yes" } else { "no" }.into()],
            Some(Answer::Select(places)) => {
                places.into_iter().map(|place| self.choices[place].clone()).collect()
            }
            _ => vec![self.default_value.context("nobody answered, and the question has no default_value")?],
        };
        let response = values.join(", ");
        let is_approved = (kind == InputType::Approval).then(|| is_yes(&response));
        Ok(Output { response, values, is_approved, was_default: answer.is_none(), input_type: kind })
    }
}
