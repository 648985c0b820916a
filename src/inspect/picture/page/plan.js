"use strict";
// The plan, what follows from it, and what the reader has picked.

const byId = (id) => document.getElementById(id);
const plan = JSON.parse(byId("plan").textContent);
const { steps, tensors, arenas, sheets } = plan;
const critical = new Set(plan.critical);

// A subject is what the details are about: one of the steps, the tensors, the arenas or the blocks.
// The graph adds a block for each folded box.
const blocks = [];
for (const [kind, all] of Object.entries({ step: steps, tensor: tensors, arena: arenas })) {
  all.forEach((subject, index) => Object.assign(subject, { kind, index }));
}

for (const tensor of tensors) Object.assign(tensor, { writer: null, readers: [], viewedBy: [] });
for (const step of steps) Object.assign(step, { awaitedBy: [], awaitedNextBy: [] });
for (const tensor of tensors) tensors[tensor.views]?.viewedBy.push(tensor);
for (const step of steps) {
  for (const index of step.writes) tensors[index].writer = step;
  for (const index of new Set([...step.reads, step.when, ...step.otherwise])) {
    tensors[index]?.readers.push(step);
  }
  for (const [earlier] of step.waits) steps[earlier].awaitedBy.push(step);
  for (const [earlier] of step.waits_previous) steps[earlier].awaitedNextBy.push(step);
}

// Each step that reads a tensor or a view of it, with the tensor that it names.
function readersOf(tensor) {
  const [found, pending] = [[], [tensor]];
  for (const read of pending) {
    for (const step of read.readers) found.push({ step, read });
    for (const view of read.viewedBy) pending.push(view);
  }
  return found;
}

// A tensor that a step writes is shown with that step.
const subjectOf = (tensor) => tensor.writer ?? tensor;

// Steps win over fused nodes, and those over tensors, where they share a name.
const subjectsByName = new Map();
for (const tensor of tensors) {
  for (const name of [...tensor.outputs, tensor.name]) subjectsByName.set(name, subjectOf(tensor));
}
for (const step of steps) step.fused.forEach(([name]) => subjectsByName.set(name, step));
for (const step of steps) subjectsByName.set(step.name, step);

const addressOfSheet = ({ title }) => `#/sheet/${encodeURIComponent(title)}`;

function addressOf(subject, sheet) {
  if (subject === null) return sheet?.index ? addressOfSheet(sheet) : "#";
  const name = encodeURIComponent(subject.name);
  return subjectsByName.get(subject.name) === subject ? `#${name}` : `#/${subject.kind}/${name}`;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function subjectAt(address) {
  const [, kind, name] = address.match(/^#\/(tensor|arena|block)\/(.*)$/) ?? [];
  const all = { tensor: tensors, arena: arenas, block: blocks }[kind];
  const named = kind && all.find((subject) => subject.name === decoded(name));
  return named || subjectsByName.get(decoded(address.slice(1))) || null;
}

const state = {
  hovered: null,
  selected: null,
  // The name in an address that led nowhere.
  missing: null,
  // The subjects that a search or the critical path singles out, or null for all.
  lit: null,
};
const focused = () => state.hovered ?? state.selected;
const isLit = (subject) => !state.lit || state.lit.has(subject) || subject === focused();
