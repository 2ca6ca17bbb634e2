// Asks the dashboard for a page's data. A failure is an answer too: it has an `error`.

const RESTARTED =
  "The dashboard has been restarted, and this tab's address has expired. " +
  "Open the new one that `skillrack dashboard` printed.";
const GONE = "The dashboard does not answer. Run `skillrack dashboard` again, and open the new address that it prints.";

export const fetchData = (name, query, signal) => ask(`api/${name}?${new URLSearchParams(query)}`, { signal });

export function post(path, data) {
  const headers = { "Content-Type": "application/json" };
  // Under the page's own policy, no-referrer, some browsers would send null as the Origin.
  return ask(`api/${path}`, { method: "POST", headers, body: JSON.stringify(data), referrerPolicy: "same-origin" });
}

async function ask(address, options) {
  try {
    const response = await fetch(address, options);
    if (response.status === 403) return { error: RESTARTED };
    if (response.headers.get("Content-Type") === "application/json") return await response.json();
    return { error: `The dashboard answered ${response.status}: ${await response.text()}` };
  } catch {
    return { error: GONE };
  }
}
