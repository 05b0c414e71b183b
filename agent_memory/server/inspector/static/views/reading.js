// Stands in for a view of facts until the memories have been read, which can take minutes.

import { get, post } from "../api.js";
import { ask } from "../dialog.js";
import { count } from "../format.js";
import { button, empty } from "../parts.js";
import { refresh } from "../place.js";

const READ_AT_ONCE = 200;
const POLL_MILLISECONDS = 1000;

/** Null if facts can be shown now. Merely looking never starts the reading. */
export async function whileUnread() {
  const { is_followed, unread } = await get("reading");
  if (!is_followed) {
    const about =
      "Facts, the graph and the heartbeat come from reading each memory. Some here have not been read.";
    return empty("Not read yet", about, button(".primary", "Read the memories", start));
  }
  if (unread <= READ_AT_ONCE) return null;
  const notice = empty("Reading…", `${count(unread, "memory", "memories")} to go. This page will follow.`);
  const poll = () => notice.isConnected && refresh();
  setTimeout(poll, POLL_MILLISECONDS);
  return notice;
}

const start = () =>
  ask({
    title: "Read these memories for facts?",
    about:
      "The background reads them by rules, and keeps up from then on. Searches will then use facts and the graph too.",
    verb: "Read",
    act: () => post("reading").then(refresh),
  });
