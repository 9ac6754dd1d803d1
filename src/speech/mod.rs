//! Speech over an OpenAI-compatible audio endpoint, with the user's own programs for the microphone
//! and the speaker. None of it is a tool, so no model is ever offered it.

pub mod devices;
pub mod endpoint;
mod spoken;

pub use spoken::spoken;
