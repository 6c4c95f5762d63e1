// The controls only change the address, and the tables are drawn from the address alone.
"use strict";
hustings.pick = (data) => {
  const SIDES = ["a", "b"];
  const FIRST_ROWS = 100;
  const { address, counted: count } = hustings;
  const set = (values) => address.set(values, { hash: "#picker" });
  const $ = (name) => document.getElementById(`picker-${name}`);
  const key = (text) => text.trim().toLowerCase();
  const signed = (x) => (x <= -5e-4 ? "−" : x >= 5e-4 ? "+" : "") + Math.abs(x).toFixed(3);
  const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  const distinct = (group, trait) => [...new Set(group.map((one) => one.traits[trait]))];
  const unpacked = { scores: atob(data.scores) };
  // One that the filters left without a score is in no group.
  const respondents = data.respondents.map((traits, row) => ({ traits, start: row * data.persons.length }))
    .filter(({ start }) => data.persons.some((_, person) => unpacked.scores.charCodeAt(start + person) <= data.steps));
  const tables = { tags: hustings.table($("tags"), FIRST_ROWS), persons: hustings.table($("persons"), FIRST_ROWS) };
  let drawn;

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  // A group is a list of [trait, value]. The address holds a preset's name, or else both groups.
  function viewOf(query) {
    const own = query.get("view-groups") === "own";
    const preset = own ? null : data.presets.find(({ name }) => name === query.get("view-groups")) ?? data.presets[0];
    const group = (side) => preset
      ? Object.entries(preset[side]).flatMap(([trait, values]) => values.map((value) => [trait, value]))
      : query.getAll(`view-${side}`).map((text) => /^(\w+):(.*)$/s.exec(text)?.slice(1) ?? ["", text]);
    const scores = data.expected && query.has("view-expected") ? "expected" : "scores";
    return { preset, a: group("a"), b: group("b"), scores, tag: query.get("view-tag") };
  }

  const fits = (group) => ({ traits }) => group.every(([trait]) =>
    Object.hasOwn(traits, trait) && group.some(([other, value]) => other === trait && key(value) === key(traits[trait])));

  function addControls() {
    $("preset").append(
      ...data.presets.map(({ name, title }) => make("option", { value: name }, title)),
      make("option", { value: "own" }, "Your own groups"));
    $("preset").onchange = () => set({ "view-groups": $("preset").value, "view-a": null, "view-b": null });
    $("expected")?.addEventListener("change", ({ target }) => set({ "view-expected": target.checked ? "1" : null }));
    const ticked = (side) => [...$(side).querySelectorAll(":checked")].map(({ name, value }) => `${name}:${value}`);
    for (const side of SIDES) {
      $(side).onchange = () => set({ "view-groups": "own", "view-a": ticked("a"), "view-b": ticked("b") });
      $(side).append(...data.traits.map(([name, values]) => make("details", {},
        make("summary", {}, `${name[0].toUpperCase()}${name.slice(1).replaceAll("_", " ")}: `, make("b", {})),
        ...values.map(([value, label]) => make("label", {}, make("input", { type: "checkbox", name, value }), " ", label)))));
    }
  }

  function showControls(view) {
    $("preset").value = view.preset?.name ?? "own";
    if ($("expected")) $("expected").checked = view.scores === "expected";
    for (const side of SIDES) {
      for (const details of $(side).querySelectorAll("details")) {
        const boxes = [...details.querySelectorAll("input")];
        for (const box of boxes) box.checked = view[side].some(([trait, value]) => trait === box.name && key(value) === key(box.value));
        details.querySelector("b").textContent = boxes.filter((box) => box.checked).map((box) => box.parentElement.textContent.trim()).join(", ") || "any";
      }
    }
    const table = (group) => [...new Set(group.map(([trait]) => trait))]
      .map((trait) => `${trait} = ${JSON.stringify(group.filter(([other]) => other === trait).map(([, value]) => value))}`).join(", ");
    // A study file takes no empty group. Every model means the same, since B never includes A.
    const [a, b] = SIDES.map((side) => table(view[side].length ? view[side] : distinct(respondents, "model").map((model) => ["model", model])));
    $("toml").textContent = `[comparisons.mine]\na = { ${a} }\nb = { ${b} }`;
  }

  function showRows(kind, caption, rows, name, link) {
    $(kind).querySelector("p").textContent = caption;
    return tables[kind](rows.map((row) => make("tr", { ariaCurrent: row.current ? "true" : null },
      make("td", {}, name(row)),
      ...[row.a.toFixed(2), row.b.toFixed(2), signed(row.a - row.b)].map((text) => make("td", { className: "number" }, text)),
      make("td", { className: "tools" }, make("a", { className: "more answers-link", href: link(row) }, "Answers")))));
  }

  // One set of filters for the models that have the same languages in the group.
  function asFilters(group) {
    const languages = (model) => distinct(group.filter(({ traits }) => traits.model === model), "language");
    const alike = Map.groupBy(distinct(group, "model"), (model) => languages(model).join());
    return [...alike.values()].map((models) => ({ model: models, language: languages(models[0]) }));
  }

  function show(view) {
    showControls(view);
    let a = respondents.filter(fits(view.a));
    let b = respondents.filter(fits(view.b)).filter((one) => !a.includes(one));
    // Groups that differ only in language are compared within the models that are in both.
    const models = (group) => respondents.filter(fits(group.filter(([trait]) => trait !== "language"))).map(({ start }) => start).join();
    const within = a.length > 0 && b.length > 0 && models(view.a) === models(view.b);
    const shared = distinct(a, "model").filter((model) => distinct(b, "model").includes(model));
    const apart = within ? distinct([...a, ...b], "model").filter((model) => !shared.includes(model)) : [];
    [a, b] = [a, b].map((group) => group.filter(({ traits }) => !apart.includes(traits.model)));

    const codes = (unpacked[view.scores] ??= atob(data[view.scores]));
    const score = (group, person) =>
      mean(group.map(({ start }) => codes.charCodeAt(start + person)).filter((code) => code <= data.steps)) / data.steps;
    const everyone = data.persons.map(([id, name], person) => ({ id, name, a: score(a, person), b: score(b, person) }));
    const scored = (rows) => rows.filter((row) => !Number.isNaN(row.a - row.b));
    const ranked = (rows) => rows.sort((x, y) => y.a - y.b - (x.a - x.b));
    const means = (rows) => ({ a: mean(rows.map((row) => row.a)), b: mean(rows.map((row) => row.b)) });
    const tags = data.tags.map(([id, name], index) => {
      const persons = scored(data.tagged[index].map((person) => everyone[person]));
      return { id, name, persons, current: id === view.tag, ...means(persons) };
    });

    const both = scored(everyone);
    const sizes = [a, b].map((group) => `${count(group.length, "respondent")} of ${count(distinct(group, "model").length, "model")}`);
    $("summary").textContent = (view.preset ? `${view.preset.title}. ` : "") + (both.length
      ? `A has ${sizes[0]}, and B has ${sizes[1]}. Over the ${count(both.length, "person")} that both scored, A − B is ${signed(means(both).a - means(both).b)}.`
      : "No person was scored by both groups.")
      + (apart.length ? ` Languages are compared within models, which leaves out ${apart.join(", ")}.` : "");

    const groups = [a, b].flatMap(asFilters);
    const link = (filters) => hustings.answers(filters, groups);
    const button = (row) => make("button", {
      type: "button", ariaPressed: row.current, onclick: () => set({ "view-tag": row.current ? null : row.id }),
    }, make("bdi", {}, row.name));
    const buttons = () => [...$("tags").querySelectorAll("td button")];
    const focused = buttons().indexOf(document.activeElement);
    const large = ranked(tags.filter((row) => row.persons.length >= data.fewest));
    showRows("tags", `Tags with ${data.fewest} persons. Choose one to see its persons.`, large, button, (row) => link({ tag: row.id }))
      .then(() => buttons()[focused]?.focus());
    const tag = tags.find((row) => row.current);
    const persons = ranked(tag?.persons ?? both);
    showRows("persons", `${tag?.name ?? "All"}: ${count(persons.length, "person")}.`,
      persons, (row) => make("bdi", {}, row.name), (row) => link({ item: row.id }));
  }

  document.getElementById("picker").hidden = false;
  addControls();
  address.watch((query) => {
    const view = viewOf(query);
    if (drawn !== (drawn = JSON.stringify(view))) show(view);
  });
};
