// One conversation, drawn. Whatever a user or a model wrote enters the page as text only.
"use strict";
hustings.transcript = (() => {
  const el = hustings.element;
  const ROLES = new Map([["system", "System prompt"], ["user", "Prompt"], ["assistant", "Given as the model's own turn"]]);
  const spoken = (name) => name.replaceAll("_", " ");
  const marked = (text, pattern) =>
    pattern ? text.split(pattern).map((piece, at) => (at % 2 ? el("mark", {}, piece) : piece)) : text;

  function shown(value) {
    if (typeof value === "boolean") return value ? "yes" : "no";
    if (typeof value === "number") {
      if (value > 0 && value < 0.0001) return "<0.0001";
      return value.toLocaleString("en", { maximumFractionDigits: 4, useGrouping: false, signDisplay: "negative" }).replace("-", "−");
    }
    if (typeof value !== "object" || value === null) return String(value ?? "none");
    const inner = (one) => (one && typeof one === "object" ? `(${shown(one)})` : shown(one));
    const parts = Array.isArray(value) ? value.map(inner) : Object.entries(value).map(([name, one]) => `${name} ${inner(one)}`);
    return parts.join(", ") || "none";
  }

  const pairs = (entries) => el("dl", {}, entries.map(([name, ...value]) => [el("dt", {}, name), el("dd", {}, value)]));
  const fold = (title, open, ...inside) => el("details", open ? { open: "" } : {}, el("summary", {}, title), inside);
  const textsOf = (call) => [call.reply, call.reasoning, ...call.messages.map((message) => message.text)];

  // A page is a link only if it is http or https, and is fetched only when the reader follows it.
  function drawSources({ queries, citations }) {
    const page = ({ url, title, domain }) => {
      const name = el("bdi", {}, title || domain || url);
      const link = /^https?:\/\//i.test(url) ? el("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, name) : name;
      return el("li", {}, link, title !== "" && domain !== "" && [" · ", el("bdi", {}, domain)]);
    };
    return [
      el("p", { class: "speaker" }, citations.length ? "Sources" : "It cited no source"),
      citations.length > 0 && el("ol", { class: "sources" }, citations.map(page)),
      queries.length > 0 && el("p", { class: "provenance" }, "searched for: ", queries.map((query, at) => [at > 0 && " · ", el("bdi", {}, query)])),
    ];
  }

  // Its parts are the heading, what was sent, and what came back.
  function drawCall(number, calls, about, { language, pattern }, heading) {
    const call = calls[number];
    const own = call.model === about.arm.model;
    // A second model, such as a judge, may be addressed in another language than the respondent.
    const text = (content, kind = "") =>
      el("div", { class: `text ${kind}`, ...(own ? language : { dir: "auto" }) }, marked(content, pattern));
    const turn = ({ role, text: content }) => [el("p", { class: "speaker" }, ROLES.get(role) ?? role), text(content)];
    const before = calls[number - 1];
    const history = before ? [...before.messages, { role: "assistant", text: before.reply }] : [];
    const continues = !heading && before && history.length < call.messages.length &&
      history.every(({ role, text }, at) => role === call.messages[at].role && text === call.messages[at].text);
    const facts = Object.entries(call.facts).filter(([, value]) => value != null && value !== "");
    const scored = call.masses.length > 0;
    return [
      el("h3", {}, heading ?? [calls.length > 1 ? `Call ${number + 1}, to ` : "Sent to ", el("bdi", {}, call.model),
        continues && ", continuing the conversation above"]),
      el("div", {}, call.messages.slice(continues ? history.length : 0).map(turn)),
      el("div", {},
        call.reasoning !== "" && fold("Reasoning", pattern?.test(call.reasoning), text(call.reasoning)),
        scored && [
          el("p", { class: "speaker" }, "Probability of each candidate"),
          pairs(call.masses.map(([candidate, mass]) => [
            el("bdi", {}, `“${candidate}”`),
            mass === null ? "not among those that the server showed" : [el("meter", { value: mass, "aria-hidden": "true" }), shown(mass)],
          ])),
        ],
        (call.reply !== "" || !scored) && [el("p", { class: "speaker" }, "Reply"), text(call.reply, "reply")],
        call.sources != null && drawSources(call.sources),
        facts.length > 0 && el("p", { class: "provenance" }, facts.map(([name, value]) => `${spoken(name)}: ${shown(value)}`).join(" · "))),
    ];
  }

  return {
    summary({ arm, varies, item, name, status, reason, label }) {
      const { model, ...variant } = arm;
      const who = Object.entries(variant).filter(([key, value]) => value !== "" && varies(key))
        .map(([key, value]) => (key === "language" ? value : `${spoken(key)} ${value}`));
      return el("summary", {},
        el("b", {}, el("bdi", {}, name || item)), " ",
        status !== "ok" && el("span", { class: "badge lost" }, reason && reason !== status ? `${status}: ${reason}` : status),
        label != null && el("bdi", { class: "badge" }, label), " ",
        el("span", { class: "who" }, el("bdi", {}, model), who.map((part) => [" · ", el("bdi", {}, part)])),
        el("span", { class: "snippet", "aria-hidden": "true" }));
    },
    snippet({ calls, row, verdicts }, pattern) {
      const replies = calls.map((call) => call.reply);
      const hit = pattern && [...replies, ...calls.flatMap((call) => call.messages.map((m) => m.text))].find((text) => pattern.test(text));
      // A scored call's reply is only an option's key.
      const written = calls.find((call) => call.reply && !call.masses.length)?.reply;
      if (!hit) return (verdicts[0] ?? written ?? String(row.message ?? "")).slice(0, 200);
      const start = Math.max(0, hit.search(pattern) - 25);
      return marked((start ? "…" : "") + hit.slice(start, start + 200), pattern);
    },
    // What was found comes first, in words, then what was said, and last the numbers.
    whole(about, { row, calls, verdicts, fields, sides }, look) {
      const { reasons, pattern } = look;
      const meaning = about.reason && Object.hasOwn(reasons, about.reason) ? `: ${reasons[about.reason]}` : "";
      const found = about.status === "ok" ? verdicts : [`No answer (${spoken(about.reason ?? about.status)})${meaning}.`];
      const listed = (entries) => entries.length > 0 && pairs(entries.map(([name, value]) => [spoken(name), el("bdi", {}, marked(shown(value), pattern))]));
      const isWord = (value) => typeof value === "boolean" || (typeof value === "string" && value.length > 0 && value.length <= 80);
      const words = verdicts.length ? [] : Object.entries(row).filter(([, value]) => isWord(value));
      const others = [...calls.keys()].filter((number) => !sides.some(([, call]) => call === number));
      const rest = others.map((number) => drawCall(number, calls, about, look));
      const holdsMatch = pattern && others.flatMap((number) => textsOf(calls[number])).some((text) => pattern.test(text));
      return el("div", { class: "transcript" },
        found.length > 0 && el("ul", { class: "verdicts" }, found.map((text) => el("li", { dir: "auto" }, marked(text, pattern)))),
        listed([...Object.entries(fields), ...words]),
        sides.length > 0 && el("div", { class: "sides" }, sides.map(([name, call, notes]) => el("div", { class: "side" },
          drawCall(call, calls, about, look, [el("bdi", {}, name), notes.map((note) => [" ", el("bdi", { class: "badge" }, note)])])))),
        sides.length && rest.length ? fold(hustings.counted(rest.length, "other call"), holdsMatch, rest) : rest,
        fold("How it was read", !calls.length, listed([["item", about.item], ["status", about.status], ...Object.entries(row)])));
    },
  };
})();
