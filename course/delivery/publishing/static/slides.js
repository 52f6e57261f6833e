// Keeps the keys for turning pages, links the speaker's widgets, and typesets the mathematics.
"use strict";

const WIDGET = ".course-widget, .course-lens";
const TURNS = { PageDown: "next", PageUp: "prev", ArrowRight: "next", ArrowDown: "next", ArrowLeft: "prev", ArrowUp: "prev", " ": "next", b: "togglePause", ".": "togglePause" };

// A clicker's keys always turn the page. The others belong to a widget only if Tab led there.
let cameByTab = false;
addEventListener("pointerdown", () => (cameByTab = false), true);
addEventListener("keydown", (event) => {
  cameByTab ||= event.key === "Tab";
  const turn = TURNS[event.key];
  if (!turn || !event.target.closest(WIDGET) || (cameByTab && !event.key.startsWith("Page"))) return;
  event.preventDefault();
  event.stopPropagation();
  event.target.blur();
  Reveal[turn]();
}, true);

// The speaker's window holds copies of this page. Whatever is done to a widget in one is repeated in the rest.
const projector = parent === window ? null : parent.opener;
const copies = new Set(projector ? [projector] : []);
const widgets = () => [...document.querySelectorAll(WIDGET)];

for (const type of ["input", "click", "pointerover", "scroll"]) {
  addEventListener(type, ({ target, isTrusted }) => {
    const widget = target.closest?.(WIDGET);
    if (type === "scroll" && !document.hasFocus() && !widget?.matches(":hover")) return; // An echo.
    if (!isTrusted || !widget || (type !== "input" && target.closest("label"))) return;
    const part = [...widget.querySelectorAll("*")].indexOf(target);
    const { value, checked } = target;
    const mirrored = { type, widget: widgets().indexOf(widget), part, value, checked, top: target.scrollTop };
    for (const copy of copies) copy.postMessage(JSON.stringify({ mirrored }), "*");
  }, true);
}

addEventListener("message", ({ source, data }) => {
  const isOurs = projector ? source === projector : source?.parent?.opener === window;
  if (!isOurs || !/^{"(mirrored|greeting)"/.test(data)) return;
  copies.add(source);
  const { type, widget, part, value, checked, top } = JSON.parse(data).mirrored ?? {};
  const target = widgets()[widget]?.querySelectorAll("*")[part];
  if (type === "input") Object.assign(target, { value, checked });
  if (type === "scroll") target.scrollTop = top;
  else target?.dispatchEvent(new MouseEvent(type, { bubbles: true }));
});

// A table or a lens grows into whatever room its slide has.
function enlarge() {
  const content = Reveal.getCurrentSlide().querySelector(".content");
  const outputs = [...(content?.querySelectorAll(".course-output:not(:has(img))") ?? [])];
  const scrolls = (part) => part.scrollWidth > part.clientWidth + 1;
  for (const zoom of outputs.length ? [1.45, 1.3, 1.15, 1] : []) {
    for (const output of outputs) output.querySelector("figure").style.zoom = zoom;
    content.classList.toggle("enlarged", zoom > 1);
    const parts = content.querySelectorAll("figure, .credit-strip, .cl-panels");
    const hides = [...content.querySelectorAll(".cl-panels")].some((part) => part.scrollHeight > part.clientHeight + 1);
    if (content.offsetTop + content.offsetHeight < 690 && !hides && ![...parts].some(scrolls)) break;
  }
}

// A handout has a page for each slide, with every stage shown and the captions in view.
addEventListener("beforeprint", () => {
  if (!Reveal.isReady()) return;
  Reveal.destroy();
  for (const part of document.querySelectorAll("section, figure")) part.removeAttribute("style");
  for (const slide of document.querySelectorAll("section")) slide.hidden = false;
  document.documentElement.classList.add("handout", "print-pdf");
  addEventListener("afterprint", () => location.reload());
});

window.MathJax = {
  startup: {
    typeset: false,
    async pageReady() {
      // Only the picture is kept, since the speaker's window has none of MathJax's styles.
      for (const formula of document.querySelectorAll(".math")) {
        const picture = MathJax.tex2svg(formula.textContent, { display: formula.classList.contains("block") }).firstChild;
        Object.assign(picture, { ariaLabel: formula.textContent, ariaHidden: null });
        formula.replaceChildren(picture);
      }
      await window.widgetsReady;
      projector?.postMessage(JSON.stringify({ greeting: true }), "*");
      for (const event of ["ready", "slidechanged"]) Reveal.on(event, enlarge);
      for (const event of ["input", "click"]) addEventListener(event, enlarge);
      window.isTypeset = true;
      if (location.search.includes("print-pdf")) return document.documentElement.classList.add("handout", "print-pdf");
      await Reveal.initialize({
        width: 1280,
        height: 720,
        margin: 0,
        center: false,
        controls: false,
        hash: true,
        slideNumber: "c/t",
        transition: "none",
        scrollActivationWidth: null,
        plugins: [RevealNotes],
        keyboardCondition: (event) => !(cameByTab && event.target.closest(WIDGET)),
      });
    },
  },
};
