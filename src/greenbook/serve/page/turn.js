// One question and its answer: as it was saved, or while it streams.
import { download, rendered } from "./api.js";
import { attempt, button, copy, find, make, problem, setRendered, working } from "./dom.js";
import { resultView } from "./result.js";

/** @import { PendingCall, RunEvent, Source, Turn } from "./types.d.ts" */

const REDRAW_MS = 80;
const ANSWERED = ["complete", "refused", "paused"];

/** @param {string | null} question @param {string[]} files */
export function questionView(question, files) {
  const view = copy("turn");
  find(view, ".question").textContent = question;
  find(view, ".files").append(...files.map((name) => make("li", "", name)));
  return view;
}

/**
 * @param {Turn} turn
 * @param {string} chatPath
 * @param {(question: string) => void} ask
 */
export function turnView(turn, chatPath, ask) {
  const view = questionView(turn.question, turn.attachments);
  const [state, choices] = [find(view, ".state"), find(view, ".choices")];
  const pathOf = (/** @type {string} */ id) => `${chatPath}/results/${encodeURIComponent(id)}`;
  setRendered(find(view, ".reply"), turn.html);
  choices.append(...turn.choices.map((choice) => button(choice, () => ask(choice))));
  list(find(view, ".sources"), turn.sources.map(sourceText));
  const calls = turn.calls.map((call) => `${callName(call)} ${JSON.stringify(call.args)}`);
  list(find(view, ".calls"), turn.answer ? [] : calls);
  const tools = new Set(turn.calls.map(callName));
  find(view, "summary").textContent = `Tools: ${[...tools].join(", ")}`;

  if (turn.answer) {
    find(view, ".results").append(resultView(pathOf(turn.answer), turn.used));
  } else {
    find(view, ".used").textContent = turn.used;
    for (const [n, id] of turn.results.entries()) {
      const save = () => attempt(state, "Writing the file…", () => download(pathOf(id)));
      find(view, ".results").append(button(`Download result ${n + 1}`, save));
    }
  }
  if (turn.ending === "interrupted") {
    state.append(make("p", "note", "Stopped."));
  } else if (!ANSWERED.includes(turn.ending)) {
    const { question, reason } = turn;
    const retry = question ? () => ask(question) : undefined;
    state.append(problem(reason || "The reply was cut short.", retry));
  }
  return view;
}

/** @param {HTMLElement} section @param {string[]} items */
function list(section, items) {
  section.hidden = !items.length;
  find(section, "ul").append(...items.map((item) => make("li", "", item)));
}

/** @param {Source} source */
function sourceText({ file, unit, first, last, quote, was_sent }) {
  const place = first === last ? `${unit} ${first}` : `${unit}s ${first}–${last}`;
  const text = [file, unit && place, quote && `“${quote}”`].filter(Boolean).join(", ");
  return was_sent ? text : `${text} (the model was not given this, and may have made it up)`;
}

/** @param {Turn["calls"][number]} call */
function callName({ name, success }) {
  return success ? name : `${name} (not done)`;
}

/**
 * The server takes a turn's answers all at once, so they are sent when the last is given.
 * @param {PendingCall[]} pending
 * @param {(answers: Map<string, boolean>) => void} send
 */
export function approvalViews(pending, send) {
  const calls = pending.filter((call) => call.kind === "approval");
  if (pending.length && !calls.length) {
    return [make("p", "note", "This waits for a tool’s result. Open the chat again later.")];
  }
  const answers = new Map();
  return calls.map((call) => {
    const view = copy("approval");
    find(view, "code").textContent = call.name;
    for (const [name, value] of Object.entries(call.args)) {
      const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
      find(view, "dl").append(make("dt", "", name), make("dd", "", unhidden(text)));
    }
    for (const choice of view.querySelectorAll("button")) {
      choice.onclick = () => {
        const isApproved = choice.value === "yes";
        const note = make("p", "note", isApproved ? "Approved." : "Denied.");
        find(view, "footer").replaceChildren(note);
        if (answers.set(call.id, isApproved).size === calls.length) send(answers);
      };
    }
    return view;
  });
}

/**
 * An invisible character could hide or reorder part of what is being approved.
 * @param {string} text
 */
function unhidden(text) {
  return text.replace(
    /(?![\n\t])[\p{Cc}\p{Cf}]/gu,
    (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`,
  );
}

/**
 * Adds a reply to the end of a turn as it arrives.
 * @param {Element} view
 * @param {AsyncIterable<RunEvent>} events
 * @param {(change: () => void) => void} follow makes a change, and keeps the end in sight
 */
export async function streamInto(view, events, follow) {
  const [reply, status] = [make("div", "reply"), working("Working…")];
  let [text, drawn, isDrawing] = ["", "", false];
  const draw = async () => {
    isDrawing = true;
    while (drawn !== text && status.parentNode) {
      drawn = text;
      // If this fails, the saved turn still shows it all.
      const html = await rendered(drawn).catch(() => null);
      if (html !== null) follow(() => setRendered(reply, html));
      await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
    }
    isDrawing = false;
  };
  find(view, ":scope > .state").replaceChildren(reply, status);
  try {
    for await (const event of events) {
      if (event.type === "TEXT_MESSAGE_CONTENT") {
        text += event.delta;
        status.textContent = "Writing…";
        if (!isDrawing) draw();
      } else if (event.type === "TEXT_MESSAGE_END") text += "\n\n";
      else if (event.type === "TOOL_CALL_START") {
        status.textContent = `Using ${event.toolCallName}…`;
      } else if (event.type === "TOOL_CALL_RESULT") status.textContent = "Working…";
      else if (event.type === "REASONING_START") status.textContent = "Thinking…";
    }
  } finally {
    status.remove();
  }
}
