// Lays out the panes of an explorer, with tabs and with handles that resize them.

function make(className, ...children) {
  const element = document.createElement("div");
  element.className = className;
  element.append(...children);
  return element;
}

/** A handle that resizes the element before it, by dragging or with the arrow keys. */
function handle(target, isUpright, label) {
  const element = make(`st-handle ${isUpright ? "st-upright" : "st-level"}`);
  Object.assign(element, { role: "separator", tabIndex: 0, ariaLabel: label });
  element.ariaOrientation = isUpright ? "vertical" : "horizontal";
  const size = () => (isUpright ? target.offsetWidth : target.offsetHeight);
  const position = (event) => (isUpright ? event.clientX : event.clientY);
  function resize(to) {
    const whole = target.parentElement.offsetWidth;
    if (isUpright) target.style.flex = `0 0 ${(100 * Math.min(Math.max(to, 80), whole - 80)) / whole}%`;
    else target.style.height = `${Math.max(to, 80)}px`;
  }
  element.onpointerdown = (start) => {
    const from = size();
    element.setPointerCapture(start.pointerId);
    element.onpointermove = (event) => resize(from + position(event) - position(start));
    element.onlostpointercapture = () => (element.onpointermove = null);
  };
  element.onkeydown = (event) => {
    const by = { ArrowLeft: -24, ArrowUp: -24, ArrowRight: 24, ArrowDown: 24 }[event.key];
    if (!by) return;
    event.preventDefault();
    resize(size() + by);
  };
  return element;
}

function render({ model, el: root, host, signal }) {
  function pane(reference) {
    const el = make("");
    host.getWidget(reference).then((widget) => widget.render({ el, signal }));
    return el;
  }
  const parts = Object.fromEntries(Object.entries(model.get("parts")).map(([role, reference]) => [role, pane(reference)]));
  const upper = make("st-upper", parts.tree, handle(parts.tree, true, "Width of the tree"), make("st-result", parts.code, parts.verdict));
  if (model.get("height")) upper.style.height = `${model.get("height")}px`;

  const [tabs, lower, pages] = [make("st-tabs"), make("st-lower"), new Map()];
  tabs.role = "tablist";
  for (const [title] of model.get("pages")) {
    const tab = Object.assign(document.createElement("button"), { type: "button", role: "tab", textContent: title });
    tab.dataset.page = title;
    tabs.append(tab);
  }
  /** A page's panes are made when it is first shown. */
  function show() {
    const [title, references] = model.get("pages").find(([title]) => title === model.get("page"));
    if (!pages.has(title)) {
      const panes = references.map(pane);
      const row = panes.flatMap((each, n) => (n ? [handle(panes[n - 1], true, "Width of the pane"), each] : [each]));
      pages.set(title, lower.appendChild(make("st-page", ...row)));
    }
    for (const [name, page] of pages) page.hidden = name !== title;
    for (const tab of tabs.children) tab.ariaSelected = String(tab.dataset.page === title);
    lower.dataset.shown = title;
  }
  function turn(event) {
    const title = event.target.closest("[data-page]")?.dataset.page;
    if (!title || (event.type === "keydown" && event.key !== "Enter")) return;
    model.set("page", title);
    model.save_changes();
  }
  root.addEventListener("click", turn, { signal });
  root.addEventListener("keydown", turn, { signal });
  root.classList.add("st-explorer");
  root.dataset.lmSuppressShortcuts = "";
  root.append(parts.toolbar, upper, handle(upper, false, "Height of the tree and the code"), tabs, lower, handle(lower, false, "Height of the tabs"));
  model.on("change:page", show);
  show();
  return () => model.off("change:page", show);
}

export default { render };
