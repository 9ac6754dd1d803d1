// `llm`: names for models, and the options of a request as the host takes them.

import { callSync } from "../bridge.ts";
import { checksOf, misuse } from "../errors.ts";

export const EFFORTS: readonly Ork.Effort[] = ["low", "medium", "high", "xhigh", "max"];
const OVERRIDES = ["model", "temperature", "maxTokens", "responseFormat", "effort", "cache"];

export type Choices = Ork.LlmOverrides & { profile?: string };

export function describeModel(profile?: string): { provider: string; model: string; profiles: string[] } {
  return callSync("llm.describe", { profile });
}

export class LlmConfig implements Ork.LlmConfig {
  readonly provider: string;
  readonly model: string;
  /** Only what the script chose, so that `/model` still applies to the rest. */
  readonly #choices: Choices;

  constructor(choices: Choices) {
    const { provider, model } = describeModel(choices.profile);
    Object.assign(this, choices);
    [this.provider, this.model, this.#choices] = [provider, choices.model ?? model, choices];
  }

  static choicesOf(config: LlmConfig): Choices {
    return config.#choices;
  }

  with(overrides: Ork.LlmOverrides = {}): LlmConfig {
    const unknown = Object.keys(overrides).find((key) => !OVERRIDES.includes(key));
    if (unknown) throw misuse(`an LlmConfig has no "${unknown}"; its keys are ${OVERRIDES.join(", ")}`);
    return new LlmConfig({ ...this.#choices, ...overrides });
  }
}

const check = checksOf("llm");

export const llm: typeof globalThis.llm = {
  get default_() {
    return new LlmConfig({});
  },
  model: (name, overrides) => new LlmConfig({ model: check.text("model", name) }).with(overrides),
  profile: (name, overrides) =>
    new LlmConfig(name === "default" ? {} : { profile: check.text("profile", name) }).with(overrides),
};

function wireFormat(format: Ork.ResponseFormat | undefined): object | undefined {
  if (typeof format !== "object") return format && { type: format };
  return "schema" in format ? { type: "json_schema", name: "answer", strict: true, ...format } : format;
}

/** A call's own option beats its agent's. */
export function wireOptions(agent: Choices, call: Ork.CallOptions): object {
  const { profile, model } = call.llm instanceof LlmConfig ? LlmConfig.choicesOf(call.llm) : (call.llm ?? {});
  return {
    profile: profile ?? agent.profile,
    model: model ?? (profile ? undefined : agent.model),
    temperature: call.temperature ?? agent.temperature,
    maxTokens: call.maxTokens ?? agent.maxTokens,
    effort: call.effort ?? agent.effort,
    cache: call.cache ?? agent.cache,
    responseFormat: wireFormat(call.responseFormat ?? agent.responseFormat),
  };
}
