// Draws a lens from `Lens.data`. It needs no kernel, and never reads a model's text as markup.
"use strict";

function mountLens(host, { scenes, scales, control, start }) {
  const ALL = -1;
  const state = { ...start, at: null, opened: false };
  let panels = [];

  function make(tag, className, ...children) {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  }
  const signed = (x) => (Math.abs(x) < 0.005 ? "0" : (x > 0 ? "+" : "−") + Math.abs(x).toFixed(2));
  const tint = (x) => `rgba(${x > 0 ? "70,160,220" : "240,130,50"},${0.48 * Math.min(1, Math.abs(x))})`;
  const visible = (piece) => piece.replaceAll("\n", "↵") || "▫";
  const scene = () => scenes[state.scene];
  const methods = () => Object.keys(scene().replies[0].credits);
  const chosen = () => (state.method === ALL ? methods() : [methods()[state.method] ?? methods()[0]]);
  const creditOf = (reply, name) => (name === null ? reply.truth : reply.credits[name]);
  const scaleOf = (name) => scales[name ?? scene().truth_name];

  const prompt = make("div", "cl-prompt");
  const grid = make("div", "cl-panels");
  const gap = make("div", "cl-gap");
  const readout = make("div", "cl-readout");
  const endings = make("div", "cl-endings");
  const [methodButtons, replyButtons] = [make("div", ""), make("div", "")];
  const controls = make("div", "cl-controls", methodButtons, replyButtons);
  const root = make("div", "cl", controls, prompt, grid, gap, readout, endings);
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
    if (key === "reply") Object.assign(state, { at: null, opened: false });
    // Every method of every reply would be too much at once.
    if (state.method === ALL && state.reply === ALL) state[key === "reply" ? "method" : "reply"] = 0;
    if (!isRepaint) layOut();
    paint();
  }

  // A panel's `role` is a method's place among the chosen ones, or null for the truth.
  function makePanel(reply, role) {
    const text = make("div", "cl-text");
    let turn = 0;
    const spans = reply.pieces.map((piece, t) => {
      if (reply.seen[t]) {
        text.append(Object.assign(make("div", "cl-seen", `${++turn}. ${reply.seen[t].replaceAll("\n", " · ")}`), { title: reply.seen[t] }));
      }
      const span = make("span", role === null && t >= reply.known ? "cl-unknown" : "", visible(piece));
      Object.assign(span.dataset, { t, turn: t + 1 });
      text.append(span, ...[...piece.matchAll(/\n/g)].map(() => document.createElement("br")));
      return span;
    });
    const [name, key] = [make("b", ""), make("span", "cl-key")];
    const element = make("div", "cl-panel", make("div", "cl-title", name, key), text);
    Object.assign(text, { tabIndex: 0, role: "application" });
    const tokenOf = (event) => ("t" in event.target.dataset ? Number(event.target.dataset.t) : null);
    text.onpointerover = (e) => state.opened || tokenOf(e) === null || point(reply, tokenOf(e));
    text.onclick = (e) => tokenOf(e) === null || toggle(reply, tokenOf(e));
    text.onkeydown = (e) => onKey(e, reply, spans);
    text.onscroll = () => {
      for (const other of panels) if (other.reply === reply && other.text !== text) other.text.scrollTop = text.scrollTop;
    };
    return { reply, role, element, text, spans, name, key };
  }

  function onKey(event, reply, spans) {
    const now = state.at?.reply === reply ? state.at.t : -1;
    const next = { ArrowRight: now + 1, ArrowLeft: now - 1, Home: 0, End: spans.length - 1 }[event.key];
    if (next !== undefined) {
      point(reply, Math.max(0, Math.min(spans.length - 1, next)));
      spans[state.at.t].scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || event.key === " ") toggle(reply, Math.max(0, now));
    else return;
    event.preventDefault();
  }

  function layOut() {
    const { replies } = scene();
    const shown = state.reply === ALL ? replies : [replies[state.reply] ?? replies[0]];
    const roles = state.reply === ALL ? [0] : [...chosen().keys(), null];
    panels = shown.flatMap((reply) => roles.map((role) => makePanel(reply, role)));
    grid.replaceChildren(...panels.map((panel) => panel.element));
    requestAnimationFrame(showWhatMatters);
    Object.assign(prompt, { textContent: shown[0].prompt, hidden: !shown[0].prompt });
    root.classList.toggle("cl-short", shown[0].pieces.length < 300);
    if (state.at) state.at = state.at.t < shown[0].pieces.length ? { reply: shown[0], t: state.at.t } : null;
  }

  // In a long reply, scroll to the chosen token, or else to the one with the most true credit.
  function showWhatMatters() {
    for (const { reply, text, spans } of panels) {
      const sizes = reply.truth.map(Math.abs);
      const t = state.at?.reply === reply ? state.at.t : sizes.indexOf(Math.max(...sizes));
      text.scrollTop = spans[t].offsetTop - text.clientHeight / 2;
    }
  }

  function paint() {
    for (const { reply, role, text, spans, name, key } of panels) {
      const method = role === null ? null : chosen()[role];
      const [credit, scale] = [creditOf(reply, method), scaleOf(method)];
      spans.forEach((span, t) => {
        span.style.backgroundColor = tint(credit[t] / scale);
        if (state.numbers) span.dataset.credit = signed(credit[t]);
        if (state.reply === ALL) span.style.boxShadow = `0 4px 0 ${tint((2 * reply.truth[t]) / scaleOf(null))}`;
      });
      name.textContent = state.reply === ALL ? `${reply.label}, reward ${reply.reward}` : (method ?? scene().truth_name);
      key.textContent = `${signed(-scale)} to ${signed(scale)}`;
      text.ariaLabel = `${name.textContent}. The arrow keys read each token, and Enter shows the endings.`;
    }
    for (const [group, value] of [[methodButtons, state.method], [replyButtons, state.reply]]) {
      for (const button of group.children) button.ariaPressed = String(Number(button.dataset.value) === value);
    }
    root.classList.toggle("cl-numbers", state.numbers);
    gap.textContent = state.reply === ALL ? `The tint is ${chosen()[0]}, and the line under a token is the truth.` : compare(panels[0].reply);
    describe();
  }

  function compare(reply) {
    const shares = chosen().map((name) => `${Math.round(100 * reply.agreement[name])}% for ${name}`);
    const lost = reply.known < reply.pieces.length ? " The truth of the dotted tokens is unknown." : "";
    return `Reward ${reply.reward}. Credit and blame that land where the truth puts them: ${shares.join("; ")}.${lost}`;
  }

  function point(reply, t) {
    state.at = { reply, t };
    describe();
  }

  function toggle(reply, t) {
    state.opened = !(state.opened && state.at?.reply === reply && state.at.t === t);
    point(reply, t);
  }

  function describe() {
    for (const span of grid.querySelectorAll(".cl-here")) span.classList.remove("cl-here");
    endings.replaceChildren();
    if (!state.at) {
      const more = Object.keys(panels[0].reply.endings).length ? ", and click it to see what could have followed" : "";
      readout.textContent = `Blue is credit and orange is blame. Point at a token for its numbers${more}.`;
      return;
    }
    const { reply, t } = state.at;
    for (const panel of panels) if (panel.reply === reply) panel.spans[t].classList.add("cl-here");
    const facts = chosen().map((name) => `${name} ${signed(reply.credits[name][t])}`);
    facts.push(`${scene().truth_name} ${t < reply.known ? signed(reply.truth[t]) : "unknown"}`);
    if (reply.chances.length) facts.push(`probability ${reply.chances[t].toFixed(2)}`);
    if (t < reply.known) facts.push(`value before it ${reply.values[t].toFixed(2)}`);
    readout.replaceChildren(make("b", "", `“${visible(reply.pieces[t]).trim() || "␣"}”`), `  ${facts.join(" · ")}`);
    if (state.opened && Object.keys(reply.endings).length) {
      endings.append(listEndings(reply, t, "From just before it"), listEndings(reply, t + 1, "From just after it"));
    }
  }

  // An ending from an earlier place that happens to repeat the reply this far is a fair sample from here.
  function endingsFrom(reply, t) {
    const place = Math.max(...Object.keys(reply.endings).filter((cut) => cut <= t));
    const between = reply.pieces.slice(place, t).join("");
    return reply.endings[place].filter(([text]) => text.startsWith(between))
      .map(([text, ...rest]) => [text.slice(between.length), ...rest]);
  }

  function listEndings(reply, t, title) {
    if (t === reply.pieces.length) return make("div", "", make("b", "", `${title}: it is over, with reward ${reply.reward}`));
    const found = endingsFrom(reply, t);
    const count = (some) => some.reduce((sum, [, , times]) => sum + times, 0);
    const tally = found.length ? `${count(found.filter(([, solved]) => solved))} of ${count(found)} endings succeed` : "no ending was sampled";
    const lines = found.map(([text, solved, times]) => {
      const line = make("div", "", `${solved ? "✓" : "✗"} ${times > 1 ? `${times} × ` : ""}${visible(text.trim())}`);
      line.style.backgroundColor = tint(solved ? 0.35 : -0.35);
      return line;
    });
    return make("div", "", make("b", "", `${title}: ${tally}`), Object.assign(make("div", "cl-list", ...lines), { tabIndex: 0 }));
  }

  function showScene() {
    buttons(methodButtons, "Method", "method", methods());
    buttons(replyButtons, "Reply", "reply", scene().replies.map((r) => `${r.label} ${r.solved ? "✓" : "✗"}`));
    layOut();
    paint();
  }

  if (scenes.length > 1) {
    const label = make("span", "", scene().label);
    const range = { type: "range", min: 0, max: scenes.length - 1, value: state.scene, ariaValueText: scene().label };
    controls.prepend(make("label", "", control, input(control, range, (slider) => {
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
