// The pickers and the list of views.

import { signOut } from "./api.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { button, icon, options } from "./parts.js";
import { go, place, refresh, to } from "./place.js";
import { nextTheme, theme } from "./theme.js";
import { MENU } from "./views/index.js";

const OTHER = "\t"; // No name holds a tab.

export function sidebar(reach, current) {
  const { ns, agent } = place().params;
  const move = (scope) => go(to(current, { q: place().params.q, ...scope }));
  const toggle = button(".quiet", `Theme: ${theme()}`, () => (toggle.textContent = `Theme: ${nextTheme()}`));
  return [
    el("a.brand", { href: to("search") }, el("img", { src: "logo.svg", alt: "" }), "Agent Memory"),
    el(
      ".pickers",
      picker("Namespace", "Default", reach.namespaces, reach.only_namespace, ns, (ns) =>
        move({ ns, agent: "" }),
      ),
      picker("Seen as", "All agents", reach.agents, reach.only_agent, agent, (agent) => move({ agent })),
    ),
    el(
      "nav",
      { "aria-label": "Views" },
      MENU.map(({ name, title, drawing }, index) =>
        el(
          "a",
          { id: `view-${name}`, href: to(name), "aria-current": name === current && "page" },
          icon(drawing),
          title,
          el("kbd", { "aria-hidden": "true" }, index + 1),
        ),
      ),
    ),
    el(
      "footer",
      toggle,
      button(".quiet", "Sign out", () => signOut().then(refresh, refresh)),
    ),
  ];
}

/** `only` is the token's limit, if it has one. */
function picker(label, unnamed, names, only, chosen, choose) {
  const named = [...new Set([...names, chosen].filter(Boolean))].map((name) => [name, name]);
  const choices = only ? [[only, only]] : [["", unnamed], ...named, [OTHER, "Another…"]];
  const change = ({ target }) => {
    if (target.value !== OTHER) return choose(target.value);
    target.value = chosen ?? "";
    const fields = el("input", { name: "name", required: true, "aria-label": "Name" });
    ask({
      title: label,
      about: "Give a name that is not listed.",
      verb: "Go",
      fields,
      act: ({ name }) => choose(name),
    });
  };
  const id = label.toLowerCase().replace(" ", "-");
  return el(
    "label",
    label,
    el("select", { id, disabled: Boolean(only), on: { change } }, options(choices, chosen)),
  );
}
