// The box in which a question is written, and its files gathered.
import { copy, find } from "./dom.js";

export class Composer {
  /** @type {File[]} */
  #files = [];

  /**
   * @param {HTMLElement} area takes dropped files, and holds the form
   * @param {(text: string, files: File[]) => void} send
   * @param {() => void} stop
   */
  constructor(area, send, stop) {
    this.form = find(area, "form", HTMLFormElement);
    this.box = find(this.form, "textarea", HTMLTextAreaElement);
    this.state = find(this.form, ".state");
    const picker = find(this.form, "input", HTMLInputElement);

    this.form.onsubmit = (event) => {
      event.preventDefault();
      const [text, files] = [this.box.value.trim(), this.#files];
      if (find(this.form, ".send").hidden || !(text || files.length)) return;
      this.box.value = "";
      this.#setFiles([]);
      send(text, files);
    };
    this.box.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.form.requestSubmit();
    };
    find(this.form, ".stop").onclick = stop;

    find(this.form, ".attach").onclick = () => picker.click();
    picker.onchange = () => {
      this.#attach(picker.files);
      picker.value = "";
    };
    this.box.onpaste = ({ clipboardData }) => {
      // Cells copied from a spreadsheet come as text, and also as a picture of them.
      if (!clipboardData?.files.length || clipboardData.types.includes("text/rtf")) return true;
      this.#attach(clipboardData.files);
      return false;
    };
    area.ondragover = area.ondragleave = area.ondrop = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      area.classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") this.#attach(event.dataTransfer.files);
    };
  }

  /** On a touch screen, the keyboard would come up over the answer. */
  focus() {
    if (!matchMedia("(pointer: coarse)").matches) this.box.focus();
  }

  /** @param {boolean} isBusy */
  setBusy(isBusy) {
    const [send, stop] = [find(this.form, ".send"), find(this.form, ".stop")];
    if (stop.matches(":focus")) this.focus();
    [send.hidden, stop.hidden] = [isBusy, !isBusy];
  }

  /**
   * Puts back a question that was not taken, before anything typed since.
   * @param {string} text
   * @param {File[]} files
   */
  restore(text, files) {
    this.box.value = [text, this.box.value].filter(Boolean).join("\n");
    this.#setFiles([...files, ...this.#files]);
  }

  /** @param {FileList | null} files */
  #attach(files) {
    this.#setFiles([...this.#files, ...files ?? []]);
    this.focus();
  }

  /** @param {File[]} files */
  #setFiles(files) {
    this.#files = files;
    const items = files.map((file) => {
      const item = copy("file");
      find(item, "bdi").textContent = file.name;
      find(item, "button").ariaLabel = `Remove ${file.name}`;
      find(item, "button").onclick = () => {
        this.#setFiles(files.filter((other) => other !== file));
        this.focus();
      };
      return item;
    });
    find(this.form, ".files").replaceChildren(...items);
  }
}
