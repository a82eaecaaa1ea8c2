// Gives OpenCode the messages in its inbox, and passes its events to hook.py in the shape that the other CLIs use.
import { execFile } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, watch } from "node:fs";

export const TheLoop = async ({ client }) => {
  const { hook, inbox, records, conversation, model, variant } = JSON.parse(process.env.THE_LOOP_OPENCODE);
  // A plugin is loaded anew when the configuration changes, and must not send its messages again then.
  const state = (globalThis.theLoop ??= { session: conversation, taken: new Set(), kept: new Set(), failed: false });
  const [providerID, ...modelID] = model.split("/");
  const chosen = { ...(model && { model: { providerID, modelID: modelID.join("/") } }), ...(variant && { variant }) };

  const run = (hook_event_name, fields) =>
    new Promise((resolve) => {
      const child = execFile(hook[0], hook.slice(1), (_, output) => resolve(output));
      child.stdin.end(JSON.stringify({ hook_event_name, session_id: state.session, ...fields }));
    });
  let signals = Promise.resolve();
  const tell = (name, fields) => (signals = signals.then(() => run(name, fields)));
  const fail = (message, limited) => {
    keep({ type: "error", text: message });
    return tell("StopFailure", { error: limited ? "rate_limit" : "unknown", last_assistant_message: message });
  };
  const record = (entry) => appendFileSync(`${records}/${state.session}.jsonl`, `${JSON.stringify(entry)}\n`);
  const keep = ({ id, type, text, tool, state: { status, input, output, error, metadata } = {} }) => {
    if (id && state.kept.has(`${id} ${status}`)) return;
    state.kept.add(`${id} ${status}`);
    try {
      record({ timestamp: new Date(), part: { id, type, text, tool, status, input, output, error, exit: metadata?.exit } });
    } catch {} // A full disk must not keep the agent from its prompt.
  };

  const open = async () => {
    if (state.session && (await client.session.get({ path: { id: state.session } })).error) {
      process.kill(process.pid, "SIGKILL"); // The host then starts a new conversation, with its preamble.
    }
    state.session ||= (await client.session.create({ body: {}, throwOnError: true })).data.id;
    mkdirSync(records, { recursive: true });
    record({});
    // The terminal shows the conversation only if it is told to once it has loaded, and nothing says when that is.
    const body = { type: "tui.session.select", properties: { sessionID: state.session } };
    for (const seconds of [0, 1, 2, 4, 8, 16, 32]) setTimeout(() => client.tui.publish({ body }), seconds * 1000);
    await tell("SessionStart");
  };
  const take = async () => {
    const fresh = readdirSync(inbox).filter((name) => name.endsWith(".txt") && !state.taken.has(name));
    for (const name of fresh.sort((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
      state.taken.add(name);
      const parts = [{ type: "text", text: readFileSync(`${inbox}/${name}`, "utf8") }];
      await client.session.promptAsync({ path: { id: state.session }, body: { parts, ...chosen }, throwOnError: true });
    }
  };
  let work = new Promise((resolve) => setTimeout(resolve)); // The client answers only once plugins have loaded.
  const queue = (step) => (work = work.then(step).catch((error) => fail(error?.message ?? JSON.stringify(error))));
  queue(open);
  queue(take);
  state.watcher?.close();
  state.watcher = watch(inbox, () => queue(take));

  const decide = async ({ id, sessionID, permission, patterns, metadata }) => {
    const command = metadata?.command ?? patterns.join("\n");
    const output = await run("PermissionRequest", { tool_name: permission, tool_input: { command } });
    const { behavior, message } = JSON.parse(output).hookSpecificOutput.decision;
    const body = behavior === "allow" ? { reply: "once" } : { reply: "reject", message };
    await client._client.post({ url: `/permission/${id}/reply`, body, headers: { "Content-Type": "application/json" } });
  };

  return {
    "chat.message": async ({ sessionID }, { parts }) => {
      if (sessionID !== state.session) return;
      state.failed = false;
      const prompt = parts.map((part) => part.text ?? "").join("\n");
      keep({ type: "prompt", text: prompt });
      await tell("UserPromptSubmit", { prompt });
    },
    event: async ({ event: { type, properties } }) => {
      const ours = properties?.sessionID === state.session;
      if (type === "permission.asked") {
        decide(properties);
      } else if (type === "message.part.updated" && properties.part.type === "step-finish") {
        const { id, tokens, cost } = properties.part;
        record({ id, tokens, cost });
      } else if (type === "message.part.updated" && properties.part.sessionID === state.session) {
        const { part } = properties; // It is updated as it streams, and kept once it is whole.
        if (part.time?.end || (part.type === "tool" && part.state.status !== "pending")) keep(part);
      } else if (type === "session.error" && ours && properties.error?.name !== "MessageAbortedError") {
        state.failed = true;
        fail(properties.error?.data?.message, properties.error?.data?.statusCode === 429);
      } else if (type === "session.status" && ours && properties.status.type === "retry") {
        const { message, attempt } = properties.status; // It retries without end.
        const limited = /rate|limit|quota|too many/i.test(message); // Even the first wait may then be long.
        if (attempt === (limited ? 1 : 2)) fail(message, limited);
      } else if (type === "session.idle" && ours && !state.failed) {
        tell("Stop");
      }
    },
  };
};
