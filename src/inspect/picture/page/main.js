// Selection, the address, the header and the theme.

function refresh() {
  [graph, charts, details].forEach((part) => part.refresh());
}

function hover(target, event) {
  const tip = byId("tip");
  tip.hidden = !target;
  if (target) {
    const { name, about, op, stream, start, finish } = target.tensor ?? target.subject ?? {};
    const words = op ? `${op} on ${laneName(stream)}, ${formatTime(finish - start)}` : about;
    tip.replaceChildren(code(name), small(words));
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 370))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  }
  if (state.hovered === (target?.subject ?? null)) return;
  state.hovered = target?.subject ?? null;
  refresh();
}

// The view that the choice came `from` stays where it is, and the others go to the subject.
function show(subject, from) {
  hover(null);
  Object.assign(state, { selected: subject, missing: null });
  if (subject && from !== graph.view) graph.reveal(subject);
  if (subject?.kind === "step" && from !== timeline.view && from !== memory.view) {
    timeline.reveal(subject);
  }
  if (subject?.kind === "arena") charts.reveal(subject.time, subject.time);
  search.markSelected();
  refresh();
  byId("spoken").textContent =
    subject?.kind === "block" ? `${subject.name}. ${subject.about}` : (subject?.name ?? "");
}

// The address names the selection, or else the sheet, so that a link can point at it and Back returns
// to it. A walk by keyboard is one entry in the history, however long it is.
let [wasWalking, lastSheet] = [false, sheets[0]];
function select(subject, { from, isWalking = false } = {}) {
  const isNew = subject !== state.selected || graph.shown() !== lastSheet;
  const method = isNew && !(isWalking && wasWalking) ? "pushState" : "replaceState";
  show(subject, from);
  [wasWalking, lastSheet] = [isWalking, graph.shown()];
  try {
    history[method]({ sheet: lastSheet.index }, "", addressOf(subject, lastSheet));
  } catch {
    // Some browsers ration these calls, and a held key passes that.
  }
}

function followAddress() {
  const named = sheets.find((sheet) => addressOfSheet(sheet) === location.hash);
  graph.open(named ?? sheets[history.state?.sheet] ?? sheets[0]);
  show(subjectAt(location.hash));
  [wasWalking, lastSheet] = [false, graph.shown()];
  if (!state.selected && !named && location.hash) state.missing = decoded(location.hash.slice(1));
  refresh();
}

const PANES = { g: graph.view, t: timeline.view, m: memory.view };
let lastPane = graph.view;
Object.values(PANES).forEach((pane) => pane.addEventListener("focus", () => (lastPane = pane)));

addEventListener("keydown", (event) => {
  const isTyping = event.target === search.box || event.target === byId("sheet");
  const isPlain = !(isTyping || event.altKey || event.ctrlKey || event.metaKey);
  if (event.key === "/" && event.target !== search.box) {
    event.preventDefault();
    search.box.focus();
    search.box.select();
  } else if (isPlain && Object.hasOwn(PANES, event.key)) {
    PANES[event.key].focus();
  } else if (event.key === "Escape" && !search.clear()) {
    if (byId("details").contains(event.target)) lastPane.focus();
    else select(null);
  }
});

// Most lines of the report are a word, a figure, and in brackets what to hold it against.
byId("title").textContent = plan.name;
for (const text of plan.report.replace(/(\d) us\b/g, "$1 µs").split("\n")) {
  const [, word, figure, against] =
    text.match(/^(plan|steps|streams|waits|time|memory) +(.*) \(([^(]*)\)[^)]*$/) ??
    text.match(/^(weights|state) +(.*) in (.*)$/) ??
    [];
  if (word === "plan") byId("title").append(small(against));
  if (!word || word === "plan") continue;
  const noun = { memory: " of arenas", weights: " of weights", state: " of state" }[word] ?? "";
  const heading = /^\d+$/.test(figure) ? counted(Number(figure), word.slice(0, -1)) : figure + noun;
  byId("figures").append(element("div", {}, element("dt", {}, heading), element("dd", {}, against)));
}

function redraw() {
  readTheme();
  timeline.resize();
  camera.resize();
  charts.refresh();
}

// A browser may forbid storage, and then the choice lasts until the page is left.
function storedTheme(choice) {
  try {
    if (choice) localStorage.setItem("streamplan-theme", choice);
    return localStorage.getItem("streamplan-theme") ?? "";
  } catch {
    return choice ?? "";
  }
}

const dark = matchMedia("(prefers-color-scheme: dark)");
const rootStyle = document.documentElement.style;
byId("theme").onclick = () => {
  const isDark = rootStyle.colorScheme ? rootStyle.colorScheme === "dark" : dark.matches;
  rootStyle.colorScheme = storedTheme(isDark ? "light" : "dark");
  redraw();
};
for (const button of document.querySelectorAll(".expand")) {
  button.onclick = () => {
    button.textContent = button.closest("section").classList.toggle("alone") ? "Restore" : "Expand";
    redraw();
  };
}
dark.onchange = onresize = redraw;
onpopstate = followAddress;
rootStyle.colorScheme = storedTheme();
timeline.resize();
graph.open(sheets[0]);
redraw();
followAddress();
