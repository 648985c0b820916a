// Helpers for the other scripts.

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const colourOf = (stream) =>
  plan.colours[stream === null ? 0 : 1 + (stream % (plan.colours.length - 1))];
const laneName = (stream) => (stream === null ? "host" : `stream ${stream}`);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function formatTime(us, digits = 4) {
  const [scale, unit] = us < 1e3 ? [1, "µs"] : us < 1e6 ? [1e3, "ms"] : [1e6, "s"];
  return `${Number((us / scale).toPrecision(digits))} ${unit}`;
}

function formatBytes(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 5);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power];
  // Ties are rounded as in the report.
  const style = { maximumFractionDigits: 1, roundingMode: "halfEven", useGrouping: false };
  return `${(bytes / 1024 ** power).toLocaleString("en", style)} ${unit}`;
}

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const { style, ...others } = properties;
  const made = Object.assign(document.createElement(tag), others);
  Object.assign(made.style, style);
  made.append(...children.flat().filter((child) => child !== null));
  return made;
}

const line = (...parts) => element("p", {}, ...parts);
const small = (...parts) => element("small", {}, ...parts);
const code = (text) => element("code", {}, text);
const dot = (stream) => element("i", { className: "dot", style: { background: colourOf(stream) } });

function link(subject, label = subject.name) {
  const onclick = (event) => {
    event.preventDefault();
    select(subject);
  };
  const mark = subject.kind === "step" ? dot(subject.stream) : null;
  return element("a", { href: addressOf(subject), onclick }, mark, label);
}

// The candidate with the lowest score, if there is any.
function lowest(candidates, score) {
  return candidates.reduce((best, it) => (score(it) < score(best) ? it : best), candidates[0]);
}

// A canvas cannot read the style sheet's colours, so an element resolves them.
const theme = {};
function readTheme() {
  const probe = document.body.appendChild(element("i", { hidden: true }));
  for (const name of ["page", "pane", "rule", "text", "faint", "wait"]) {
    probe.style.color = `var(--${name})`;
    theme[name] = getComputedStyle(probe).color;
  }
  probe.remove();
}

// Clears a canvas and matches it to its size on the screen.
function blank(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const ratio = Math.min(devicePixelRatio, 16000 / height);
  [canvas.width, canvas.height] = [width * ratio, height * ratio];
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

// A browser repeats the pointer's last place when the page changes under it. That is no pointing.
let [pointerPlace, hasPointerMoved] = ["", false];
const notePointer = ({ clientX, clientY }) => {
  hasPointerMoved = pointerPlace !== `${clientX} ${clientY}`;
  pointerPlace = `${clientX} ${clientY}`;
};
addEventListener("pointermove", notePointer, { capture: true });

// Wires up a view for the pointer. `pick` gives {subject, tensor} at a place, or null.
function navigate(view, { pan, zoom, pick, choose }) {
  const local = (event) => {
    const { left, top } = view.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  let drag = null;
  view.addEventListener("pointerdown", (event) => {
    if (event.button === 0) drag = { x: event.clientX, y: event.clientY, moved: false };
  });
  view.addEventListener("pointermove", (event) => {
    if (!hasPointerMoved) return;
    if (!drag || !event.buttons) return hover(pick(...local(event)), event);
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    if (!drag.moved && Math.hypot(dx, dy) < 4) return;
    view.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, y: event.clientY, moved: true };
    hover(null);
    pan(dx, dy);
  });
  view.addEventListener("pointerup", (event) => {
    if (drag && !drag.moved) choose?.(pick(...local(event)));
    drag = null;
  });
  view.addEventListener("pointerleave", () => hover(null));
  const wheel = (event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) return pan(-event.deltaX * unit, 0);
    // A pinch arrives as small steps with the control key.
    const rate = event.ctrlKey ? 0.01 : 0.002;
    zoom(Math.exp(clamp(-event.deltaY * unit * rate, -0.5, 0.5)), ...local(event));
  };
  view.addEventListener("wheel", wheel, { passive: false });
}

const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// Wires up a view for the keyboard. `walk` takes a direction, and `jump` whether to go to the end.
function listenToKeys(view, { pan, zoom, fit, walk, jump, others }) {
  const actions = {
    "+": () => zoom(1.5),
    "=": () => zoom(1.5),
    "-": () => zoom(1 / 1.5),
    0: fit,
    Home: () => jump(false),
    End: () => jump(true),
    Enter: () => byId("details").focus(),
    ...others,
  };
  view.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const direction = ARROW_KEYS[event.key];
    if (direction && event.shiftKey) pan(-80 * direction[0], -80 * direction[1]);
    else if (direction) walk(...direction);
    else if (Object.hasOwn(actions, event.key)) actions[event.key]();
    else return;
    event.preventDefault();
  });
}

// Runs `paint` once before the next frame, however often the result is called.
function perFrame(paint) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      paint();
    });
  };
}
