import { saveTodos, todos } from "../lib/todos.ts";

defineCommand({
  name: "tasks",
  description: "Show or change the to-do list, and show the questions that wait",
  args: {
    action: { type: "string", choices: ["show", "add", "done", "clear"], default: "show" },
    text: { type: "string[]" },
  },
  handler({ action, text }, ctx) {
    const list = action === "clear" ? [] : todos();
    const chosen = list[Number(text[0]) - 1];
    if (action === "add" && text.length > 0) list.push({ text: text.join(" "), status: "pending" });
    else if (action === "done" && chosen) chosen.status = "done";
    else if (action === "add" || action === "done")
      return ctx.fail("usage: /tasks add <text>, or /tasks done <number>");
    const waiting = services
      .get("approvals")
      .list()
      .map(({ taskId, command, tool }) => `Waiting: ${taskId ?? command} wants ${tool}`);
    return ctx.continue([saveTodos(list), ...waiting].join("\n"));
  },
});
