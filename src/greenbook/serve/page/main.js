// Starts the page, and shows what the address names: `#chat=ID`, `#report=NAME` or a new chat.
import { read } from "./api.js";
import { Chat } from "./chat.js";
import { ChatList, markCurrent } from "./chat-list.js";
import { attempt, find, make } from "./dom.js";
import { showReport } from "./report.js";
import { dark } from "./result.js";
import { storeToken } from "./token.js";

const [main, nav] = [find(document, "main"), find(document, "nav")];
/** @type {Map<string, Chat>} Those opened so far, which keep their drafts and their streams. */
const chats = new Map();
/** @type {Chat | undefined} */
let current;
/** @type {import("./types.d.ts").About | undefined} */
let about;

const list = new ChatList(
  () => [...chats.values()].filter((chat) => chat.asked).map((c) => ({ id: c.id, title: c.asked })),
  (id) => {
    chats.get(id)?.stop();
    chats.delete(id);
    if (current?.id === id) location.hash = "";
  },
);

/** @param {string} name */
function named(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name);
}

/** @param {string} fragment */
function replaceAddress(fragment) {
  history.replaceState(null, "", location.pathname + location.search + fragment);
}

/** A browser sends no fragment to a server, so a token in it reaches no log. */
function takeToken() {
  const token = named("token");
  if (token === null) return;
  storeToken(token);
  replaceAddress("");
  if (document.querySelector("#token[open]")) location.reload();
}

/** @param {Chat} chat */
function onChange(chat) {
  if (chat === current) {
    replaceAddress(chat.isNew ? "" : `#${new URLSearchParams({ chat: chat.id })}`);
  }
  list.load();
}

function route() {
  takeToken();
  if (!about) return;
  const [id, report] = [named("chat"), named("report")];
  if (nav.matches(":popover-open")) nav.hidePopover();
  markCurrent();
  if (report) {
    current = undefined;
    const title = about.data?.reports.find(({ name }) => name === report)?.title;
    return showReport(report, title ?? report, main);
  }
  current = id ? chats.get(id) : [...chats.values()].find((chat) => chat.isNew);
  current ??= new Chat(about, onChange, id);
  chats.set(current.id, current);
  current.show(main);
}

async function start() {
  /** @type {import("./types.d.ts").About} */
  const { name, data } = about = await read("about");
  document.title = name;
  for (const place of document.querySelectorAll(".name")) place.textContent = name;
  for (const { name: report, title } of data?.reports ?? []) {
    const href = `#${new URLSearchParams({ report })}`;
    find(nav, ".reports ul").append(make("li", "", Object.assign(make("a", "", title), { href })));
    find(nav, ".reports").hidden = false;
  }
  route();
  list.load();
}

addEventListener("hashchange", route);
addEventListener("click", ({ target }) => {
  // A link to what is already shown changes no address, and should still close the menu.
  const link = target instanceof Element && target.closest("a[href^='#']");
  if (link instanceof HTMLAnchorElement && link.hash === location.hash) route();
});
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !document.querySelector("dialog[open], :popover-open")) current?.stop();
});
addEventListener("beforeunload", (event) => {
  // Leaving would stop a reply, or lose a question that is not sent yet.
  const isInUse = [...chats.values()].some((chat) => chat.asked || chat.composer.box.value.trim());
  if (isInUse) event.preventDefault();
});
dark.addEventListener("change", () => named("report") && route());
find(document, ".skip").onclick = () => (current?.composer.box ?? find(main, "h1")).focus();

takeToken();
attempt(main.appendChild(make("div", "state starting")), "Connecting…", start);
