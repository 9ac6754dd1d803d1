// The session's to-do list, which the model and the user both keep.

export interface Todo {
  text: string;
  status: "pending" | "in_progress" | "done";
}

const MARKS = { pending: "[ ]", in_progress: "[>]", done: "[x]" };

export function todos(): Todo[] {
  return JSON.parse(services.get("session").state("todos") ?? "[]");
}

/** Gives the list as text. */
export function saveTodos(list: Todo[]): string {
  services.get("session").setState("todos", JSON.stringify(list));
  return (
    list.map(({ text, status }, place) => `${place + 1}. ${MARKS[status]} ${text}`).join("\n") || "No to-dos."
  );
}
