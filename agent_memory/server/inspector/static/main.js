// Signs in, and shows the view that the URL names.

import { abandonReads, forgetSession, getUnscoped, isSignedIn, signIn } from "./api.js";
import { el, fill } from "./dom.js";
import { sentence } from "./format.js";
import { onKey } from "./keyboard.js";
import { button, empty } from "./parts.js";
import { place, refresh, to } from "./place.js";
import { sidebar } from "./sidebar.js";
import { signInPage } from "./sign-in.js";
import { applyTheme } from "./theme.js";
import { viewCalled } from "./views/index.js";

const USED_LINK = "That link has been used, or is over 15 minutes old.";
const FAILURES = new Map([
  [0, "No connection"],
  [400, "That cannot be asked"],
  [403, "Not for this token"],
  [404, "Not found"],
]);

const side = el("aside.sidebar");
const main = el("main", { tabindex: -1 });
let turn = 0;
let known = null; // The last reach, and the namespace that it is for.
let shownView = null;
let shownPage = null;
let shownSidebar = null;

async function show() {
  const own = ++turn;
  abandonReads();
  const notice = await redeemTicket();
  if (!isSignedIn()) return showSignIn(notice);
  if (!main.isConnected) fill(document.body, side, main);
  main.ariaBusy = "true";

  const { view: name, params } = place();
  const view = viewCalled(name);
  let content;
  try {
    const reach = await reachIn(params.ns);
    if (own === turn) showSidebar(reach, view.under ?? view.name, params);
    content = await view.render(params, reach);
  } catch (error) {
    if (own === turn && error.status === 401) return showSignIn("The session has ended.");
    content = own === turn && failure(error);
  }
  if (own !== turn) return;
  document.title = `${view.title} · Agent Memory`;
  keepingFocus(() => fill(main, el(`.view.${view.name}-view`, content)));
  main.ariaBusy = null;
  arrive(view.name, params);
}

/** A new page starts at its top, and a new view takes the focus, unless a picker has it. */
function arrive(name, { key, seq, after, offset, sources_offset }) {
  const page = JSON.stringify([name, key, seq, after, offset, sources_offset]);
  if (shownPage !== page) scrollTo(0, 0);
  if (shownView !== name && !document.activeElement.matches("select")) {
    (main.querySelector("[data-first]") ?? main).focus({ preventScroll: true });
  }
  [shownView, shownPage] = [name, page];
}

/** Returns a notice if the URL has a ticket that does not work. */
async function redeemTicket() {
  const ticket = location.hash.match(/^#ticket=([\w-]+)/)?.[1];
  if (!ticket) return null;
  history.replaceState(null, "", "#/search");
  return signIn(ticket).catch((error) => (error.status === 401 ? USED_LINK : error.message));
}

/** Asked for anew with each view, but not with each step within one. */
async function reachIn(ns) {
  if (!known || known.ns !== ns || shownView !== place().view) {
    known = { ns, reach: await getUnscoped("reach", { entity_id: ns }) };
  }
  return known.reach;
}

/** Only if it has changed, so that a view that polls does not close a picker. */
function showSidebar(reach, current, { ns, agent }) {
  const wanted = JSON.stringify([reach, current, ns, agent]);
  if (shownSidebar !== wanted) keepingFocus(() => fill(side, sidebar(reach, current)));
  shownSidebar = wanted;
}

function showSignIn(notice) {
  forgetSession();
  known = shownView = shownSidebar = null;
  fill(side);
  fill(main);
  fill(document.body, signInPage(notice));
  document.getElementById("token").focus();
}

function failure(error) {
  if (error.status === undefined) console.error(error);
  const home = el(
    "a.button",
    { href: known ? to("search", { ns: known.ns, agent: "" }) : "#/search" },
    "Go to search",
  );
  const title = FAILURES.get(error.status) ?? "Something went wrong";
  return el(
    "",
    { role: "alert" },
    empty(title, sentence(error.message), button("", "Try again", refresh), home),
  );
}

function keepingFocus(redraw) {
  const { id } = document.activeElement;
  redraw();
  if (id) document.getElementById(id)?.focus({ preventScroll: true });
}

applyTheme();
addEventListener("hashchange", show);
addEventListener("keydown", onKey);
show();
