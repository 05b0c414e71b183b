// Every view. `render(params, reach)` gives its content, and `drawing` is its icon's path.

import { empty } from "../parts.js";
import * as contradictions from "./contradictions.js";
import * as graph from "./graph.js";
import * as heartbeat from "./heartbeat.js";
import * as key from "./key.js";
import * as keys from "./keys.js";
import * as search from "./search.js";
import * as spend from "./spend.js";
import * as storage from "./storage.js";

const view = (title, { render }, drawing) => ({ name: title.toLowerCase(), title, render, drawing });

export const MENU = [
  view("Search", search, "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0zM15.5 15.5L20 20"),
  view("Keys", keys, "M9 6h11M9 12h11M9 18h11M4 6h.5M4 12h.5M4 18h.5"),
  view(
    "Graph",
    graph,
    "M8 6a2 2 0 1 1-4 0 2 2 0 0 1 4 0zM21 9a2 2 0 1 1-4 0 2 2 0 0 1 4 0zM12 19a2 2 0 1 1-4 0 2 2 0 0 1 4 0zM8 6.5l9 2M6.5 8l3 9M17.5 10.5l-6 7",
  ),
  view("Contradictions", contradictions, "M4 9h16M4 15h16M16 4L8 20"),
  view("Heartbeat", heartbeat, "M3 12h4l3-7 4 14 3-7h4"),
  view("Spend", spend, "M5 20v-7M12 20V4M19 20V9"),
  view("Storage", storage, "M9 6h6M6 12h12M3 18h18"),
];

const KEY = { ...view("Key", key), under: "keys" };
const UNKNOWN = {
  ...view("Unknown", { render: () => empty("No such view", "Pick one from the menu.") }),
  under: "search",
};

export const viewCalled = (name) => [...MENU, KEY].find((each) => each.name === name) ?? UNKNOWN;
