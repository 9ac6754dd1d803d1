// `stateMachine`.

import { checksOf, misuse } from "./errors.ts";

export const stateMachine: typeof globalThis.stateMachine = (definition) => {
  const { name = "machine", initial, states } = definition;
  type State = typeof initial;
  const declared = Object.entries<Ork.MachineState<State>>(checksOf("stateMachine").object("states", states));
  const faults = Object.hasOwn(states, initial) ? [] : [`the initial state "${initial}" is not declared`];
  for (const [from, { transitions = {} }] of declared) {
    for (const [event, { target }] of Object.entries(transitions)) {
      if (!Object.hasOwn(states, target))
        faults.push(`"${event}" leads from "${from}" to "${target}", which is not declared`);
    }
  }
  if (faults.length > 0) throw misuse(`stateMachine "${name}": ${faults.join("; ")}`);
  let current = initial;
  return {
    name,
    get current() {
      return current;
    },
    async send(event, payload) {
      const state = current;
      const { transitions = {}, onExit } = states[state];
      const transition = Object.hasOwn(transitions, event) ? transitions[event] : undefined;
      // Another event may have moved the machine while the guard was waited for.
      if (
        !transition ||
        (transition.guard && !(await transition.guard({ state, payload }))) ||
        current !== state
      )
        return current;
      if (onExit) await onExit({ state, payload });
      if (current !== state) return current;
      current = transition.target;
      await states[current].onEntry?.({ state: current, payload });
      return current;
    },
  };
};
