// Gives each recorded widget its controls. course/views/playback.py makes the recordings.
"use strict";

async function unpack(recording) {
  const bytes = Uint8Array.from(atob(recording.packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// Native inputs, so that the keyboard and screen readers work. `position` reads the chosen stop.
function makeControl({ label, kind, stops, start }) {
  const element = document.createElement("label");
  const input = document.createElement(kind === "select" ? "select" : "input");
  if (kind === "select") {
    input.append(...stops.map((stop) => new Option(stop)));
    input.selectedIndex = start;
    element.append(label, input);
    return { element, position: () => input.selectedIndex };
  }
  input.type = kind;
  if (kind === "checkbox") {
    input.checked = Boolean(start);
    element.append(input, label);
    return { element, position: () => Number(input.checked) };
  }
  Object.assign(input, { min: 0, max: stops.length - 1, value: start });
  const readout = document.createElement("span");
  readout.ariaHidden = "true";
  input.oninput = () => (readout.textContent = input.ariaValueText = stops[input.value]);
  input.oninput();
  element.append(label, input, readout);
  return { element, position: () => Number(input.value) };
}

async function bringToLife(widget) {
  const recording = JSON.parse(widget.querySelector("script").textContent);
  const { controls, pieces, drawings } = await unpack(recording);
  const made = controls.map(makeControl);
  const [panel, view] = [document.createElement("div"), document.createElement("div")];
  panel.className = "knobs";
  view.className = "view";
  panel.append(...made.map((control) => control.element));
  const figure = widget.querySelector("figure");
  figure.replaceChildren(view, figure.querySelector("figcaption"));
  widget.replaceChildren(panel, figure);

  function redraw() {
    const index = made.reduce((sum, c, i) => sum * controls[i].stops.length + c.position(), 0);
    view.innerHTML = drawings[index].map((number) => pieces[number]).join("");
  }
  panel.addEventListener("input", redraw);
  redraw();
}

async function openLens(lens) {
  const data = await unpack(JSON.parse(lens.querySelector("script").textContent));
  const host = document.createElement("div");
  lens.querySelector("img").replaceWith(host);
  mountLens(host, data);
}

// Until then, and in a browser that cannot do this, each widget is a fixed figure.
window.widgetsReady = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve)).then(
  () => Promise.all([
    ...[...document.querySelectorAll(".course-widget")].map(bringToLife),
    ...[...document.querySelectorAll(".course-lens")].map(openLens),
  ]),
);
