// The side panel: one step, tensor or peak of memory, or else a summary of the plan.

const WHY_SLACK =
  "The critical path counts only costs. A step on it has slack where waits or a shared stream " +
  "make another chain longer in this plan.";

const details = (() => {
  const panel = byId("details");
  const SHOWN = 12;
  const KEYS = [
    ["g t m", "go to Graph, Timeline, Memory"],
    ["arrows", "walk in a pane; with Shift, pan"],
    ["+ − 0", "zoom, and fit"],
    ["Enter", "open a block, or go to the details"],
    ["Escape", "back from the details, or unselect"],
    ["PgUp PgDn", "another repetition of a block"],
    ["Backspace", "the graph's overview"],
    ["p", "in Memory, the peak"],
    ["/", "search"],
  ];

  function section(title, entries, describe) {
    if (entries.length === 0) return [];
    const heading = element("h3", {}, entries.length > 3 ? `${title} (${entries.length})` : title);
    const list = element("div", {}, entries.slice(0, SHOWN).map(describe));
    const showAll = ({ target }) => {
      const rest = entries.slice(SHOWN).map(describe);
      target.remove();
      rest.forEach((entry) => list.append(entry));
      (rest[0].querySelector("a") ?? panel).focus();
    };
    const more = element("button", { onclick: showAll }, `Show ${entries.length - SHOWN} more`);
    if (entries.length > SHOWN) list.append(more);
    return [heading, list];
  }

  // Sentences from the compiler have names between backquotes, and a name may hold one itself.
  const awkward = [...steps, ...tensors].map(({ name }) => name).filter((it) => it.includes("`"));
  const literal = (name) => name.replace(/[^\w]/g, "\\$&");
  const patterns = awkward.sort((a, b) => b.length - a.length).map(literal);
  const quoted = new RegExp(`\`(${[...patterns, "[^`]*"].join("|")})\``);
  const prose = (text) => text.split(quoted).map((part, at) => (at % 2 ? code(part) : part));
  const stepLine = (step) => line(link(step));
  const tensorLink = (tensor) => link(subjectOf(tensor), tensor.name);
  const tensorLine = (index) => line(tensorLink(tensors[index]), small(tensors[index].about));
  const cost = (step) => step.finish - step.start;

  function lifeOf({ life }) {
    return life && small(`live from ${formatTime(life[0], 6)}, freed at ${formatTime(life[1], 6)}`);
  }

  function writeLine(index) {
    const tensor = tensors[index];
    return line(code(tensor.name), small(tensor.about), lifeOf(tensor));
  }

  function readBy(written) {
    const readers = new Map();
    for (const { step, read } of written.flatMap(readersOf)) {
      readers.set(step, [...(readers.get(step) ?? []), read]);
    }
    const readerLine = ([step, reads]) => {
      const isPlain = written.length === 1 && reads.every((read) => read === written[0]);
      const names = reads.map(({ name }) => name).join(", ");
      return line(link(step), isPlain ? null : small(`as ${names}`));
    };
    const outputs = written.flatMap((tensor) => tensor.outputs);
    const states = tensors.filter(({ next }) => written.includes(tensors[next]));
    return [
      ...section("Read by", [...readers], readerLine),
      ...section("Graph outputs", outputs, (name) => line(code(name))),
      ...section("Next value of the state", states, (it) => line(link(it))),
    ];
  }

  function timing(step) {
    const isCritical = critical.has(step.index);
    const slack = step.slack > 0 ? `slack ${formatTime(step.slack)}` : "no slack";
    const holder = steps[step.held_up_by];
    return [
      element("h3", {}, "Modelled time"),
      line(`${formatTime(cost(step))}, from ${formatTime(step.start, 6)}`),
      line(slack, isCritical ? "; on the critical path" : null),
      isCritical && step.slack > 0 ? small(WHY_SLACK) : null,
      holder ? line("last held up by ", link(holder)) : null,
    ];
  }

  function condition({ when, otherwise, writes }) {
    if (when === null) return [];
    const fallback = (index, at) => {
      const value = index === null ? "zero" : tensorLink(tensors[index]);
      return line("otherwise ", code(tensors[writes[at]].name), " is ", value);
    };
    const heading = element("h3", {}, "Runs only when");
    return [heading, line(tensorLink(tensors[when]), " is true"), ...otherwise.map(fallback)];
  }

  function ofStep(step) {
    const written = step.writes.map((index) => tensors[index]);
    const waitLine = ([earlier, purpose]) => line(link(steps[earlier]), small(...prose(purpose)));
    const carriedLine = ([earlier, shared]) => {
      const reason = shared === null ? null : small("both use the state ", link(tensors[shared]));
      return line(link(steps[earlier]), reason);
    };
    const demands = [step.pinned && ", pinned", step.priority && `, priority ${step.priority}`];
    const reused = new Set(written.flatMap(({ reuses }) => reuses));
    return [
      element("h2", {}, step.name),
      line(dot(step.stream), `${step.op} on ${laneName(step.stream)}`, demands.filter(Boolean)),
      step.copy ? small("a copy that the compiler added") : null,
      ...condition(step),
      ...timing(step),
      ...section("Follows on its stream", [steps[step.previous]].filter(Boolean), stepLine),
      ...section("Waits for", step.waits, waitLine),
      ...section("Waits in the iteration before for", step.waits_previous, carriedLine),
      ...section("Needs no wait", step.spared, (text) => line(small(...prose(text)))),
      ...readBy(written),
      ...section("Awaited by", step.awaitedBy, stepLine),
      ...section("Awaited in the next iteration by", step.awaitedNextBy, stepLine),
      ...section("After", step.after, (index) => stepLine(steps[index])),
      ...section("Reads", [...new Set(step.reads)], tensorLine),
      ...section("Writes", step.writes, writeLine),
      ...section("Reuses the memory of", [...reused], (index) => line(tensorLink(tensors[index]))),
      ...section("Fused nodes", step.fused, ([, summary]) => line(code(summary))),
      ...section("Parameters", step.params, (param) => line(code(param))),
    ];
  }

  function ofTensor(tensor) {
    const known = (index) => (index === null ? [] : [index]);
    return [
      element("h2", {}, tensor.name),
      line(tensor.about),
      ...section("Written by", [tensor.writer].filter(Boolean), stepLine),
      ...section("A view of", known(tensor.views), tensorLine),
      ...section("In the next iteration it is", known(tensor.next), tensorLine),
      ...readBy([tensor]),
    ];
  }

  function ofArena({ name, bytes, peak, time, live }) {
    const liveLine = (index) =>
      line(tensorLink(tensors[index]), ` ${formatBytes(tensors[index].bytes)}`, lifeOf(tensors[index]));
    const why = "It holds padding too, and must serve every order that the waits allow.";
    return [
      element("h2", {}, `Peak of ${name} memory`),
      line(`${formatBytes(peak)} live at ${formatTime(time, 6)}`),
      small(`The arena has ${formatBytes(bytes)}. `, bytes > 1.01 * peak ? why : null),
      ...section("Live then", live, liveLine),
    ];
  }

  const ofBlock = ({ name, about }) => [element("h2", {}, name), line(about)];

  function ofPlan() {
    const busy = Array(plan.streams).fill(0);
    for (const step of steps) if (step.stream !== null) busy[step.stream] += cost(step);
    const load = ([stream, time]) => {
      const percent = (100 * time) / (plan.makespan || 1);
      const share = `${percent.toFixed(percent < 10 ? 1 : 0)}%`;
      const bar = element("div", { style: { width: share, background: colourOf(stream) } });
      return element("div", { className: "load" }, laneName(stream), bar, element("span", {}, share));
    };
    const peakLine = (arena) =>
      line(link(arena), ` ${formatBytes(arena.peak)} at ${formatTime(arena.time)}`);
    const onPath = plan.critical.map((index) => steps[index]);
    const longest = onPath.sort((a, b) => cost(b) - cost(a)).slice(0, 3);
    const lost = ["This plan has no node or tensor ", code(state.missing), "."];
    return [
      state.missing === null ? null : element("p", { className: "notice" }, lost),
      small("Point at a step for its details, and click to keep them. Drag to pan, scroll to zoom."),
      ...section("Share of the time busy", [...busy.entries()], load),
      ...section("Peak of memory", arenas, peakLine),
      ...section("Longest on the critical path", longest, (step) =>
        line(link(step), small(`${step.op}, ${formatTime(cost(step))}`)),
      ),
      element("h3", {}, "Keys"),
      ...KEYS.map(([key, use]) => small(element("kbd", {}, key), use)),
    ];
  }

  let current;
  function refresh() {
    if (current === (focused() ?? state.missing)) return;
    current = focused() ?? state.missing;
    const kinds = { step: ofStep, tensor: ofTensor, arena: ofArena, block: ofBlock };
    const describe = kinds[focused()?.kind] ?? ofPlan;
    // A link that was followed goes with the old details, and would take the keyboard with it.
    const hadKeyboard = panel.contains(document.activeElement);
    panel.replaceChildren(...describe(focused()).filter(Boolean));
    panel.scrollTop = 0;
    if (hadKeyboard) panel.focus();
  }

  return { refresh };
})();
