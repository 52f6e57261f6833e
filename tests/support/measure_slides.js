// For each slide, with every stage shown: what overflows, and its smallest type in pixels.
() => Reveal.getSlides().map((slide, i) => {
    Reveal.slide(i, 0, 99);
    const shown = [...slide.querySelectorAll("h1, h2, .content, .content *")].filter((e) => e.checkVisibility());
    const outside = (e) => {
        const box = e.getBoundingClientRect();
        return box.left < 0 || box.right > innerWidth || box.bottom > innerHeight - 4;
    };
    // A lens scrolls through a long reply, and MathJax's glyphs lie outside their own boxes.
    const laidOut = shown.filter((e) => !e.parentElement.closest(".cl-panels, .cl-prompt, svg"));
    const isCut = (e) => e.matches("pre, .credit-strip, .math.block, .cl") && e.scrollWidth > e.clientWidth + 1;
    const hasText = (e) => [...e.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    const type = (e) => parseFloat(getComputedStyle(e).fontSize) * e.currentCSSZoom;
    // A chart has type of 10 points, at 130 pixels to the inch. A sketch has type of 13 pixels.
    const drawnType = (image) => {
        const box = image.getBoundingClientRect();
        const scale = Math.min(box.width / image.naturalWidth, box.height / image.naturalHeight);
        return scale * (image.src.startsWith("data:image/svg") ? 13 : 10 * 130 / 72);
    };
    const sizes = [...shown.filter(hasText).map(type), ...shown.filter((e) => e.matches("img")).map(drawnType)];
    return {
        number: i + 1,
        overflows: laidOut.filter((e) => outside(e) || isCut(e)).slice(0, 3).map((e) => e.className || e.tagName),
        type: Math.min(...sizes) * Reveal.getScale(),
    };
})
