// A token that the script never holds. Your settings name its host:
//   "Secrets": { "JIRA_TOKEN": { "Hosts": ["jira.example.com"] } }

defineCommand({
  name: "jira",
  description: "Show a Jira issue",
  args: { key: { type: "string", required: true } },
  async handler({ key }, ctx) {
    const reply = await fetch(`https://jira.example.com/rest/api/2/issue/${encodeURIComponent(key)}`, {
      headers: { Authorization: `Bearer ${secret("JIRA_TOKEN")}` },
    });
    if (!reply.ok) return ctx.fail(`Jira answered ${reply.status}`);
    const { fields } = await reply.json<{ fields: { summary: string; status: { name: string } } }>();
    return ctx.continue(`${key} (${fields.status.name}): ${fields.summary}`);
  },
});
