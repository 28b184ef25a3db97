// Finding, renaming and deleting chats.
import { chatPath, read, request } from "./api.js";
import { ask, attempt, copy, find, make } from "./dom.js";

/** @import { ListedChat } from "./types.d.ts" */

const nav = find(document, "nav");
const [list, state, more] = [".chats", ".state", ".more"].map((part) => find(nav, part));
const search = find(nav, "input", HTMLInputElement);

export class ChatList {
  /** @type {ListedChat[]} */
  #saved = [];
  #loads = 0;
  #running;
  #onDelete;

  /**
   * @param {() => ListedChat[]} running chats with a turn under way, which may not be saved yet
   * @param {(id: string) => void} onDelete
   */
  constructor(running, onDelete) {
    this.#running = running;
    this.#onDelete = onDelete;
    search.oninput = () => this.load();
  }

  /** @param {string} [after] where the last page ended */
  load(after = "") {
    const [number, words] = [++this.#loads, search.value.trim()];
    return attempt(state, "", async () => {
      /** @type {{chats: ListedChat[], next: string | null}} */
      const { chats, next } = await read("chats", { words, after });
      if (number !== this.#loads) return;
      this.#saved = after ? [...this.#saved, ...chats] : chats;
      const known = new Set(this.#saved.map(({ id }) => id));
      const all = [
        ...words ? [] : this.#running().filter(({ id }) => !known.has(id)),
        ...this.#saved,
      ];
      const focused = list.querySelector("li:focus-within")?.id;
      list.replaceChildren(...all.map((chat) => this.#item(chat, known.has(chat.id))));
      if (focused) document.getElementById(focused)?.querySelector("a")?.focus();
      const none = words ? "No chat has those words in its title." : "Your chats will be here.";
      state.replaceChildren(...all.length ? [] : [make("p", "note", none)]);
      more.hidden = !next;
      more.onclick = () => this.load(next ?? "");
      markCurrent();
    });
  }

  /** @param {ListedChat} chat @param {boolean} isSaved */
  #item({ id, title }, isSaved) {
    const item = copy("listed-chat");
    const [rename, remove] = [find(item, ".rename"), find(item, ".delete")];
    const href = `#${new URLSearchParams({ chat: id })}`;
    item.id = `chat-${id}`;
    Object.assign(find(item, "a"), { href, title, textContent: title || "Untitled" });
    rename.hidden = remove.hidden = !isSaved;
    rename.ariaLabel = `Rename ${title}`;
    rename.onclick = () => this.#rename(id, title);
    remove.ariaLabel = `Delete ${title}`;
    remove.onclick = () => this.#delete(id, title);
    return item;
  }

  /** @param {string} id @param {string} title */
  async #rename(id, title) {
    const dialog = find(document, "#rename", HTMLDialogElement);
    const input = find(dialog, "input", HTMLInputElement);
    input.value = title;
    input.select();
    if (!await ask(dialog)) return;
    attempt(state, "", async () => {
      await request(chatPath(id), { method: "PATCH", body: { title: input.value } });
      await this.load();
    });
  }

  /** @param {string} id @param {string} title */
  async #delete(id, title) {
    const dialog = find(document, "#delete", HTMLDialogElement);
    find(dialog, "bdi").textContent = title;
    if (!await ask(dialog)) return;
    find(nav, ".button").focus();
    this.#onDelete(id);
    attempt(state, "", async () => {
      await request(chatPath(id), { method: "DELETE" });
      await this.load();
    });
  }
}

export function markCurrent() {
  for (const link of nav.querySelectorAll("a")) {
    link.ariaCurrent = link.hash && link.hash === location.hash ? "page" : null;
  }
}
