// Shortcuts: a digit opens a view, "/" its field, and "j" and "k" move through its rows.

import { go, refresh, to } from "./place.js";
import { MENU } from "./views/index.js";

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key !== "Escape") return;
    document.querySelector("main").focus();
  } else if (MENU[event.key - 1]) go(to(MENU[event.key - 1].name));
  else if (event.key === "/") find();
  else if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else if (event.key === "r") refresh();
  else return;
  event.preventDefault();
}

function find() {
  const field = document.getElementById("finder");
  if (!field) return go(to("search"));
  field.focus();
  field.select();
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
}
