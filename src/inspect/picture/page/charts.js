// What the timeline and the map of memory share: one axis of time, and bars along it.

const charts = (() => {
  const [LEFT, RIGHT] = [88, 14];
  const total = plan.makespan || 1;
  const shown = { from: 0, span: total };
  const axes = [...document.querySelectorAll(".axis")];

  const plotWidth = () => Math.max(...axes.map((axis) => axis.clientWidth)) - LEFT - RIGHT;
  // Pixels from times, for one frame.
  function scale() {
    const rate = plotWidth() / shown.span;
    return (time) => clamp(LEFT + (time - shown.from) * rate, -1e5, 1e5);
  }

  function ticks() {
    const rough = (shown.span * 110) / Math.max(plotWidth(), 110);
    const power = 10 ** Math.floor(Math.log10(rough));
    const pitch = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.8);
    const first = Math.ceil(shown.from / pitch);
    const count = Math.floor((shown.from + shown.span) / pitch) - first + 1;
    return Array.from({ length: count }, (_, index) => (first + index) * pitch);
  }

  // Draws the grid, and keeps what follows off the labels.
  function beginPlot(pen, height, xOf) {
    pen.fillStyle = theme.rule;
    ticks().forEach((time) => pen.fillRect(Math.round(xOf(time)), 0, 1, height));
    pen.beginPath();
    pen.rect(LEFT, 0, plotWidth() + 1, height);
    pen.clip();
  }

  // The end of a name tells the most.
  function fitted(pen, name, room) {
    for (let start = Math.max(0, name.length - 200); start < name.length; start++) {
      const text = start ? `…${name.slice(start)}` : name;
      if (start && text.length < 5) break;
      if (pen.measureText(text).width <= room) return text;
    }
    return "";
  }

  function paintBar(pen, { subject, x, y, w, h }, name, isBright) {
    pen.globalAlpha = !isBright ? 0.17 : w > 25 && h >= 13 ? 0.5 : 0.8;
    pen.fillStyle = colourOf(subject.stream);
    pen.fillRect(x, y, w > 4 ? w - 1 : Math.max(w, 0.7), h > 4 ? h - 1 : Math.max(h, 0.7));
    const left = Math.max(x, LEFT) + 5;
    const room = Math.min(x + w, LEFT + plotWidth()) - left - 4;
    if (h >= 13 && room > 16) {
      pen.globalAlpha = isBright ? 1 : 0.45;
      pen.fillStyle = theme.text;
      pen.fillText(fitted(pen, name, room), left, y + h / 2);
    }
    pen.globalAlpha = 1;
  }

  function outline(pen, bars) {
    pen.strokeStyle = theme.text;
    pen.lineWidth = 2;
    for (const { x, y, w, h } of bars) pen.strokeRect(x, y, w, h);
  }

  const refresh = perFrame(() => {
    const xOf = scale();
    for (const axis of axes.filter((it) => it.clientWidth)) {
      const { pen, height } = blank(axis);
      pen.fillStyle = theme.faint;
      pen.textAlign = "center";
      ticks().forEach((time) => pen.fillText(formatTime(time, 9), xOf(time), height / 2));
    }
    for (const chart of [timeline, memory]) if (chart.view.clientWidth) chart.paint(xOf);
    const ends = [shown.from, shown.from + shown.span].map((time) => formatTime(time, 5));
    for (const range of document.querySelectorAll(".range")) {
      range.textContent = shown.span < total ? `${ends[0]} to ${ends[1]}` : "";
    }
  });

  function show(from, span) {
    shown.span = span;
    shown.from = clamp(from, 0, total - span);
    refresh();
  }

  function zoom(factor, x = LEFT + plotWidth() / 2) {
    const span = clamp(shown.span / factor, total / 1e6, total);
    show(shown.from + ((x - LEFT) / plotWidth()) * (shown.span - span), span);
  }

  const slide = (dx) => show(shown.from - (dx / plotWidth()) * shown.span, shown.span);
  const fit = () => show(0, total);
  const isInView = (start, finish) => start <= shown.from + shown.span && finish >= shown.from;

  // Zooms in on a stretch that is too narrow to see.
  function reveal(start, finish) {
    if (plotWidth() <= 0) return;
    const isThin = ((finish - start) / shown.span) * plotWidth() < 4;
    const close = Math.max((finish - start) * 60, (total / steps.length) * 40);
    const span = isThin ? Math.min(shown.span, close) : shown.span;
    if (isThin || start < shown.from || finish > shown.from + span) {
      show((start + finish - span) / 2, span);
    }
  }

  // The nearest bar within a few pixels, since many are thinner than the pointer.
  function pickFrom(bars, x, y) {
    const gap = (bar) => Math.max(bar.x - x, x - bar.x - bar.w, bar.y - y, y - bar.y - bar.h);
    const bar = lowest(bars, gap);
    return bar && x >= LEFT && gap(bar) < 3 ? bar : null;
  }

  axes.forEach((axis) => navigate(axis, { pan: slide, zoom, pick: () => null }));
  const buttons = { ".time-in": () => zoom(2), ".time-out": () => zoom(0.5), ".time-fit": fit };
  for (const [kind, action] of Object.entries(buttons)) {
    document.querySelectorAll(kind).forEach((button) => (button.onclick = action));
  }
  const isZoomed = () => shown.span < total;
  return {
    ...{ LEFT, beginPlot, outline, paintBar, pickFrom, plotWidth, refresh },
    ...{ fit, isInView, isZoomed, reveal, slide, zoom },
  };
})();
