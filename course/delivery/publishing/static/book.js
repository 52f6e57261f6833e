// Says so wherever an equation or a figure is wider than the page.
"use strict";

function markWhatScrolls() {
  for (const part of document.querySelectorAll("div.math, .course-output")) {
    part.classList.toggle("scrolls", part.scrollWidth > part.clientWidth + 1);
  }
}

addEventListener("load", () => Promise.resolve(window.MathJax?.startup?.promise).then(markWhatScrolls));
addEventListener("resize", markWhatScrolls);
