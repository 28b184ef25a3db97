// Building the page's elements. Strings that pass through here become text, and never markup.

/**
 * @template {Element} [T=HTMLElement]
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} [_type] what the element is, for the type checker
 * @returns {T}
 */
export function find(root, selector, _type) {
  const found = root.querySelector(selector);
  if (!found) throw new Error(`The page has no ${selector}.`);
  return /** @type {T} */ (found);
}

/** @param {string} id of a template in index.html */
export function copy(id) {
  const { content } = find(document, `template#${id}`, HTMLTemplateElement);
  return document.importNode(find(content, "*"), true);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} label @param {() => unknown} action */
export function button(label, action) {
  return Object.assign(make("button", "", label), { type: "button", onclick: action });
}

/**
 * The one place that sets markup.
 * @param {Element} element
 * @param {string} html Markdown as the server rendered it, with raw HTML and images left out
 */
export function setRendered(element, html) {
  element.innerHTML = html;
}

/** @param {string} text */
export function working(text) {
  return make("p", "working", text);
}

/** @param {unknown} error @param {() => unknown} [retry] */
export function problem(error, retry) {
  const message = error instanceof Error ? error.message : String(error);
  const element = make("p", "problem", message, retry ? button("Try again", retry) : "");
  element.role = "alert";
  return element;
}

/**
 * Does the work, and says in `place` that it is going on, or why it failed.
 * @param {Element} place
 * @param {string} label shown meanwhile, if not empty
 * @param {() => Promise<unknown>} work
 */
export async function attempt(place, label, work) {
  const sign = working(label);
  place.replaceChildren(...label ? [sign] : []);
  try {
    await work();
    sign.remove();
  } catch (error) {
    place.replaceChildren(problem(error, () => attempt(place, label, work)));
  }
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<boolean>} whether it was closed by the button whose value is "yes"
 */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    // The event for an earlier closing can come after the dialog was opened again.
    dialog.onclose = () => dialog.open || resolve(dialog.returnValue === "yes");
  });
}

/** @param {string} text for a screen reader to say */
export function announce(text) {
  find(document, "#announcer").textContent = text;
}
