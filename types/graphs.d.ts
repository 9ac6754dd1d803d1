// State machines and graphs.

declare const START: "__START__";
declare const END: "__END__";

declare function stateMachine<const State extends string>(definition: {
  name?: string;
  initial: NoInfer<State>;
  states: Record<State, Ork.MachineState<NoInfer<State>>>;
}): Ork.StateMachine<State>;

declare function stateGraph<State>(definition: Ork.GraphDefinition<State>): Ork.StateGraph<State>;

declare namespace Ork {
  type MachineHook<State, T = unknown> = (event: { state: State; payload: unknown }) => Awaitable<T>;

  interface MachineState<State> {
    transitions?: Record<string, { target: State; guard?: MachineHook<State, boolean> }>;
    onEntry?: MachineHook<State>;
    onExit?: MachineHook<State>;
  }

  interface StateMachine<State> {
    readonly name: string;
    readonly current: State;
    /** The state stays as it is for an unknown event or a false guard. */
    send(event: string, payload?: unknown): Promise<State>;
  }

  interface GraphLimits {
    maxTransitions?: number;
    maxStateVisits?: number;
    maxRetryCycles?: number;
    maxTotalDurationSeconds?: number;
  }

  interface GraphDefinition<State> {
    name?: string;
    nodes: Record<string, (state: State) => Awaitable<State>>;
    /** From `START` and from each node, to a node or `END`. */
    edges: Record<string, string | ((state: State) => Awaitable<string>)>;
    graphConfig?: GraphLimits & { circuitBreakerPreset?: "Strict" | "Default" | "Permissive" };
  }

  interface StateGraph<State> {
    readonly name: string;
    run(state: State): Promise<State>;
    runStream(state: State): AsyncIterable<{ fromNode: string; toNode: string; state: State }>;
  }
}
