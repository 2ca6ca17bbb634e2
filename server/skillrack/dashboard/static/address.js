// The address's fragment says which page is shown, and with what filters: #calls?skill=greet&period=1h

export function currentRoute() {
  const [, name, search] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const given = [...new URLSearchParams(search)].filter(([, value]) => value);
  return { name, query: Object.fromEntries(given) };
}

// Every link keeps the period that has been chosen, even through pages that have no use for it.
export function address(page, query = {}) {
  const { period } = currentRoute().query;
  const given = Object.entries({ period, ...query }).filter(([, value]) => value);
  const search = new URLSearchParams(given).toString();
  return search ? `#${page}?${search}` : `#${page}`;
}

// This page's address with some parameters changed. It leads to the first rows, unless the changes say otherwise.
export function changedAddress(changes) {
  const { name, query } = currentRoute();
  return address(name || "overview", { ...query, page: null, before: null, ...changes });
}
