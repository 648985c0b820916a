// The timeline: a lane for each stream, and a few for the host.

const timeline = (() => {
  const [view, scroller] = ["timeline", "lanes"].map(byId);
  const byStart = steps.toSorted((a, b) => a.start - b.start);

  // Host steps may overlap, so they take as many tracks as they need, within a few lanes.
  const [trackOf, hostEnds] = [[], []];
  for (const { index, start, finish } of byStart.filter(({ stream }) => stream === null)) {
    const free = hostEnds.findIndex((end) => end <= start);
    trackOf[index] = free < 0 ? hostEnds.length : free;
    hostEnds[trackOf[index]] = finish;
  }
  const hostLanes = Math.min(hostEnds.length, plan.streams ? 3 : 12);
  const track = hostLanes / hostEnds.length;
  const laneOf = ({ stream, index }) =>
    stream === null ? trackOf[index] * track : hostLanes + stream;
  const lanes = [...Array(hostLanes).fill(null), ...Array(plan.streams).keys()];
  let [laneHeight, visibleBars] = [0, []];

  function paint(xOf) {
    const { pen, width, height } = blank(view);
    lanes.forEach((stream, lane) => {
      pen.fillStyle = theme.page;
      if (lane % 2 === 0) pen.fillRect(0, lane * laneHeight, width, laneHeight);
      pen.fillStyle = theme.faint;
      if (lane % Math.ceil(11 / laneHeight) === 0) {
        pen.fillText(laneName(stream), 12, Math.max(6, (lane + 0.5) * laneHeight));
      }
    });
    charts.beginPlot(pen, height, xOf);
    const bars = steps.map((subject) => {
      const [x, room] = [xOf(subject.start), laneHeight * (subject.stream === null ? track : 1)];
      const inset = room > 14 ? 2 : room / 12;
      const y = laneOf(subject) * laneHeight + inset;
      return { subject, x, y, w: xOf(subject.finish) - x, h: room - 2 * inset };
    });
    visibleBars = bars.filter(({ x, w }) => x + w >= charts.LEFT && x <= width);
    for (const bar of visibleBars) charts.paintBar(pen, bar, bar.subject.name, isLit(bar.subject));
    paintWaits(pen, bars);
    pen.fillStyle = theme.text;
    const thickness = laneHeight > 14 ? 3 : 2;
    for (const { subject, x, y, w, h } of visibleBars) {
      if (critical.has(subject.index)) pen.fillRect(x, y + h - thickness, Math.max(w, 1), thickness);
    }
    charts.outline(pen, visibleBars.filter(({ subject }) => subject === focused()));
  }

  // Where steps are too narrow to tell apart, only the focused step's waits are drawn.
  function paintWaits(pen, bars) {
    const isRoomy = visibleBars.length < charts.plotWidth() / 3 && laneHeight >= 10;
    pen.strokeStyle = pen.fillStyle = theme.wait;
    pen.setLineDash([4, 2]);
    for (const to of bars) {
      for (const from of to.subject.waits.map(([earlier]) => bars[earlier])) {
        const isFocused = from.subject === focused() || to.subject === focused();
        const hasRoom = isRoomy && isLit(to.subject) && to.w > 5 && Math.min(from.h, to.h) > 5;
        if (!isFocused && !hasRoom) continue;
        pen.lineWidth = isFocused ? 2 : 1;
        pen.beginPath();
        pen.moveTo(from.x + from.w, from.y + from.h / 2);
        pen.lineTo(to.x, to.y + to.h / 2);
        pen.stroke();
        pen.fillRect(to.x - 2, to.y + to.h / 2 - 2, 4, 4);
      }
    }
    pen.setLineDash([]);
  }

  function resize() {
    const pane = scroller.parentNode;
    const isAlone = pane.classList.contains("alone");
    scroller.style.height = 0;
    const room = isAlone ? pane.clientHeight - scroller.offsetTop - 2 : innerHeight * 0.17;
    laneHeight = clamp(Math.floor(room / lanes.length), 6, isAlone ? 48 : 26);
    scroller.style.maxHeight = `${room}px`;
    scroller.style.height = view.style.height = `${laneHeight * lanes.length}px`;
  }

  function reveal(step) {
    charts.reveal(step.start, step.finish);
    scroller.scrollTop = laneOf(step) * laneHeight - scroller.clientHeight / 2;
  }

  const goTo = (step) => step && select(step, { isWalking: true });

  // Sideways along a lane, or to the nearest step in the next lane.
  function walk(dx, dy) {
    const step = state.selected;
    if (step?.kind !== "step") return jump(false);
    const along = (lane) => byStart.filter((it) => laneOf(it) === lane);
    if (dx) {
      const own = along(laneOf(step));
      return goTo(own[own.indexOf(step) + dx]);
    }
    const beyond = steps.map(laneOf).filter((lane) => Math.sign(lane - laneOf(step)) === dy);
    const nearest = lowest(beyond, (lane) => lane * dy);
    goTo(lowest(along(nearest), (it) => Math.abs(it.start - step.start)));
  }

  const jump = (toEnd) => goTo(byStart.at(toEnd ? -1 : 0));
  const pan = (dx, dy) => {
    scroller.scrollTop -= dy;
    charts.slide(dx);
  };
  const { zoom, fit } = charts;
  const choose = (bar) => select(bar?.subject ?? null, { from: view });
  navigate(view, { pan, zoom, pick: (x, y) => charts.pickFrom(visibleBars, x, y), choose });
  listenToKeys(view, { pan, zoom, fit, walk, jump });
  return { view, paint, resize, reveal };
})();
