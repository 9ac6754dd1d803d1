// The tools that the conformance suite calls by name, written as any user's would be.

function tool(name: string, execute: (input: unknown, ctx: Ork.CommandContext) => unknown, schema?: object) {
  defineTool({ name, description: name, access: "read", schema: schema ?? { type: "object" }, execute });
}

const text = { type: "text", text: "Some text" };
const image = { type: "image", mimeType: "image/png", data: btoa("png") };
const audio = { type: "audio", mimeType: "audio/wav", data: btoa("wav") };
const resource = {
  type: "resource",
  resource: { uri: "test://note", mimeType: "text/plain", text: "A note" },
};
const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
const ask = (_: unknown, ctx: Ork.CommandContext) => ctx.prompt({ message: "What is your name?" });

async function log(_: unknown, ctx: Ork.CommandContext) {
  for (const line of ["first", "second", "third"]) {
    ctx.log.info(line);
    await pause();
  }
  return "logged";
}

tool("test_simple_text", () => "Some text");
tool("test_image_content", () => ({ content: [image] }));
tool("test_audio_content", () => ({ content: [audio] }));
tool("test_embedded_resource", () => ({ content: [resource] }));
tool("test_multiple_content_types", () => ({ content: [text, image, resource] }));
tool("test_error_handling", () => Promise.reject(new Error("it always fails")));
tool("test_tool_with_logging", log);
tool("test_logging_tool", log);
tool("test_reconnection", () => pause().then(() => "done"));
tool("test_tool_with_progress", async (_, ctx) => {
  const progress = ctx.progress({ label: "work", total: 100 });
  for (const step of [0, 50, 100]) {
    progress.set(step);
    await pause();
  }
  return "done";
});
tool("test_elicitation", ask);
tool("test_streaming_elicitation", ask);
tool("test_input_required_result_elicitation", ask);
tool("test_input_required_result_tampered_state", ask);
tool(
  "test_input_required_result_request_state",
  async (_, ctx) => `state-ok ${await ctx.prompt({ type: "confirm", message: "Go on?" })}`,
);
tool("test_input_required_result_multi_round", async (input, ctx) => [
  await ask(input, ctx),
  await ask(input, ctx),
]);
tool("test_custom_headers", () => "ok", {
  type: "object",
  properties: { region: { type: "string", "x-mcp-header": "Region" } },
});
tool("json_schema_2020_12_tool", () => "ok", {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "object" } },
  properties: { address: { $ref: "#/$defs/address" } },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { required: ["address"] },
  // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
});
