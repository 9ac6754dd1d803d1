// The official SDK's client drives `ork serve`, and ork's tool calls an agent made with the SDK.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as a2a from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { ork, serve, TOKEN } from "./ork.mjs";

const { TASK_STATE_COMPLETED, TASK_STATE_CANCELED, TASK_STATE_INPUT_REQUIRED } = a2a.TaskState;
const origin = await serve("--crew", "echo,asks,waits");
const options = { serviceParameters: { Authorization: `Bearer ${TOKEN}` } };
const values = (holder) => holder.parts.map((part) => part.content.value);

function say(text, fields = {}, configuration = {}) {
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], ...fields };
  return a2a.SendMessageRequest.fromJSON({ message, configuration });
}

async function drive(binding, transport) {
  const factory = new ClientFactory({ transports: [transport] });
  const [echo, asks, waits] = await Promise.all(
    ["echo", "asks", "waits"].map((crew) => factory.createFromUrl(`${origin}/a2a/${crew}/`)),
  );
  const card = await (await factory.createFromUrl(origin)).getAgentCard();
  assert.equal(card.skills[0].description, "Says back what it is given.");
  await assert.rejects(echo.sendMessage(say("no token")));

  const done = await echo.sendMessage(say("hello", { contextId: binding }), options);
  assert.equal(done.status.state, TASK_STATE_COMPLETED);
  assert.deepEqual(values(done.artifacts[0])[1], { text: "hello" });
  assert.deepEqual(await echo.getTask({ id: done.id }, options), done);
  await assert.rejects(echo.getTask({ id: "none" }, options), { name: /TaskNotFound/ });
  await assert.rejects(echo.cancelTask({ id: done.id }, options), { name: /TaskNotCancelable/ });

  const events = await Array.fromAsync(echo.sendMessageStream(say("again", { contextId: binding }), options));
  assert.equal(events[0].payload.$case, "task");
  assert.deepEqual(values(events.at(-2).payload.value.artifact)[1], { text: "again" });
  assert.equal(events.at(-1).payload.value.status.state, TASK_STATE_COMPLETED);

  const list = (pageToken) =>
    echo.listTasks(a2a.ListTasksRequest.fromJSON({ contextId: binding, pageSize: 1, pageToken }), options);
  const page = await list();
  assert.equal(page.totalSize, 2);
  assert.equal((await list(page.nextPageToken)).tasks[0].id, done.id);

  const paused = await asks.sendMessage(say("go"), options);
  assert.equal(paused.status.state, TASK_STATE_INPUT_REQUIRED);
  assert.match(values(paused.status.message)[0], /Which city/);
  const answered = await asks.sendMessage(say("Oslo", { taskId: paused.id }), options);
  assert.equal(values(answered.artifacts[0])[0], "Off to Oslo");

  const { id } = await waits.sendMessage(say("go", {}, { returnImmediately: true }), options);
  const watching = waits.resubscribeTask({ id }, options);
  assert.equal((await watching.next()).value.payload.value.id, id);
  assert.equal((await waits.cancelTask({ id }, options)).status.state, TASK_STATE_CANCELED);
  assert.equal((await Array.fromAsync(watching)).at(-1).payload.value.status.state, TASK_STATE_CANCELED);
  console.log(`ok: the SDK drives ork serve over ${binding}`);
}

const status = (taskId, contextId, state, text) => {
  const message = text && { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
  return AgentEvent.statusUpdate(a2a.TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state, message } }));
};

const executor = {
  async execute({ userMessage, taskId, contextId, task }, bus) {
    const [text] = values(userMessage);
    if (text === "chat") {
      const reply = { messageId: randomUUID(), role: "ROLE_AGENT", contextId, parts: [{ text: "hi" }] };
      return bus.publish(AgentEvent.message(a2a.Message.fromJSON(reply)));
    }
    const working = { id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } };
    bus.publish(AgentEvent.task(a2a.Task.fromJSON(working)));
    await new Promise((resolve) => setTimeout(resolve, 100));
    if (!task) return bus.publish(status(taskId, contextId, "TASK_STATE_INPUT_REQUIRED", "How many?"));
    const artifact = { artifactId: "a", parts: [{ text: `${text} booked` }, { data: { seats: text } }] };
    bus.publish(AgentEvent.artifactUpdate(a2a.TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })));
    bus.publish(status(taskId, contextId, "TASK_STATE_COMPLETED"));
  },
  async cancelTask(taskId, bus) {
    bus.publish(status(taskId, "", "TASK_STATE_CANCELED"));
  },
};

async function call(protocolBinding, handlerOf) {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const host = `127.0.0.1:${server.address().port}`;
  const supportedInterfaces = [{ url: `http://${host}/agent`, protocolBinding, protocolVersion: "1.0" }];
  const card = a2a.AgentCard.fromJSON({ name: "peer", description: "Books seats", supportedInterfaces, capabilities: {} });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use(`/${a2a.AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/agent", handlerOf({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  const tool = async (input) => {
    const line = `/debug-tool-call a2a_agent ${JSON.stringify({ url: `http://${host}`, ...input })}`;
    return JSON.parse(await ork("--allow", `a2a_agent(${host})`, "-p", line));
  };

  assert.equal((await tool({ action: "card" })).text, "Books seats");
  assert.equal((await tool({ message: "chat" })).text, "hi");
  const { state, text, task_id } = await tool({ message: "book" });
  assert.deepEqual([state, text], ["input_required", "How many?"]);
  const booked = await tool({ message: "2", task_id });
  assert.deepEqual([booked.state, booked.text, booked.data], ["completed", "2 booked", [{ seats: "2" }]]);
  assert.deepEqual(await tool({ action: "get", task_id }), booked);
  const other = await tool({ message: "book" });
  assert.equal((await tool({ action: "cancel", task_id: other.task_id })).state, "canceled");
  await assert.rejects(tool({ action: "get", task_id: "none" }), /refused GetTask/);
  console.log(`ok: a2a_agent calls the SDK's agent over ${protocolBinding}`);
}

await call("JSONRPC", jsonRpcHandler);
await call("HTTP+JSON", restHandler);
await drive("JSONRPC", new JsonRpcTransportFactory());
await drive("HTTP+JSON", new RestTransportFactory());
process.exit(0);
