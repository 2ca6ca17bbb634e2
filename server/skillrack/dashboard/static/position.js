// Remembers the reader's position on a page, for when the browser reloads it or comes back to it: how far it is
// scrolled, what has the focus, and what is unfolded.

const view = document.getElementById("view");
const FOCUSABLE = "a, input, select, summary, [tabindex]";

history.scrollRestoration = "manual"; // The browser would try before there is anything to scroll.

// Names a node by the keys of all that holds it, and by its turn among the nodes that have the same.
function namedNodes(selector) {
  const turns = new Map();
  return [...document.querySelectorAll(selector)].map((node) => {
    let path = node.id;
    for (let holder = node; holder; holder = holder.parentElement) path += `/${holder.dataset.key ?? ""}`;
    turns.set(path, (turns.get(path) ?? 0) + 1);
    return [`${path} ${turns.get(path)}`, node];
  });
}

const collect = (selector, read) => Object.fromEntries(namedNodes(selector).map(([name, node]) => [name, read(node)]));

// A browser can be set to refuse all storage. The page then works, and only forgets.
export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
}

export function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

// The id of the present entry in the tab's history. A reload and the Back button find the same one again.
export function visitId() {
  if (!history.state) history.replaceState({ visit: crypto.randomUUID() }, "");
  return history.state.visit;
}

export function savePosition(visit) {
  remember(visit, {
    top: scrollY,
    focused: namedNodes(FOCUSABLE).find(([, node]) => node === document.activeElement)?.[0],
    unfolded: collect("details", (node) => node.open),
    scrolled: collect("pre", (node) => node.scrollTop),
  });
}

export function restorePosition(visit) {
  const saved = recall(visit);
  if (!saved) return false;
  for (const [name, node] of namedNodes("details")) node.open = saved.unfolded[name] ?? node.open;
  for (const [name, node] of namedNodes("pre")) node.scrollTop = saved.scrolled[name] ?? 0;
  const [, focused] = namedNodes(FOCUSABLE).find(([name]) => name === saved.focused) ?? [];
  focused?.focus({ preventScroll: true });
  scrollTo(0, saved.top);
  return true;
}

export function showFirstRow() {
  view.querySelector("table")?.scrollIntoView();
}
