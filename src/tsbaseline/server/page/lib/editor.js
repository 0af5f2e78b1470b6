// The text editor, Ace. Escape leaves it, since Tab indents.

import { h, load } from "./dom.js";

/**
 * Puts an editor for "sql" or "toml" into `parent`, and resolves to Ace's own object.
 * `onChange(text)` follows typing but not `setText`; `onRun` follows Ctrl-Enter; `words` are offered as completions.
 */
export async function editor(parent, { mode, label, text = "", lines = 12, readOnly = false, words = [], onChange, onRun }) {
  await load("libraries/ace/ace.js");
  await Promise.all([load(`libraries/ace/mode-${mode}.js`), load("libraries/ace/ext-language_tools.js")]);
  const element = h(".editor");
  parent.replaceChildren(element);
  const completer = { getCompletions: (...given) => given.at(-1)(null, words.map((value) => ({ value }))) };
  const made = ace.edit(element, {
    value: text,
    mode: `ace/mode/${mode}`,
    readOnly,
    minLines: lines,
    maxLines: 3 * lines,
    fontSize: 13,
    useWorker: false,
    showPrintMargin: false,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: label,
    enableBasicAutocompletion: [completer],
  });
  let isSetting = false;
  made.setText = (next) => {
    isSetting = true;
    if (next !== made.getValue()) made.setValue(next, -1);
    isSetting = false;
  };
  made.on("change", () => isSetting || onChange?.(made.getValue()));
  if (onRun) made.commands.addCommand({ name: "run", bindKey: { win: "Ctrl-Enter", mac: "Command-Enter" }, exec: onRun });
  return made;
}
