// Asks before anything is changed.

import { el } from "./dom.js";
import { button } from "./parts.js";

/** Stays open, showing the error, until `act` succeeds with the form's fields or the user cancels. */
export function ask({ title, about, verb, fields, act }) {
  const fault = el("p.fault", { role: "alert" });
  const confirm = el("button.button.primary", verb);
  const submit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await act(Object.fromEntries(new FormData(event.currentTarget)));
      dialog.close();
    } catch (error) {
      fault.textContent = error.message;
      confirm.disabled = false;
    }
  };
  const actions = el(
    ".actions",
    button("", "Cancel", () => dialog.close()),
    confirm,
  );
  const dialog = el(
    "dialog",
    { "aria-label": title, on: { close: () => dialog.remove() } },
    el("form.stack", { on: { submit } }, el("h2", title), el("p.muted", about), fields, fault, actions),
  );
  document.body.append(dialog);
  dialog.showModal();
}
