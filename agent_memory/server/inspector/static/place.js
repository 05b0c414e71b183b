// Where the user is, kept in the URL's fragment: #/view?ns=...&agent=...

/** The view's name, and its parameters. */
export function place() {
  const [, view, query] = location.hash.match(/^#\/([a-z]*)\??(.*)/s) ?? [];
  return { view: view || "search", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** A link within the same namespace, as the same agent. */
export function to(view, params = {}) {
  const { ns, agent } = place().params;
  const query = queryOf({ ns, agent, ...params });
  return `#/${view}${query && "?"}${query}`;
}

/** A link to this view, with some parameters changed. */
export const here = (changes) => to(place().view, { ...place().params, ...changes });

export function go(link) {
  if (link === location.hash) refresh();
  else location.hash = link;
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

export function queryOf(params) {
  const given = Object.entries(params).filter(([, value]) => (value ?? "") !== "");
  return String(new URLSearchParams(given));
}
