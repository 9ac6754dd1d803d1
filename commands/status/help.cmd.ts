const FOOTER = `
Other text goes to the assistant, and !line to your shell. /help NAME explains a command.
For a command of your own: !ork new command NAME`;

function details({ name, usage, description, aliases, args, source }: Ork.CommandInfo): string {
  const argument = ([key, arg]: [string, Ork.Arg]) => {
    const notes = [
      arg.type,
      arg.required && "required",
      arg.default !== undefined && `default ${JSON.stringify(arg.default)}`,
    ];
    return `  --${key} (${notes.filter(Boolean).join(", ")}) ${arg.description ?? ""}`.trimEnd();
  };
  const also = aliases.length > 0 && `Also: ${aliases.map((alias) => `/${alias}`).join(" ")}`;
  return [
    `/${name} ${usage}`.trim(),
    description,
    ...Object.entries(args ?? {}).map(argument),
    also,
    `From: ${source}`,
  ]
    .filter(Boolean)
    .join("\n");
}

defineCommand({
  name: "help",
  aliases: ["h", "?", "help-cmd"],
  description: "List the commands, or explain one",
  args: { command: { type: "string" } },
  handler({ command }, ctx) {
    // A terminal folds Markdown between words.
    const showProse = (text: string) => ctx.writeBlock({ kind: "markdown", text: `${text}\n` });
    const all = services.get("commands").catalog();
    if (command) {
      const wanted = command.replace(/^\//, "").toLowerCase();
      const found = all.find(({ name, aliases }) => name === wanted || aliases.includes(wanted));
      return found ? showProse(details(found)) : ctx.fail(`there is no /${wanted}; /help lists the commands`);
    }
    // The user's own come last, where they stay on screen.
    const heading = ({ group, source }: Ork.CommandInfo) =>
      source === "built-in" ? group : `yours${group && `: ${group}`}`;
    for (const [group, members = []] of Object.entries(Object.groupBy(all, heading)).sort(([a], [b]) =>
      a.localeCompare(b),
    )) {
      const width = Math.max(...members.map(({ name }) => name.length));
      ctx.writeLine(
        [group, ...members.map(({ name, description }) => `  /${name.padEnd(width)}  ${description}`)].join(
          "\n",
        ),
      );
    }
    return showProse(FOOTER);
  },
});
