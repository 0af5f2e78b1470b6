// A design in the making. Its text is all of it: the server applies edits to the text, and says what the text means.

import { post } from "../../lib/api.js";

const PAUSE_MS = 250;
const ONE_STEP_MS = 2000;
const MOST_UNDONE = 200;

/** `design` is the last that could be drawn, and `fault` why the text has none. It sends "change" and "refused". */
export class Draft extends EventTarget {
  design = null;
  fault = null;
  #edits = [];
  #past = [];
  #future = [];
  #last = {};
  #checked = null;
  #timer;
  #work = null;

  /** `saved` is the text in the file, or null if there is none yet. */
  constructor(name, text, saved, version) {
    super();
    Object.assign(this, { name, text, saved, version, opened: text });
  }

  get isChanged() {
    return this.#edits.length > 0 || this.text !== (this.saved ?? this.opened);
  }
  get isBusy() {
    return this.#edits.length > 0 || this.#checked !== this.text;
  }
  get canUndo() {
    return this.#past.length > 0;
  }
  get canRedo() {
    return this.#future.length > 0;
  }

  type(text) {
    this.#move(text, "text");
    this.#soon();
  }

  /** Edits that follow each other with the same `origin`, as while typing into a form, are undone together. */
  edit(edits, origin) {
    this.#edits.push({ edits, origin });
    return origin ? this.#soon() : this.settle();
  }

  undo = () => this.#travel(this.#past, this.#future);
  redo = () => this.#travel(this.#future, this.#past);

  /** Resolves once the design is that of the text, or the server could not say. */
  settle() {
    clearTimeout(this.#timer);
    this.#work ??= this.#catchUp().finally(() => ((this.#work = null), this.#tell()));
    this.#tell();
    return this.#work;
  }

  #tell(detail = {}) {
    this.dispatchEvent(new CustomEvent("change", { detail }));
  }

  #soon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.settle(), PAUSE_MS);
    this.#tell();
  }

  #move(text, origin) {
    if (text === this.text) return;
    const continues = origin && origin === this.#last.origin && Date.now() - this.#last.at < ONE_STEP_MS;
    if (!continues) this.#past.push(this.text);
    this.#past.splice(0, this.#past.length - MOST_UNDONE);
    this.#future.length = 0;
    this.#last = { origin, at: Date.now() };
    this.text = text;
  }

  async #travel(from, to) {
    await this.settle();
    if (!from.length) return;
    to.push(this.text);
    [this.text, this.#last] = [from.pop(), {}];
    await this.settle();
  }

  async #catchUp() {
    while (this.isBusy) {
      const { origin } = this.#edits[0] ?? {};
      const others = this.#edits.findIndex((each) => each.origin !== origin);
      const steps = this.#edits.slice(0, origin ? (others < 0 ? undefined : others) : 1);
      const [toml, edits] = [this.text, steps.flatMap((step) => step.edits)];
      let answer;
      try {
        answer = await post("pipelines/design", { name: this.name, toml, edits });
      } catch (error) {
        // Without an answer, the edits wait for the next attempt.
        if (error.status !== 400) return void ([this.fault, this.#checked] = [error.message, null]);
        if (toml !== this.text) continue;
        this.#edits.splice(0, steps.length);
        if (steps.length) this.dispatchEvent(new CustomEvent("refused", { detail: error.message }));
        else [this.fault, this.#checked] = [error.message, toml];
        continue;
      }
      if (toml !== this.text) continue;
      this.#edits.splice(0, steps.length);
      this.#move(answer.toml, origin);
      [this.design, this.fault, this.#checked] = [answer, null, answer.toml];
      this.#tell({ edits, origin });
    }
  }
}
