// Draws a lens from `Lens.data`. It needs no kernel, and never reads a model's text as markup.
"use strict";

function mountLens(host, { scenes, control, start }) {
  const ALL = -1;
  const state = { ...start, at: null, opened: false };
  let panels = [];

  function make(tag, className, ...children) {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  }
  const signed = (x) => (Math.abs(x) < 0.005 ? "0" : (x > 0 ? "+" : "−") + Math.abs(x).toFixed(2));
  const tint = (x) => `rgba(${x > 0 ? "70,160,220" : "240,130,50"},calc(var(--cl-strength) * ${Math.min(1, Math.abs(x)) ** 0.7}))`;
  const visible = (piece) => piece.replaceAll("\n", "↵") || "▫";
  const scene = () => scenes[state.scene];
  const methods = () => Object.keys(scene().episodes[0].credits);
  const chosen = () => (state.method === ALL || !methods().length ? methods() : [methods()[state.method] ?? methods()[0]]);
  const creditOf = (episode, name) => (name === null ? episode.truth : episode.credits[name]);
  const hasTruth = () => Boolean(scene().truth_name);
  const outcome = (episode) => (episode.reward === null ? "" : `Reward ${episode.reward}.`);
  const scaleOf = (name) => scene().scales[name ?? scene().truth_name];

  const prompt = make("div", "cl-prompt");
  const grid = make("div", "cl-panels");
  const curve = make("div", "cl-curve");
  const gap = make("div", "cl-gap");
  const readout = make("div", "cl-readout");
  const rollouts = make("div", "cl-rollouts");
  const [methodButtons, episodeButtons] = [make("div", ""), make("div", "")];
  const controls = make("div", "cl-controls", methodButtons, episodeButtons);
  const root = make("div", "cl", controls, prompt, grid, curve, gap, readout, rollouts);
  readout.ariaLive = "polite";
  // Otherwise JupyterLab and the slides would take the arrow keys.
  root.dataset.lmSuppressShortcuts = "true";
  root.addEventListener("keydown", (e) => /^(Arrow|Home|End|Enter| )/.test(e.key) && e.stopPropagation());

  function input(label, properties, onInput) {
    const element = Object.assign(document.createElement("input"), properties, { ariaLabel: label });
    element.oninput = () => onInput(element);
    return element;
  }

  function buttons(group, label, key, names) {
    const options = names.map((name, i) => [name, i]).concat([["all", ALL]]);
    Object.assign(group, { role: "group", ariaLabel: label, hidden: names.length < 2 });
    group.replaceChildren(label, ...options.map(([name, value]) => {
      const button = make("button", "", name);
      button.type = "button";
      button.dataset.value = value;
      button.onclick = () => choose(key, value);
      return button;
    }));
  }

  function choose(key, value) {
    const isRepaint = key === "method" && value !== ALL && state.method !== ALL;
    state[key] = value;
    if (key === "episode") Object.assign(state, { at: null, opened: false });
    // Every method of every episode would be too much at once.
    if (state.method === ALL && state.episode === ALL) state[key === "episode" ? "method" : "episode"] = 0;
    if (!isRepaint) layOut();
    paint();
  }

  // A panel's `role` is a method's place among the chosen ones, or null for the truth.
  function makePanel(episode, role) {
    const text = make("div", "cl-text");
    let turn = 0;
    let before = [];
    const spans = episode.pieces.map((piece, t) => {
      if (episode.seen[t]) {
        // There is room for one line, so what has changed comes first.
        const lines = episode.seen[t].split("\n").filter(Boolean);
        const ordered = lines.toSorted((a, b) => before.includes(a) - before.includes(b));
        text.append(Object.assign(make("div", "cl-seen", `${++turn}. ${ordered.join(" · ")}`), { title: episode.seen[t] }));
        before = lines;
      }
      const span = make("span", role === null && t >= episode.known ? "cl-unknown" : "", visible(piece));
      Object.assign(span.dataset, { t, turn: t + 1 });
      text.append(span, ...[...piece.matchAll(/\n/g)].map(() => document.createElement("br")));
      return span;
    });
    const [name, key] = [make("b", ""), make("span", "cl-key")];
    const element = make("div", role === null ? "cl-panel cl-truth" : "cl-panel", make("div", "cl-title", name, key), text);
    Object.assign(text, { tabIndex: 0, role: "application" });
    const tokenOf = (event) => ("t" in event.target.dataset ? Number(event.target.dataset.t) : null);
    text.onpointerover = (e) => state.opened || tokenOf(e) === null || point(episode, tokenOf(e));
    text.onclick = (e) => tokenOf(e) === null || toggle(episode, tokenOf(e));
    text.onkeydown = (e) => onKey(e, episode, spans);
    text.onscroll = () => {
      for (const other of panels) if (other.episode === episode && other.text !== text) other.text.scrollTop = text.scrollTop;
    };
    return { episode, role, element, text, spans, name, key };
  }

  function onKey(event, episode, spans) {
    const now = state.at?.episode === episode ? state.at.t : -1;
    const next = { ArrowRight: now + 1, ArrowLeft: now - 1, Home: 0, End: spans.length - 1 }[event.key];
    if (next !== undefined) {
      point(episode, Math.max(0, Math.min(spans.length - 1, next)));
      spans[state.at.t].scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || event.key === " ") toggle(episode, Math.max(0, now));
    else return;
    event.preventDefault();
  }

  function layOut() {
    const { episodes } = scene();
    const shown = state.episode === ALL ? episodes : [episodes[state.episode] ?? episodes[0]];
    const roles = state.episode === ALL ? [methods().length ? 0 : null] : [...chosen().keys(), ...(hasTruth() ? [null] : [])];
    panels = shown.flatMap((episode) => roles.map((role) => makePanel(episode, role)));
    grid.replaceChildren(...panels.map((panel) => panel.element));
    requestAnimationFrame(showWhatMatters);
    curve.replaceChildren(...(scene().has_curve && shown.length === 1 ? [drawValues(shown[0])] : []));
    Object.assign(prompt, { textContent: shown[0].prompt, hidden: !shown[0].prompt });
    root.classList.toggle("cl-short", shown[0].pieces.length < 300);
    if (state.at) state.at = state.at.t < shown[0].pieces.length ? { episode: shown[0], t: state.at.t } : null;
  }

  // The value before each step, with its interval, and then the reward.
  function drawValues(episode) {
    const shape = (tag, attributes, text = "") => {
      const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
      for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
      element.textContent = text;
      return element;
    };
    const places = Object.keys(episode.tallies).map(Number);
    const values = [...places.map((at) => episode.values[at]), episode.values.at(-1) + episode.truth.at(-1)];
    const [low, high] = [Math.min(0, ...values), Math.max(1, ...values)];
    const x = (step) => `${12 + (86 * step) / places.length}%`;
    const y = (value) => 62 - (56 * (value - low)) / (high - low);
    const svg = shape("svg", { role: "img", "aria-label": `The value before each step: ${values.map((v) => v.toFixed(2)).join(", ")}` });
    svg.append(shape("text", { x: 0, y: 38 }, "value"));
    for (const level of [low, high]) {
      svg.append(shape("line", { x1: x(0), x2: x(places.length), y1: y(level), y2: y(level), stroke: "#8884" }));
      svg.append(shape("text", { x: "10%", y: y(level) + 4, "text-anchor": "end" }, level));
    }
    places.forEach((at, step) => {
      const [from, to] = episode.intervals[at] ?? [low, high];
      const stroke = values[step + 1] < values[step] ? "#D55E00" : "#3b8fc7";
      svg.append(shape("line", { x1: x(step), x2: x(step), y1: y(from), y2: y(to), stroke: "#888" }));
      svg.append(shape("line", { x1: x(step), x2: x(step + 1), y1: y(values[step]), y2: y(values[step + 1]), stroke, "stroke-width": 2.5 }));
      const isNamed = step % Math.ceil(places.length / 6) === 0;
      if (isNamed) svg.append(shape("text", { x: x(step + 0.5), y: 78, "text-anchor": "middle" }, `step ${step + 1}`));
    });
    svg.append(...values.map((value, step) => shape("circle", { cx: x(step), cy: y(value), r: 3 })));
    return svg;
  }

  // In a long completion, scroll to the chosen token, or else to the one that mattered most.
  function showWhatMatters() {
    for (const { episode, text, spans } of panels) {
      const sizes = creditOf(episode, hasTruth() ? null : chosen()[0]).map(Math.abs);
      const t = state.at?.episode === episode ? state.at.t : (episode.focus ?? sizes.indexOf(Math.max(...sizes)));
      text.scrollTop = spans[t].offsetTop - text.clientHeight / 2;
    }
  }

  function paint() {
    for (const { episode, role, text, spans, name, key } of panels) {
      const method = role === null ? null : chosen()[role];
      const [credit, scale] = [creditOf(episode, method), scaleOf(method)];
      spans.forEach((span, t) => {
        span.style.backgroundColor = tint(credit[t] / scale);
        if (state.numbers) span.dataset.credit = signed(credit[t]);
        if (state.episode === ALL && hasTruth() && role !== null) span.style.boxShadow = `0 4px 0 ${tint((2 * episode.truth[t]) / scaleOf(null))}`;
      });
      name.textContent = state.episode === ALL ? `${episode.label}, reward ${episode.reward}` : (method ?? scene().truth_name);
      key.textContent = credit.some(Boolean) ? `${signed(-scale)} to ${signed(scale)}` : "all zero";
      text.ariaLabel = `${name.textContent}. The arrow keys read each token, and Enter shows the rollouts.`;
    }
    for (const [group, value] of [[methodButtons, state.method], [episodeButtons, state.episode]]) {
      for (const button of group.children) button.ariaPressed = String(Number(button.dataset.value) === value);
    }
    root.classList.toggle("cl-numbers", state.numbers);
    const underline = hasTruth() && methods().length ? ", and the line under a token is the truth" : "";
    const summary = state.episode === ALL ? `The tint is ${chosen()[0] ?? scene().truth_name}${underline}.` : compare(panels[0].episode);
    gap.textContent = `${summary} ${scene().caption}`;
    describe();
  }

  function compare(episode) {
    if (episode.note || !hasTruth() || !methods().length) return `${outcome(episode)} ${episode.note}`;
    const shares = chosen().map((name) => `${Math.round(100 * episode.agreement[name])}% for ${name}`);
    const lost = episode.known < episode.pieces.length ? " The truth of the dotted tokens is unknown." : "";
    return `${outcome(episode)} Credit and blame that land where the truth puts them: ${shares.join("; ")}.${lost}`;
  }

  function point(episode, t) {
    state.at = { episode, t };
    describe();
  }

  function toggle(episode, t) {
    state.opened = !(state.opened && state.at?.episode === episode && state.at.t === t);
    point(episode, t);
  }

  function describe() {
    for (const span of grid.querySelectorAll(".cl-here")) span.classList.remove("cl-here");
    rollouts.replaceChildren();
    if (!state.at) {
      const more = Object.keys(panels[0].episode.rollouts).length ? ", and click it to see what could have followed" : "";
      readout.textContent = `Blue is credit and orange is blame. ${scene().about_truth} Point at a token for its numbers${more}.`;
      return;
    }
    const { episode, t } = state.at;
    for (const panel of panels) if (panel.episode === episode) panel.spans[t].classList.add("cl-here");
    const facts = chosen().map((name) => `${name} ${signed(episode.credits[name][t])}`);
    if (hasTruth()) facts.push(`${scene().truth_name} ${t < episode.known ? signed(episode.truth[t]) : "unknown"}`);
    if (episode.probabilities.length) facts.push(`probability ${episode.probabilities[t].toFixed(2)}`);
    if (t < episode.known) facts.push(`value before it ${episode.values[t].toFixed(2)}`);
    readout.replaceChildren(make("b", "", `“${visible(episode.pieces[t]).trim() || "␣"}”`), `  ${facts.join(" · ")}`);
    if (state.opened && Object.keys(episode.rollouts).length) {
      // The nearest places on either side from which rollouts were sampled.
      const places = Object.keys(episode.rollouts).map(Number);
      const before = Math.max(0, ...places.filter((at) => at <= t));
      const after = Math.min(episode.pieces.length, ...places.filter((at) => at > t));
      const what = after - before === 1 ? "it" : `“${visible(episode.pieces.slice(before, after).join("").trim()).slice(0, 24)}…”`;
      rollouts.append(listRollouts(episode, before, `Before ${what}`), listRollouts(episode, after, `After ${what}`));
    }
  }

  function listRollouts(episode, at, title) {
    if (at === episode.pieces.length) return make("div", "", make("b", "", `${title}: it is over. ${outcome(episode)}`));
    const found = episode.rollouts[at] ?? [];
    const [successes, count] = episode.tallies[at] ?? [0, 0];
    const listed = found.reduce((sum, [, , times]) => sum + times, 0);
    const tally = `${successes} of ${count} rollouts succeed${listed < count ? `. Here are ${listed}` : ""}`;
    const lines = found.map(([text, solved, times]) => {
      const line = make("div", "", `${solved ? "✓" : "✗"} ${times > 1 ? `${times} × ` : ""}${visible(text.trim())}`);
      line.style.backgroundColor = tint(solved ? 0.35 : -0.35);
      return line;
    });
    return make("div", "", make("b", "", `${title}: ${tally}`), Object.assign(make("div", "cl-list", ...lines), { tabIndex: 0 }));
  }

  function showScene() {
    buttons(methodButtons, "Method", "method", methods());
    buttons(episodeButtons, "Episode", "episode", scene().episodes.map((r) => `${r.label} ${r.solved ? "✓" : "✗"}`));
    layOut();
    paint();
  }

  if (scenes.length > 1) {
    const label = make("span", "", scene().label);
    const range = { type: "range", min: 0, max: scenes.length - 1, value: state.scene, ariaValueText: scene().label };
    controls.prepend(make("label", "", control, input(control || "Scene", range, (slider) => {
      state.scene = Number(slider.value);
      label.textContent = slider.ariaValueText = scene().label;
      showScene();
    }), label));
  }
  controls.append(make("label", "", input("Numbers", { type: "checkbox", checked: state.numbers }, (box) => {
    state.numbers = box.checked;
    paint();
  }), "Numbers"));
  root.classList.toggle("cl-turns", start.numbers);
  host.replaceChildren(root);
  showScene();
  new ResizeObserver(showWhatMatters).observe(grid); // It may be mounted before it is on the page.
}
