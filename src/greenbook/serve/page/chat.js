// One chat. It has its own elements, so its reply goes on while another chat is on the screen.
import { chatPath, HttpError, newId, read, run, userMessage } from "./api.js";
import { Composer } from "./composer.js";
import { announce, attempt, copy, find, make, problem } from "./dom.js";
import { approvalViews, questionView, streamInto, turnView } from "./turn.js";
import { welcomeView } from "./welcome.js";

/** @import { About, Transcript } from "./types.d.ts" */

export class Chat {
  view = copy("chat");
  /** The question that is being answered, which names a chat that is not saved yet. */
  asked = "";
  #turns = find(this.view, ".turns");
  #scroller = find(this.view, ".scroller");
  /**
   * The saved turns' elements, by their data. One that has not changed keeps its sorting.
   * @type {Map<string, HTMLElement>}
   */
  #drawn = new Map();
  /** @type {AbortController | null} */
  #running = null;
  #about;
  #onChange;

  /**
   * @param {About} about
   * @param {(chat: Chat) => void} onChange called when a turn starts or ends
   * @param {string | null} id of a saved chat
   */
  constructor(about, onChange, id) {
    this.#about = about;
    this.#onChange = onChange;
    this.id = id ?? newId();
    this.isNew = !id;
    this.composer = new Composer(this.view, this.#ask.bind(this), this.stop.bind(this));
  }

  /** @param {Element} place */
  async show(place) {
    place.replaceChildren(this.view);
    this.composer.focus();
    if (this.isNew) return this.#draw({ turns: [], pending: [] });
    if (!this.#running) {
      await attempt(this.composer.state, this.#drawn.size ? "" : "Opening the chat…", async () => {
        const saved = await this.#read();
        if (this.#running) return;
        this.#draw(saved);
        if (saved.turns.length) return;
        const gone = "That chat was deleted, or is someone else’s. This is a new one.";
        this.composer.state.append(make("p", "note", gone));
      });
    }
    this.#turns.lastElementChild?.scrollIntoView();
  }

  stop() {
    this.#running?.abort();
  }

  /** @param {string} text @param {File[]} [files] */
  #ask(text, files = []) {
    if (this.#running) return;
    const view = questionView(text, files.map((file) => file.name));
    this.#turns.replaceChildren(...this.#drawn.values(), view);
    view.scrollIntoView();
    this.asked = text || files[0].name;
    const input = async () => ({ messages: [await userMessage(text, files)] });
    this.#run(view, input, () => this.composer.restore(text, files));
  }

  /** @param {Element} view @param {Map<string, boolean>} answers */
  #answer(view, answers) {
    const resume = [...answers].map(([id, approved]) => (
      { interruptId: `int-${id}`, status: "resolved", payload: { approved } }
    ));
    this.#run(view, () => Promise.resolve({ resume }));
  }

  /**
   * Streams a turn, and then draws it from what was saved, as a reload would.
   * @param {Element} view
   * @param {() => Promise<Parameters<typeof run>[1]>} input
   * @param {() => void} [giveBack] called if the server does not keep the question
   */
  async #run(view, input, giveBack) {
    const { signal } = this.#running = new AbortController();
    /** @type {unknown} */
    let failure = null;
    this.isNew = false;
    this.composer.state.replaceChildren();
    this.composer.setBusy(true);
    this.composer.focus();
    this.#onChange(this);
    announce("Working…");
    try {
      await streamInto(view, run(this.id, await input(), signal), this.#follow.bind(this));
    } catch (error) {
      if (!signal.aborted) failure = error;
    }

    const saved = await this.#read().catch((error) => void (failure ??= error));
    const isKept = saved && saved.turns.length > this.#drawn.size;
    if (saved) this.#draw(saved);
    else if (!view.querySelector(".reply:not(:empty)")) view.remove();
    if (!isKept && (failure || signal.aborted)) giveBack?.();
    const last = this.#turns.lastElementChild;
    if (failure && !(saved && (isKept || !giveBack) && last?.querySelector(".problem"))) {
      const retry = saved ? undefined : () => this.#recover(Boolean(giveBack));
      this.composer.state.replaceChildren(problem(failure, retry));
    } else if (this.view.isConnected) {
      const said = last?.querySelectorAll(".reply, .note, legend") ?? [];
      announce(Array.from(said, (each) => each.textContent).join(" "));
    }
    [this.#running, this.asked] = [null, ""];
    this.composer.setBusy(false);
    this.#onChange(this);
  }

  /**
   * After the server was out of reach, it may hold turns that the page does not.
   * @param {boolean} wasAsking whether to send the question again, if the server never had it
   */
  #recover(wasAsking) {
    attempt(this.composer.state, "Connecting…", async () => {
      const before = this.#drawn.size;
      this.#draw(await this.#read());
      if (wasAsking && this.#drawn.size === before) this.composer.form.requestSubmit();
    });
  }

  /** @returns {Promise<Transcript>} */
  async #read() {
    try {
      return await read(chatPath(this.id), { wait: 1 });
    } catch (error) {
      if (error instanceof HttpError && error.status === 404) return { turns: [], pending: [] };
      throw error;
    }
  }

  /** @param {Transcript} saved */
  #draw({ turns, pending }) {
    const ask = (/** @type {string} */ text) => this.#ask(text);
    this.isNew = !turns.length;
    this.#drawn = new Map(turns.map((turn, n) => {
      const key = JSON.stringify([n, turn]);
      const kept = turn.ending === "paused" ? undefined : this.#drawn.get(key);
      return [key, kept ?? turnView(turn, chatPath(this.id), ask)];
    }));
    const views = [...this.#drawn.values()];
    const waiting = views.findLast((_, n) => turns[n].ending === "paused");
    if (waiting) {
      const approvals = approvalViews(pending, (answers) => this.#answer(waiting, answers));
      find(waiting, ":scope > .state").append(...approvals);
    }
    const top = this.#scroller.scrollTop;
    this.#turns.replaceChildren(...this.isNew ? [welcomeView(this.#about, ask)] : views);
    this.#scroller.scrollTop = top;
    waiting?.querySelector(".approval")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {() => void} change */
  #follow(change) {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    change();
    const wasAtEnd = scrollHeight - scrollTop - clientHeight < 40;
    if (wasAtEnd) this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }
}
