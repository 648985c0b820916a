// The map of memory: each arena is a band, and each temporary a bar at its offset while it is live.

const memory = (() => {
  const view = byId("memory");
  const [LEAST_HEIGHT, GAP] = [30, 6];
  const temporaries = tensors.filter(({ life }) => life).sort((a, b) => a.life[0] - b.life[0]);
  let bars = [];
  // The temporary that the keyboard is on, since a step may write several.
  let cursor = null;

  for (const arena of arenas) {
    arena.held = temporaries.filter((tensor) => tensor.arena === arena.name);
    // Each time at which its live bytes change, and by how much.
    const changes = ({ life: [from, until], bytes }) => [[from, bytes], [until, -bytes]];
    arena.changes = arena.held.flatMap(changes).sort((a, b) => a[0] - b[0]);
    byId("peaks").append(link(arena, `${arena.name} peak ${formatBytes(arena.peak)}`));
  }
  view.parentNode.style.minHeight = `${Math.max(arenas.length, 1) * (LEAST_HEIGHT + GAP)}px`;

  // Zoomed in, a band shows only as much of its arena as is used then.
  function layOut(height) {
    const allBytes = arenas.reduce((sum, { bytes }) => sum + bytes, 0);
    const spare = Math.max(0, height - arenas.length * (LEAST_HEIGHT + GAP));
    let bottom = 1 - GAP;
    return arenas.map((arena) => {
      const tall = LEAST_HEIGHT + (spare * arena.bytes) / allBytes;
      const inView = arena.held.filter(({ life }) => charts.isInView(...life));
      const used = inView.reduce((most, { offset, bytes }) => Math.max(most, offset + bytes), 0);
      const extent = (charts.isZoomed() && used) || arena.bytes;
      bottom += GAP + tall;
      return { arena, inView, extent, bottom, top: bottom - tall, rate: tall / extent };
    });
  }

  function paintScale(pen, { arena, extent, top, bottom }) {
    pen.fillStyle = theme.page;
    pen.fillRect(charts.LEFT, top, charts.plotWidth(), bottom - top);
    pen.fillStyle = theme.faint;
    pen.textAlign = "right";
    pen.fillText(formatBytes(extent), charts.LEFT - 5, top + 6);
    pen.fillText("0", charts.LEFT - 5, bottom - 5);
    if (bottom - top > 90) pen.fillText(formatBytes(extent / 2), charts.LEFT - 5, (top + bottom) / 2);
    pen.textAlign = "left";
    pen.fillStyle = theme.text;
    pen.fillText(arena.name, 12, bottom - 5);
  }

  function paintLiveBytes(pen, { arena: { changes }, bottom, rate }, xOf) {
    let y = bottom;
    pen.strokeStyle = theme.text;
    pen.lineWidth = 1;
    pen.globalAlpha = 0.6;
    pen.beginPath();
    changes.forEach(([time, bytes], index) => {
      if (time !== changes[index - 1]?.[0]) pen.lineTo(xOf(time), y);
      y -= bytes * rate;
      if (time !== changes[index + 1]?.[0]) pen.lineTo(xOf(time), y);
    });
    pen.stroke();
    pen.globalAlpha = 1;
  }

  function paintPeak(pen, { arena, top, bottom }, xOf) {
    const x = xOf(arena.time);
    pen.fillStyle = theme.wait;
    pen.fillRect(x, top, 1.5, bottom - top);
    pen.fill(new Path2D(`M${x - 5} ${top}h11.5l-5.75 7z`));
  }

  function paint(xOf) {
    const { pen, height } = blank(view);
    pen.fillStyle = theme.faint;
    if (arenas.length === 0) return pen.fillText("This plan has no temporaries.", 12, 10);
    const bands = layOut(height);
    bands.forEach((band) => paintScale(pen, band));
    charts.beginPlot(pen, height - GAP, xOf);
    bars = bands.flatMap(({ inView, bottom, rate }) =>
      inView.map((tensor) => {
        const [x, end] = tensor.life.map(xOf);
        const y = bottom - (tensor.offset + tensor.bytes) * rate;
        return { subject: tensor.writer, tensor, x, y, w: end - x, h: tensor.bytes * rate };
      }),
    );
    const atPeak = focused()?.kind === "arena" ? new Set(focused().live) : null;
    for (const bar of bars) {
      const isBright = atPeak ? atPeak.has(bar.tensor.index) : isLit(bar.subject);
      charts.paintBar(pen, bar, bar.tensor.name, isBright);
    }
    bands.forEach((band) => paintLiveBytes(pen, band, xOf));
    bands.forEach((band) => paintPeak(pen, band, xOf));
    charts.outline(pen, bars.filter(({ subject }) => subject === focused()));
  }

  function goTo(tensor) {
    if (!tensor) return;
    cursor = tensor;
    select(tensor.writer, { isWalking: true });
  }

  // Sideways in order of time, or up and down among those that are live with this one.
  function walk(dx, dy) {
    if (cursor?.writer !== state.selected) {
      cursor = temporaries.find(({ writer }) => writer === state.selected);
    }
    if (!cursor) return goTo(tensors[state.selected?.live?.[0]] ?? temporaries[0]);
    if (dx) return goTo(temporaries[temporaries.indexOf(cursor) + dx]);
    const band = (tensor) => arenas.findIndex(({ name }) => name === tensor.arena);
    const depth = (it) => band(it) - it.offset / arenas[band(it)].bytes;
    const overlaps = ({ life }) => life[0] < cursor.life[1] && cursor.life[0] < life[1];
    const isThatWay = (it) => overlaps(it) && Math.sign(depth(it) - depth(cursor)) === dy;
    goTo(lowest(temporaries.filter(isThatWay), (it) => depth(it) * dy));
  }

  const jump = (toEnd) => goTo(temporaries.at(toEnd ? -1 : 0));
  const nextPeak = () => select(arenas[(arenas.indexOf(state.selected) + 1) % arenas.length] ?? null);
  const { slide: pan, zoom, fit } = charts;
  const choose = (bar) => select(bar?.subject ?? null, { from: view });
  navigate(view, { pan, zoom, pick: (x, y) => charts.pickFrom(bars, x, y), choose });
  listenToKeys(view, { pan, zoom, fit, walk, jump, others: { p: nextPeak } });
  return { view, paint };
})();
