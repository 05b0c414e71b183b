// The page for a browser that has no session.

import { signIn } from "./api.js";
import { el } from "./dom.js";
import { refresh } from "./place.js";

export function signInPage(notice) {
  const fault = el("p.fault", { role: "alert" }, notice);
  // It has no name, so no submission could put it in a URL.
  const token = el("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const submit = async (event) => {
    event.preventDefault();
    try {
      if (!/^[!-~]+$/.test(token.value.trim())) throw new Error("That is not a token.");
      await signIn(token.value.trim());
      refresh();
    } catch (error) {
      fault.textContent = error.status === 401 ? "The server does not know that token." : error.message;
    }
  };
  return el(
    "main.sign-in",
    el(
      "form.card.stack",
      { on: { submit } },
      el(".brand", el("img", { src: "logo.svg", alt: "" }), "Agent Memory"),
      el("p.muted", "Open the link that ", el("code", "agent-memory serve"), " prints, or paste a token."),
      el("label", "Token", token),
      fault,
      el("button.button.primary", "Open the inspector"),
      el(
        "p.muted.small",
        "The server's own is in ",
        el("code", "~/.config/agent-memory/token"),
        " by default.",
      ),
    ),
  );
}
