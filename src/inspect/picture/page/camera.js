// Which part of a sheet of the graph is in view, and a strip that shows where that is.

const HALF_BOX = 20;

const camera = (() => {
  const [view, lens, strip] = ["graph", "camera", "overview"].map(byId);
  // Scales: at which a large sheet opens, and down to which one is still shown whole.
  const [READABLE, LEGIBLE] = [0.77, 0.58];
  const eye = { x: 0, y: 0, scale: 1 };
  let [sheet, width, height] = [null, 0, 0];
  let isUntouched = true;

  const frame = () => view.parentNode.getBoundingClientRect();
  const fitting = () => Math.min(1.4, frame().width / (width + 10), frame().height / (height + 20));

  const paint = perFrame(() => {
    lens.setAttribute("transform", `translate(${eye.x} ${eye.y}) scale(${eye.scale})`);
    view.classList.toggle("distant", eye.scale < 0.3);
    if (!strip.hidden && frame().width) paintStrip();
  });

  function paintStrip() {
    const { pen, width: across, height: down } = blank(strip);
    const [sx, sy] = [across / width, (down - 8) / height];
    for (const { x, y, w, subject } of sheet.boxes) {
      pen.globalAlpha = isLit(subject) ? 1 : 0.15;
      pen.fillStyle = colourOf(subject?.stream ?? null);
      const size = [Math.max(w * sx, 1.5), Math.max(2 * HALF_BOX * sy, 1.5)];
      pen.fillRect(x * sx, 4 + (y - HALF_BOX) * sy, ...size);
    }
    const [top, bottom] = [0, frame().height].map((y) =>
      clamp(4 + ((y - eye.y) / eye.scale) * sy, 1, down - 1),
    );
    const size = [Math.max((frame().width / eye.scale) * sx, 3), Math.max(bottom - top, 3)];
    const seen = [(-eye.x / eye.scale) * sx, top, ...size];
    pen.fillStyle = pen.strokeStyle = theme.text;
    pen.globalAlpha = 0.08;
    pen.fillRect(...seen);
    pen.globalAlpha = 0.8;
    pen.strokeRect(...seen);
  }

  // Moves the camera, but never so far that the drawing is lost.
  function look(x, y, scale = eye.scale) {
    const { width: across, height: down } = frame();
    eye.scale = scale;
    eye.x = clamp(x, across / 4 - width * scale, (3 * across) / 4);
    eye.y = clamp(y, down / 4 - height * scale, (3 * down) / 4);
    isUntouched = false;
    paint();
  }

  const centre = (x, y, scale) =>
    look(frame().width / 2 - x * scale, frame().height / 2 - y * scale, scale);
  const fit = () => centre(width / 2, height / 2, fitting());
  const pan = (dx, dy) => look(eye.x + dx, eye.y + dy);

  function zoom(factor, x = frame().width / 2, y = frame().height / 2) {
    const scale = clamp(eye.scale * factor, fitting() * 0.8, 3);
    const ratio = scale / eye.scale;
    look(x - (x - eye.x) * ratio, y - (y - eye.y) * ratio, scale);
  }

  // Of the boxes between two places, the most that fit the frame's height, and their middle.
  function crowdBetween(left, right, scale) {
    const inside = sheet.boxes.filter(({ x, w }) => x >= left && x + w <= right);
    const heights = inside.map(({ y }) => y).sort((a, b) => a - b);
    const room = frame().height / scale - 2 * HALF_BOX;
    let [best, top] = [{ count: 0, middle: height / 2 }, 0];
    heights.forEach((y, bottom) => {
      while (top < bottom && y - heights[top] > room) top++;
      const count = bottom - top + 1;
      if (count > best.count) best = { count, middle: (heights[top] + y) / 2 };
    });
    return best;
  }

  // A sheet that cannot be read whole opens at the first stretch that has much to show.
  function showStart() {
    const across = frame().width / READABLE;
    const lefts = [...new Set(sheet.boxes.map(({ x }) => x - 12))].sort((a, b) => a - b);
    const starts = lefts.filter((left, at) => at === 0 || left + across <= width).slice(0, 60);
    const crowds = starts.map((left) => ({ left, ...crowdBetween(left, left + across, READABLE) }));
    const most = Math.max(...crowds.map(({ count }) => count));
    const { left, middle } = crowds.find(({ count }) => count >= 0.6 * most);
    centre(width < across ? width / 2 : left + across / 2, middle, READABLE);
  }

  function resize() {
    if (!frame().width) return;
    strip.hidden = true;
    strip.hidden = fitting() >= LEGIBLE || sheet.boxes.length === 0;
    if (!isUntouched) return paint();
    if (strip.hidden) fit();
    else showStart();
    isUntouched = true;
  }

  function pointAt(shown) {
    [sheet, [width, height], isUntouched] = [shown, shown.size, true];
    resize();
  }

  function reveal({ x, y, w }) {
    if (!frame().width) return;
    const [left, middle] = [eye.x + x * eye.scale, eye.y + y * eye.scale];
    const isAcross = left > 0 && left + w * eye.scale < frame().width;
    const isInside = isAcross && middle > 10 && middle < frame().height - 10;
    if (isInside && eye.scale >= LEGIBLE) return;
    const scale = Math.max(eye.scale, READABLE);
    centre(x + w / 2, height * scale < frame().height ? height / 2 : y, scale);
  }

  const placeUnder = (x, y) => [(x - eye.x) / eye.scale, (y - eye.y) / eye.scale];
  const middle = () => placeUnder(frame().width / 2, frame().height / 2);

  strip.onpointerdown = strip.onpointermove = (event) => {
    if (!event.buttons) return;
    const x = (event.offsetX / strip.clientWidth) * width;
    const half = frame().width / eye.scale / 2;
    // In a long, flat graph the pointer's height is too coarse to follow.
    const isTall = height * eye.scale > 4 * frame().height;
    const y = (event.offsetY / strip.clientHeight) * height;
    centre(x, isTall ? y : crowdBetween(x - half, x + half, eye.scale).middle, eye.scale);
  };
  return { fit, middle, paint, pan, placeUnder, pointAt, resize, reveal, zoom };
})();
