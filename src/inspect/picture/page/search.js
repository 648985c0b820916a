// The list under the search box: what matches, or the critical path in order.

const search = (() => {
  const [box, filter, results] = ["search", "only-critical", "results"].map(byId);
  const FIRST_SHOWN = 200;
  const subjects = [...steps, ...tensors.filter(({ writer }) => writer === null)];
  let [matches, links] = [[], []];

  function namesOf(subject) {
    if (subject.kind === "tensor") return [subject.name, ...subject.outputs];
    const written = subject.writes.flatMap((index) => namesOf(tensors[index]));
    return [subject.name, ...subject.fused.map(([name]) => name), ...written];
  }

  function find(wanted) {
    const work = ({ op, fused }) => (op ? [op, ...fused.map(([, summary]) => summary)] : []);
    const has = (text) => text.toLowerCase().includes(wanted);
    const found = subjects.filter((it) => namesOf(it).some(has) || work(it).some(has));
    const isNamedSo = (it) => namesOf(it).some((name) => name.toLowerCase() === wanted);
    return [...found.filter(isNamedSo), ...found.filter((it) => !isNamedSo(it))];
  }

  function update() {
    const wanted = box.value.trim().toLowerCase();
    const found = wanted ? find(wanted) : plan.critical.map((index) => steps[index]);
    const passes = (it) => !filter.checked || (it.kind === "step" && critical.has(it.index));
    const isOn = wanted !== "" || filter.checked;
    matches = isOn ? found.filter(passes) : [];
    state.lit = isOn ? new Set(matches) : null;
    results.replaceChildren(...(isOn ? summary(wanted, found.length - matches.length) : []));
    list(FIRST_SHOWN);
    refresh();
  }

  function summary(wanted, hidden) {
    const how = "; Enter or ↓ goes to the next";
    if (!wanted) {
      const hasSlack = matches.some(({ slack }) => slack > 0);
      const count = small(`The critical path has ${counted(matches.length, "step")}${how}`);
      return hasSlack ? [count, small(WHY_SLACK)] : [count];
    }
    const where = filter.checked ? " on the critical path" : "";
    const count = matches.length ? `${matches.length} found${where}${how}` : `Nothing matches${where}`;
    const note = `“critical path only” hides ${hidden} more`;
    return hidden ? [small(count), small(note)] : [small(count)];
  }

  // The links are no stops for Tab, so that the details come right after the box.
  function list(count) {
    results.querySelectorAll("a, button").forEach((old) => old.remove());
    links = matches.slice(0, count).map((subject) => Object.assign(link(subject), { tabIndex: -1 }));
    links.forEach((it) => results.append(it));
    if (links.length < matches.length) {
      const properties = { tabIndex: -1, onclick: () => list(Infinity) };
      results.append(element("button", properties, `Show ${matches.length - links.length} more`));
    }
  }

  function markSelected() {
    const at = matches.indexOf(state.selected);
    if (at >= links.length) list(Infinity);
    results.querySelector(".current")?.classList.remove("current");
    links[at]?.classList.add("current");
    links[at]?.scrollIntoView({ block: "nearest" });
  }

  function walk(event) {
    const by = { ArrowDown: 1, ArrowUp: -1, Enter: event.shiftKey ? -1 : 1 }[event.key];
    if (!by || matches.length === 0) return;
    event.preventDefault();
    const at = matches.indexOf(state.selected);
    const next = matches.at(by < 0 ? Math.max(at, 0) - 1 : (at + 1) % matches.length);
    select(next, { isWalking: at >= 0 });
  }

  // Says whether there was anything to clear.
  function clear() {
    if (box.value === "") return false;
    box.value = "";
    update();
    return true;
  }

  box.oninput = filter.onchange = update;
  box.onkeydown = filter.onkeydown = walk;
  return { box, clear, markSelected };
})();
