// What a crew can declare about its topics and queues.

/** The crew's links, or the closed policy, leave out a topic or queue. */
declare var EventLinkError: Ork.ErrorClass<{
  crewName: string;
  eventName: string;
  direction: keyof Ork.Links;
}>;
/** A schema is not registered, or a message does not fit it. */
declare var EventSchemaError: Ork.ErrorClass<{ eventName: string; schemaId: string }>;

declare namespace Ork {
  /** Names of topics and queues, in which `*` is any text. */
  interface Links {
    /** For `publish` and `push`. */
    send?: readonly string[];
    /** For `subscribe`, `pop`, `peek` and `kick`. */
    receive?: readonly string[];
  }

  interface EventOptions {
    /** An id given to `eventSchema`. From now on every message must fit it, whoever sends it. */
    schema?: string;
  }

  interface CrewBuilder {
    /** The only topics and queues that the crew may use. */
    links(links: Links): this;
    /** Registers a JSON Schema that topics and queues can name. */
    eventSchema(id: string, schema: object): this;
  }
}
