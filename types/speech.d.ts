declare namespace Ork {
  interface SpeechHints {
    /** As `fr`. Without it, the server tells. */
    language?: string | null;
    /** Words to spell right. */
    prompt?: string | null;
  }

  /** The endpoint of `Orkeon:Speech`. */
  interface Speech {
    hasEndpoint(): boolean;
    transcribe(path: string, hints?: SpeechHints): Promise<string>;
    /** Records and transcribes. Only for a command that the user typed as `/voice`. The times are in seconds. */
    dictate(options?: SpeechHints & { max?: number; silence?: number }): Promise<string>;
    /** Reads Markdown aloud. False if it has no words to read. */
    say(text: string, voice?: string): Promise<boolean>;
    stop(): void;
  }
}
