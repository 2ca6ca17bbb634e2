// Asks the dashboard for a page's data. A failure is an answer too: it has an `error`.

const RESTARTED =
  "The dashboard has been restarted, and this tab's address has expired. " +
  "Open the new one that `skillrack dashboard` printed.";
const GONE = "The dashboard does not answer. Run `skillrack dashboard` again, and open the new address that it prints.";

export async function fetchData(name, query, signal) {
  try {
    const response = await fetch(`api/${name}?${new URLSearchParams(query)}`, { signal });
    if (response.status === 403) return { error: RESTARTED };
    if (response.headers.get("Content-Type") === "application/json") return await response.json();
    return { error: `The dashboard answered ${response.status}: ${await response.text()}` };
  } catch {
    return { error: GONE };
  }
}
