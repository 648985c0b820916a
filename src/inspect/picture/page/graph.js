// The graph: its sheets, what is marked on them, and walking along their arrows.
//
// The last sheet has every step. If blocks are folded, the first is the overview, and each of the
// others is one repetition.

const graph = (() => {
  const [view, menu] = ["graph", "sheet"].map(byId);
  const groups = [...view.querySelectorAll(".sheet")];
  const whole = sheets.at(-1);
  let sheet = null;
  // The box that the keyboard is on. A tensor may have several.
  let cursor = null;

  function addBlock(shape, opens) {
    const [, name, size] = shape.querySelector("title").textContent.match(/^(.*): (.*)$/);
    const about = `A folded block of ${size}. Enter or a click opens it.`;
    blocks.push({ kind: "block", name, about, opens });
    return blocks.at(-1);
  }

  sheets.forEach((it, index) => {
    Object.assign(it, { index, group: groups[index] });
    const [shapes, paths] = [".items", ".arrows"].map((part) => [
      ...it.group.querySelector(part).children,
    ]);
    it.boxes = it.boxes.map(({ place: [x, y, w], column, shows: [kind, which], outside }, at) => {
      const [opens, shape] = [kind === "sheet" ? sheets[which] : null, shapes[at]];
      const subject = opens ? addBlock(shape, opens) : { step: steps, tensor: tensors }[kind][which];
      if (kind === "step" && !outside) shape.style.setProperty("--own", colourOf(subject.stream));
      shape.classList.toggle("outside", outside);
      shape.classList.toggle("fold", opens !== null);
      shape.querySelector("title").remove();
      return { x, y, w, column, subject, opens, outside, shape, sources: [], targets: [], paths: [] };
    });
    it.arrows = it.arrows.map(([start, end], at) => {
      const [from, to, path] = [it.boxes[start], it.boxes[end], paths[at]];
      from.targets.push(to);
      to.sources.push(from);
      [from, to].forEach((box) => box.paths.push(path));
      return { from, to, path };
    });
    it.group.remove();
    menu.append(element("option", {}, it.title));
  });

  const boxOf = (subject, on) => on.boxes.find((box) => box.subject === subject && !box.outside);

  function open(next) {
    if (next === sheet) return;
    sheet?.group.remove();
    [sheet, cursor, menu.selectedIndex] = [next, null, next.index];
    byId("camera").append(sheet.group);
    byId("graph-up").hidden = sheet.index === 0;
    camera.pointAt(sheet);
    light();
    refresh();
  }

  // What stands on another sheet for the selection: itself, its like in that repetition, or its block.
  function counterpart(next) {
    const { selected } = state;
    if (selected && boxOf(selected, next)) return selected;
    const own = next.boxes.filter((box) => !box.outside).map((box) => box.subject);
    const isRepetition = (it) => it.index > 0 && it !== whole;
    if (!isRepetition(sheet)) return null;
    if (next.index === 0) {
      const earlier = blocks.filter(({ opens }) => opens.index <= sheet.index);
      return lowest(earlier, ({ opens }) => -opens.index) ?? null;
    }
    const name = next.title + selected?.name.slice(sheet.title.length);
    return own.find((it) => it.name === name && it.kind === selected?.kind) ?? null;
  }

  // Opens a sheet at the reader's wish, which Back undoes.
  function visit(next) {
    if (next === sheet) return;
    const subject = counterpart(next);
    open(next);
    select(subject);
    if (!subject) byId("spoken").textContent = next.title;
  }

  // The sheet in view is kept if it has the subject.
  function reveal(subject) {
    const home = [sheet, ...sheets].find((it) => boxOf(subject, it));
    if (!home) return;
    open(home);
    cursor = boxOf(subject, home);
    camera.reveal(cursor);
  }

  let [marked, lit] = [[], null];
  function refresh() {
    marked.forEach((part) => part.classList.remove("focus"));
    const isMarked = (box) => box.subject === focused();
    marked = sheet.boxes.filter(isMarked).flatMap((box) => [box.shape, ...box.paths]);
    marked.forEach((part) => part.classList.add("focus"));
    if (lit !== state.lit) light();
  }

  // A folded block is never dimmed, since it may hold what is sought.
  function light() {
    lit = state.lit;
    view.classList.toggle("dimmed", lit !== null);
    const isOn = (box) => box.opens !== null || !!lit?.has(box.subject);
    sheet.boxes.forEach((box) => box.shape.classList.toggle("lit", isOn(box)));
    sheet.arrows.forEach((it) => it.path.classList.toggle("lit", isOn(it.from) && isOn(it.to)));
    camera.paint();
  }

  // An output's box leads to the step that writes it, but the keyboard stays on the box.
  function goTo(box, isWalking) {
    if (box?.outside) return select(box.subject, { isWalking });
    cursor = box ?? null;
    select(box?.subject ?? null, { from: view, isWalking });
    if (box && isWalking) camera.reveal(box);
  }

  function pick(pointerX, pointerY) {
    const [across, down] = camera.placeUnder(pointerX, pointerY);
    const covers = ({ x, y, w }) => across >= x && across <= x + w && Math.abs(down - y) <= HALF_BOX;
    const box = sheet.boxes.find(covers);
    return box ? { box, subject: box.subject } : null;
  }

  const distance = (box, x, y) => Math.hypot(box.x + box.w / 2 - x, box.y - y);

  function walk(dx, dy) {
    const own = sheet.boxes.filter((box) => !box.outside);
    if (!cursor) return goTo(lowest(own, (box) => distance(box, ...camera.middle())), true);
    const { x, y, w } = cursor;
    const beside = (box) => box.x < x + w && x < box.x + box.w && Math.sign(box.y - y) === dy;
    const choices = dy ? own.filter(beside) : dx > 0 ? cursor.targets : cursor.sources;
    const next = lowest(choices, (box) => distance(box, x + w / 2, y));
    if (next) goTo(next, true);
  }

  function jump(toEnd) {
    const own = sheet.boxes.filter((box) => !box.outside);
    goTo(lowest(own, ({ column }) => (toEnd ? -column : column)), true);
  }

  const turn = (by) => visit(sheets[clamp(sheet.index + by, 0, sheets.length - 1)]);
  const { pan, zoom, fit } = camera;
  const choose = (picked) => (picked?.box.opens ? visit(picked.box.opens) : goTo(picked?.box, false));
  navigate(view, { pan, zoom, pick, choose });
  const others = {
    Enter: () => (cursor?.opens ? visit(cursor.opens) : byId("details").focus()),
    Backspace: () => visit(sheets[0]),
    PageDown: () => turn(1),
    PageUp: () => turn(-1),
  };
  listenToKeys(view, { pan, zoom, fit, walk, jump, others });
  byId("condition-key").hidden = steps.every(({ when }) => when === null);
  menu.hidden = sheets[0] === whole;
  menu.onchange = () => visit(sheets[menu.selectedIndex]);
  byId("graph-up").onclick = () => {
    visit(sheets[0]);
    view.focus();
  };
  byId("graph-in").onclick = () => zoom(1.5);
  byId("graph-out").onclick = () => zoom(1 / 1.5);
  byId("graph-fit").onclick = fit;
  return { view, open, refresh, reveal, shown: () => sheet };
})();
