"""A measure of contrast."""

# The lowest contrast between any text that a selector finds and what lies behind it.
LEAST_CONTRAST = """(selector) => {
    const parse = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const light = (rgb) => 0.05 + [0.2126, 0.7152, 0.0722].reduce(
        (sum, share, i) => sum + share * ((rgb[i] / 255 + 0.055) / 1.055) ** 2.4, 0);
    const behind = (element) => {
        const [r, g, b, alpha = 1] = parse(getComputedStyle(element).backgroundColor);
        const under = alpha < 1 ? behind(element.parentElement) : [0, 0, 0];
        return [r, g, b].map((part, i) => alpha * part + (1 - alpha) * under[i]);
    };
    const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
    return Math.min(...[...document.querySelectorAll(selector)].filter(hasText).map((e) => {
        const ratio = light(parse(getComputedStyle(e).color)) / light(behind(e));
        return Math.max(ratio, 1 / ratio);
    }));
}"""
