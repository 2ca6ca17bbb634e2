// Makes what is on the page like a new drawing of it, by changing only what differs. The nodes that stay keep their
// focus, their scrolling and what is unfolded, and the browser keeps them in place when rows appear above.

// A node is the same as an earlier one if it has the same data-key or, with none, the same tag and turn.
function kindOf(node) {
  return `${node.nodeName} ${node.dataset?.key ?? ""}`;
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // What is unfolded is the reader's choice.
    if (name === "style") old.style.cssText = fresh.style.cssText; // The CSP forbids setting the attribute.
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else {
    copyAttributes(old, fresh);
    patchChildren(old, [...fresh.childNodes]);
  }
  return old;
}

function patchChildren(parent, freshNodes) {
  const unused = new Map();
  for (const node of parent.childNodes) {
    if (!unused.has(kindOf(node))) unused.set(kindOf(node), []);
    unused.get(kindOf(node)).push(node);
  }
  const wanted = freshNodes.map((fresh) => {
    const old = unused.get(kindOf(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

export function patch(parent, freshNodes) {
  const focused = document.activeElement;
  patchChildren(parent, freshNodes);
  // A node loses the focus when it is moved.
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}
