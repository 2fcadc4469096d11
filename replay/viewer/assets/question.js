// The dialog that asks before something is changed.

import {$, el, setText} from "./dom.js";
import {sentence} from "./format.js";

// askFirst shows a question, and calls act with the fields' texts if the answer is yes. While
// act fails the dialog stays and says why, so that nothing typed is lost.
// Fields is like {name: {label, value, required}}.
export function askFirst({title, text = "", fields = {}, yes, danger = false}, act) {
  const dialog = $("question"), button = $("question-yes"), error = $("question-error"), inputs = {};
  setText($("question-title"), title);
  setText($("question-text"), text);
  setText(error, "");
  $("question-fields").replaceChildren(...Object.entries(fields).map(([name, {label, ...properties}]) => {
    inputs[name] = el("input", {name, autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties});
    return el("label", {}, label, inputs[name]);
  }));
  Object.assign(button, {textContent: yes, className: danger ? "danger" : "primary", disabled: false});
  $("question-no").onclick = () => dialog.close();
  dialog.onclose = () => document.activeElement?.closest("#editor") && !dialog.open && document.activeElement.blur();
  dialog.querySelector("form").onsubmit = async event => {
    event.preventDefault();
    button.disabled = true;
    try {
      await act(Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value.trim()])));
      dialog.close();
    } catch ({message}) {
      setText(error, sentence(message));
    }
    button.disabled = false;
  };
  dialog.showModal(); // which puts the focus in the first field, or else on Cancel
  Object.values(inputs)[0]?.select();
}

// cannotChange says why the store cannot be changed from this page just now, if it cannot.
export const cannotChange = deck => deck.info?.read_only ? "The viewer is read-only" : (deck.gone || !deck.current) && "Nothing is open";

// offer enables a button, or disables it and gives the reason.
export function offer(button, refusal, title = "") {
  if (button.disabled !== Boolean(refusal) || button.title !== (refusal || title)) {
    Object.assign(button, {disabled: Boolean(refusal), title: refusal || title});
  }
}
