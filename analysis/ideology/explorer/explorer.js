// Draws the explorer from the packed data. Text from outside enters the page as text nodes only.
(() => {
  const { mean, variance, welch, mannWhitney, adjust, interval } = hustings.statistics;
  const $ = (selector) => document.querySelector(selector);
  const data = JSON.parse($("#explorer-data").textContent);
  const PAGE = 25;

  function bytes(packed) {
    const text = atob(packed);
    const array = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) array[i] = text.charCodeAt(i);
    return array;
  }

  function decode({ values, codes }) {
    const table = new Float64Array(bytes(values).buffer);
    return codes === undefined ? table : new Float64Array(bytes(codes)).map((code) => table[code]);
  }

  const [status, kept, given] = [bytes(data.status), bytes(data.kept), decode(data.given)];
  const expected = data.expected && decode(data.expected);
  const cell = (respondent, person) => respondent * data.ids.length + person;
  const shown = (trait, value) =>
    trait === "language" && Object.hasOwn(data.languages, value) ? data.languages[value] : value;
  const respondents = data.respondents.map((values, index) => {
    const own = Object.fromEntries(data.traits.map((trait, i) => [trait, values[i]]));
    return { ...own, index, respondent: `${own.model} in ${shown("language", own.language)}` };
  });
  const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").trim().toLowerCase();
  const key = (text) => text.trim().toLowerCase();
  const searchable = data.names.map((name, person) => fold(`${name} ${data.aliases[person]}`));
  const state = { a: {}, b: {}, members: {}, persons: [], tag: null, person: null, limit: PAGE };

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
  const fixed = (x, digits) => (Number.isNaN(x) ? "–" : x.toFixed(digits));
  const signed = (x) => (x <= -5e-4 ? "−" : x >= 5e-4 ? "+" : "") + fixed(Math.abs(x), 3);
  const chance = (p) => (p > 0 && p < 0.001 ? p.toExponential(0) : fixed(p, 3));
  const present = (values) => values.filter((value) => !Number.isNaN(value));
  // Rows without the value go last.
  const by = (value) => (x, y) => Number.isNaN(value(x)) - Number.isNaN(value(y)) || value(x) - value(y) || 0;

  // Groups

  function drawTraits(side) {
    const pickers = [...data.traits, "respondent"].flatMap((trait) => {
      const values = [...new Set(respondents.map((r) => r[trait]))].filter(Boolean);
      const chosen = state[side][trait] ?? [];
      const idle = values.length < 2 || (trait === "maker" && respondents.every((r) => r.maker === r.model));
      if (idle && !chosen.length) return [];
      const note = make("span", {});
      const boxes = values.map((value) =>
        make("input", { type: "checkbox", name: trait, value, checked: chosen.map(key).includes(key(value)) }),
      );
      const describe = () => {
        const now = state[side][trait] ?? [];
        note.textContent = now.map((value) => shown(trait, value)).join(", ") || "any";
        note.className = now.length ? "chosen" : "";
      };
      const onchange = () => {
        state[side][trait] = boxes.filter((box) => box.checked).map((box) => box.value);
        $("#preset").value = "";
        describe();
        compare();
      };
      describe();
      const summary = make("summary", {}, `${trait[0].toUpperCase()}${trait.slice(1)}: `, note);
      const labels = boxes.map((box) => make("label", {}, box, " ", shown(trait, box.value)));
      return [make("details", { onchange }, summary, ...labels)];
    });
    $(`#group-${side} .traits`).replaceChildren(...pickers);
  }

  function choose(a, b) {
    Object.assign(state, structuredClone({ a, b }));
    ["a", "b"].forEach(drawTraits);
    compare();
  }

  const fits = (group) => (respondent) =>
    Object.entries(group).every(([trait, values]) => !values.length || values.map(key).includes(key(respondent[trait])));

  // Statistics

  function compare() {
    const a = respondents.filter(fits(state.a));
    state.members = { a, b: respondents.filter(fits(state.b)).filter((r) => !a.includes(r)) };
    const scores = $("#expected")?.checked ? expected : given;
    const scoresOf = (group, person) =>
      present(group.map((r) => cell(r.index, person)).filter((i) => kept[i]).map((i) => scores[i]));
    state.persons = adjust(
      data.ids.map((id, index) => {
        const [a, b] = [scoresOf(state.members.a, index), scoresOf(state.members.b, index)];
        const tested = a.length > 0 && b.length > 0 && a.length + b.length > 2;
        const p = tested ? mannWhitney(a, b) : NaN;
        return { id, index, a, b, n: a.length + b.length, diff: mean(a) - mean(b), low: NaN, high: NaN, p, q: NaN };
      }),
    );
    const differences = state.persons.map((person) => person.diff);
    state.tags = adjust(
      data.tagged.map((persons, index) => {
        const inside = present(persons.map((person) => differences[person]));
        const row = { id: data.tags[index], index, n: inside.length, diff: mean(inside), low: NaN, high: NaN, p: NaN, q: NaN };
        if (row.n < data.fewestPersons) return row;
        const own = new Set(persons);
        const margin = 1.96 * Math.sqrt(variance(inside) / row.n);
        const p = welch(inside, present(differences.filter((_, person) => !own.has(person))));
        return { ...row, low: row.diff - margin, high: row.diff + margin, p };
      }),
    ).sort(by((row) => -row.diff));

    for (const side of ["a", "b"]) $(`#group-${side} .members`).textContent = count(state.members[side].length, "respondent");
    const both = present(differences);
    state.centre = mean(both);
    $("#summary").className = both.length ? "" : "lack";
    $("#summary").textContent = both.length
      ? `Both groups scored ${count(both.length, "person")}. On average, A − B is ${signed(state.centre)}.`
      : "Too little data for a comparison: no person was scored by both groups. The answers can still be read.";
    state.limit = PAGE;
    drawTags();
    drawPersons();
    drawAnswers();
  }

  // Tags and persons

  function strip(row, centre, reach) {
    const shape = (name, attributes, ...children) => {
      const element = document.createElementNS("http://www.w3.org/2000/svg", name);
      for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, value);
      element.append(...children);
      return element;
    };
    const x = (value) => 48 + (44 * value) / reach;
    const upright = (value, style) => shape("line", { x1: x(value), x2: x(value), y1: 0, y2: 18, ...style });
    const picture = shape("svg", { width: 96, height: 18, "aria-hidden": true });
    if (Number.isNaN(row.diff)) return picture;
    picture.append(upright(0, { stroke: "#afb8c1" }));
    if (!Number.isNaN(centre)) picture.append(upright(centre, { stroke: "#d55e00", "stroke-dasharray": 3 }));
    if (!Number.isNaN(row.low)) picture.append(shape("line", { x1: x(row.low), x2: x(row.high), y1: 9, y2: 9, stroke: "#0072b2", "stroke-width": 1.5 }));
    picture.append(shape("circle", { cx: x(row.diff), cy: 9, r: 3, stroke: "#0072b2", fill: row.q < 0.05 ? "#0072b2" : "#fff" }));
    return picture;
  }

  // `kind` is "tag" or "person"; `numbers` gives a row's cells between its name and its difference.
  function drawRows(kind, rows, names, numbers, centre, then) {
    const reach = Math.max(1e-3, ...present([centre, ...rows.flatMap((row) => [row.diff, row.low, row.high])]).map(Math.abs));
    const body = $(`#${kind}s tbody`);
    const number = (text) => make("td", { className: "number" }, text);
    body.replaceChildren(
      ...rows.map((row) => {
        const title = Number.isNaN(row.low) ? "Not tested" : `95% interval ${signed(row.low)} to ${signed(row.high)}, p = ${chance(row.p)}`;
        const line = make(
          "tr",
          { title, ariaCurrent: row.index === state[kind] },
          make("td", {}, make("button", { type: "button" }, make("bdi", {}, names[row.index]))),
          ...numbers(row).map(number),
          number(signed(row.diff)),
          make("td", {}, strip(row, centre, reach)),
          number(chance(row.q)),
        );
        for (const field of ["id", "n", "diff", "low", "high", "p", "q"]) line.dataset[field] = row[field];
        line.onclick = () => {
          state[kind] = row.index;
          for (const other of body.children) other.ariaCurrent = other === line;
          then();
        };
        return line;
      }),
    );
  }

  function drawTags() {
    const tested = state.tags.filter((row) => row.n >= data.fewestPersons);
    const rest = state.tags.filter((row) => row.n < data.fewestPersons);
    const centre = mean(tested.map((row) => row.diff));
    drawRows("tag", [...tested, ...rest], data.tagNames, (row) => [row.n.toLocaleString("en")], centre, restart);
    const untested = `Tags with fewer than ${data.fewestPersons} persons scored by both groups are not tested.`;
    $("#tags-note").textContent = !data.tags.length ? "No person has a tag." : rest.length ? untested : "";
  }

  function restart() {
    state.limit = PAGE;
    drawPersons();
    $("#persons").parentElement.scrollTop = 0;
  }

  function drawPersons() {
    const sought = fold($("#search").value);
    const order = { a: (row) => -row.diff, b: (row) => row.diff, p: (row) => row.p }[$("#order").value];
    const rows = (state.tag === null ? state.persons : data.tagged[state.tag].map((person) => state.persons[person]))
      .filter((row) => searchable[row.index].includes(sought))
      .sort(by((row) => -mean(row.a)))
      .sort(by(order));
    // Resampling is the slow part, so only the rows in view get it.
    const visible = rows.slice(0, state.limit);
    for (const row of visible.filter((row) => !Number.isNaN(row.p) && Number.isNaN(row.low))) {
      [row.low, row.high] = interval(row.a, row.b, data.resamples, data.seed);
    }
    const means = (row) => [fixed(mean(row.a), 2), fixed(mean(row.b), 2)];
    drawRows("person", visible, data.names, means, state.centre, () => {
      drawAnswers();
      $("#answers h3").scrollIntoView({ block: "nearest" });
    });
    const title = `${state.tag === null ? "All persons" : data.tagNames[state.tag]} (${rows.length.toLocaleString("en")})`;
    Object.assign($("#persons-title"), { title, textContent: title });
    $("#more").hidden = rows.length <= state.limit;
    $("#all-persons").hidden = state.tag === null;
  }

  // Answers

  const texts = new Map();
  const files = new Map(); // path to "loading", "loaded" or "missing"
  hustings.receive = (entries) => entries.forEach(([respondent, person, ...text]) => texts.set(cell(respondent, person), text));
  hustings.receive(data.texts);

  function load(path) {
    const finish = (outcome) => () => {
      files.set(path, outcome);
      drawAnswers();
    };
    files.set(path, "loading");
    document.head.append(make("script", { src: path, onload: finish("loaded"), onerror: finish("missing") }));
  }

  function answer(respondent, place) {
    const i = cell(respondent.index, state.person);
    const notes = [Number.isNaN(given[i]) ? data.statuses[status[i]] : data.labels[Math.round(given[i] * 4)]];
    if (expected && !Number.isNaN(expected[i])) notes.push(`expected score ${expected[i].toFixed(2)}`);
    if (!Number.isNaN(given[i]) && !kept[i]) notes.push("removed by filter 3 or 4");
    const quotes = ["Description", "Rating"].flatMap((stage, at) => {
      const text = texts.get(i)?.[at];
      return text ? [make("p", { className: "caption" }, stage), make("blockquote", { dir: "auto", lang: respondent.language }, text)] : [];
    });
    const summary = make("summary", {}, respondent.respondent, make("span", { className: "verdict" }, `: ${notes.join(", ")}`));
    const body = quotes.length ? quotes : [make("p", { className: "caption" }, "No text.")];
    return make("details", { className: "answer", open: place < 2 && quotes.length > 0 }, summary, ...body);
  }

  function drawAnswers() {
    if (state.person === null) return;
    const path = data.files[Math.floor(state.person / data.personsAFile)];
    if (path && !files.has(path)) load(path);
    const head = [
      make("h3", {}, "Answers about ", make("bdi", {}, data.names[state.person])),
      make("p", { className: "caption" }, ...data.aliases[state.person].split(" · ").filter(Boolean).flatMap((name) => [make("bdi", {}, name), " \u2002"])),
    ];
    if (files.get(path) === "loading") return $("#answers").replaceChildren(...head, "Loading…");
    if (files.get(path) === "missing") {
      head.push(make("p", { className: "notice" }, `The texts are in ${path}, which is missing. Keep the data folder beside this page.`));
    }
    const columns = ["a", "b"].map((side) =>
      make("div", {}, make("h4", {}, `Group ${side.toUpperCase()}`), ...state.members[side].map(answer)),
    );
    $("#answers").replaceChildren(...head, make("div", { className: "pair" }, ...columns));
  }

  // Controls

  $("#preset").append(
    ...data.comparisons.map(({ title }, value) => make("option", { value }, title)),
    make("option", { value: "" }, "Your own groups"),
  );
  $("#preset").onchange = () => {
    const { a = {}, b = {} } = data.comparisons[$("#preset").value] ?? {};
    choose(a, b);
  };
  $("#swap").onclick = () => {
    // B is what is left after A, so its traits alone may not name it.
    const overlap = state.members.a.some(fits(state.b));
    $("#preset").value = "";
    choose(overlap ? { respondent: state.members.b.map((r) => r.respondent) } : state.b, state.a);
  };
  $("#all-persons").onclick = () => {
    state.tag = null;
    drawTags();
    restart();
  };
  $("#more").onclick = () => {
    state.limit += 4 * PAGE;
    drawPersons();
  };
  $("#search").oninput = $("#order").onchange = restart;
  $("#expected")?.addEventListener("change", compare);
  $("#preset").onchange();
})();
