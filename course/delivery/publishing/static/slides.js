// Typesets the mathematics, and scales each slide's content to fit the screen.
"use strict";

const LARGEST_ZOOM = 1.9;
const LEGIBLE_ZOOM = 1.3; // The lens's type is then over 14 pixels high, of the screen's 720.

function zoomToFit(content, zoom) {
  const height = (element) => element.getBoundingClientRect().height;
  const scrolls = (part) => part.scrollWidth > part.clientWidth + 1;
  const parts = [content, ...content.querySelectorAll(".credit-strip, .math.block")];
  for (; zoom > 0.3; zoom *= 0.98) {
    content.style.zoom = zoom;
    if (height(content) <= height(content.parentElement) && !parts.some(scrolls)) break;
  }
  return zoom;
}

// Text only ever shrinks. A figure is enlarged, and if it is too tall it tries two columns.
function fit(slide) {
  const content = slide.querySelector(".content");
  if (!content?.classList.contains("figure")) return content && zoomToFit(content, 1);
  content.classList.remove("columns");
  const inOneColumn = zoomToFit(content, LARGEST_ZOOM);
  if (inOneColumn >= LEGIBLE_ZOOM) return;
  content.classList.add("columns");
  if (zoomToFit(content, 1.4) > inOneColumn) return;
  content.classList.remove("columns");
  content.style.zoom = inOneColumn;
}

window.MathJax = {
  startup: {
    typeset: false,
    async pageReady() {
      for (const formula of document.querySelectorAll(".content .math, h2 .math")) {
        const display = formula.classList.contains("block");
        formula.replaceChildren(MathJax.tex2svg(formula.textContent, { display }));
      }
      MathJax.startup.document.updateDocument(); // Adds MathJax's styles.
      await window.widgetsReady;
      Reveal.on("ready", (event) => fit(event.currentSlide));
      Reveal.on("slidechanged", (event) => fit(event.currentSlide));
      Reveal.on("pdf-ready", () => Reveal.getSlides().forEach(fit));
      addEventListener("input", () => fit(Reveal.getCurrentSlide()));
      addEventListener("click", () => fit(Reveal.getCurrentSlide()));
      await Reveal.initialize({
        width: 1280,
        height: 720,
        center: false,
        controls: false,
        hash: true,
        slideNumber: "c/t",
        transition: "none",
        scrollActivationWidth: null,
        plugins: [RevealNotes],
        // The arrow keys belong to a widget while it has the focus.
        keyboardCondition: (event) => !event.target.closest(".course-widget"),
      });
    },
  },
};
