// The explorer's controls. They only change the address, and the list is drawn from the address alone.
"use strict";
hustings.explore = (path, size) => {
  const PAGE = 20;
  const FEW = 20000;
  const MAIN = ["model", "language", "wave", "status", "reason", "tag", "condition", "label", "correct"];
  const OF_GROUP = /^or(\d+)\.(.*)$/s;
  const SEVERAL = "\u0001";
  const { element: el, transcript, address, counted } = hustings;
  const [app, form, list, count, chips, pages] = ["app", "filters", "list", "count", "chips", "pages"]
    .map((name) => document.getElementById(`answers-${name}`));
  const [search, item] = form.querySelectorAll("input");
  const selects = new Map();
  const number = (n) => n.toLocaleString("en");
  const spoken = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const fail = (error) => (count.textContent = error.message);
  const filter = (values, replace) => address.set({ ...values, page: null, open: null }, { replace, hash: "#answers" });
  const unfiltered = (name) => (name === "wave" ? "*" : null);
  let archive, loading, view;
  let arriving = address.isFresh && ["", "#answers"].includes(location.hash);

  function addControls() {
    const rank = (name) => (MAIN.includes(name) ? MAIN.indexOf(name) : MAIN.length);
    const more = document.querySelector("#answers-more div");
    for (const [name, { values }] of [...archive.filters].sort(([a], [b]) => rank(a) - rank(b))) {
      const always = ["model", "status"].includes(name) || (name === "reason" && values.length);
      if (name === "item" || (values.length < 2 && !always)) continue;
      const several = el("option", { value: SEVERAL, hidden: "" });
      const options = values.map((value, at) => el("option", { value: at }, value || "(none)"));
      const select = el("select", { "data-filter": name }, el("option", { value: "" }, "All"), several, options);
      select.addEventListener("change", () => filter({ [name]: select.value === "" ? unfiltered(name) : values[select.value] }));
      selects.set(name, select);
      (MAIN.includes(name) ? document.getElementById("answers-main") : more).append(el("label", {}, `${spoken(name)} `, select));
    }
    more.parentElement.hidden = !more.children.length;

    const { values: ids, names } = archive.index.items;
    function itemsLike(text) {
      const [wanted, exact, partial] = [text.trim().toLowerCase(), [], []];
      for (let code = 1; code < ids.length; code++) {
        const [id, name] = [ids[code].toLowerCase(), names[code].toLowerCase()];
        if (id === wanted || name === wanted) exact.push(code);
        else if (partial.length < 50 && (id.includes(wanted) || name.includes(wanted))) partial.push(code);
      }
      return exact.length ? exact : partial;
    }
    const suggest = () => item.list.replaceChildren(
      ...itemsLike(item.value).map((code) => el("option", { value: ids[code] }, names[code])));
    item.addEventListener("focus", suggest);
    item.addEventListener("input", () => (item.value ? suggest() : filter({ item: null })));
    item.addEventListener("change", () => {
      const like = itemsLike(item.value).map((code) => ids[code]);
      filter({ item: item.value ? (like.length ? like : item.value) : null });
    });
    let typing;
    search.addEventListener("input", () => {
      clearTimeout(typing);
      const replace = address.get().has("q");
      typing = setTimeout(() => filter({ q: search.value || null }, replace), 250);
    });
    form.addEventListener("submit", (event) => event.preventDefault());
    for (const [id, step] of [["previous", -1], ["next", 1]]) {
      document.getElementById(`answers-${id}`).addEventListener("click", () => {
        address.set({ page: view.page + step > 1 ? view.page + step : null, open: null }, { hash: "#answers" });
        count.scrollIntoView();
      });
    }
  }

  function showFilters({ wanted, groups, keys }, text) {
    const { values: ids, names } = archive.index.items;
    const named = (name, value) => (name === "item" && names[ids.indexOf(value)]) || value || "(none)";
    for (const [name, select] of selects) {
      const values = [...(wanted.get(name) ?? [])];
      const at = values.length === 1 ? archive.filters.get(name).values.indexOf(values[0]) : -1;
      select.options[1].textContent = values.length > 1 ? `${values.length} chosen` : values[0];
      select.value = values.length ? (at < 0 ? SEVERAL : at) : "";
    }
    if (document.activeElement !== search || !text) search.value = text;
    if (wanted.get("item")?.size === 1) [item.value] = wanted.get("item");
    else if (document.activeElement !== item || !wanted.has("item")) item.value = "";
    const chip = (label, names) => {
      const button = el("button", { type: "button", title: "Remove this filter" }, label);
      button.addEventListener("click", () => {
        filter(Object.fromEntries(names.map((name) => [name, unfiltered(name)])));
        search.focus();
      });
      return button;
    };
    const said = ([name, values]) => [
      `${name === "q" ? "Text" : spoken(name)}: `,
      [...values].slice(0, 4).map((value, at) => [at ? ", " : "", el("bdi", {}, named(name, value))]),
      values.size > 4 ? ` and ${number(values.size - 4)} more` : "",
    ];
    const active = [...wanted, ...(text ? [["q", [text]]] : [])].map((one) => [said(one), [one[0]]]);
    const union = groups.map((group, at) => [at ? " or (" : "(", [...group].map((one, at) => [at ? "; " : "", said(one)]), ")"]);
    if (groups.length) active.unshift([union, keys.filter((key) => OF_GROUP.test(key))]);
    chips.replaceChildren(...active.map(([label, names]) => chip([label, " ×"], names)));
    if (active.length > 1) chips.append(chip("Clear all", active.flatMap(([, names]) => names)));
  }

  // The filters that all must pass, and the groups of which any one will do. Other keys are ignored,
  // since a site that passes a link on adds its own.
  function filtersIn(query) {
    const [wanted, groups, keys] = [new Map(), new Map(), []];
    for (const key of new Set(query.keys())) {
      const [, group, name] = OF_GROUP.exec(key) ?? [key, null, key];
      if (group && !groups.has(group)) groups.set(group, new Map());
      if (!archive.filters.has(name)) continue;
      keys.push(key);
      (groups.get(group) ?? wanted).set(name, new Set(query.getAll(key)));
    }
    const parts = [wanted, ...groups.values()];
    // The findings are of one wave, so a link that names none means that one.
    for (const part of parts.some((one) => one !== wanted && one.has("wave")) && !wanted.has("wave") ? groups.values() : [wanted]) {
      if (archive.filters.has("wave") && !part.has("wave")) part.set("wave", new Set([archive.index.wave]));
    }
    for (const part of parts) if (part.get("wave")?.has("*")) part.delete("wave");
    return { wanted, groups: parts.slice(1).every((group) => group.size) ? parts.slice(1) : [], keys };
  }

  function entry(n, pattern) {
    const about = archive.about(n);
    const { languages, reasons } = archive.index;
    const language = Object.hasOwn(languages, about.arm.language) ? languages[about.arm.language] : { dir: "auto" };
    const details = el("details", { class: "conversation", "data-number": n }, transcript.summary(about));
    const texts = archive.texts(n);
    texts.then((loaded) => {
      const snippet = details.querySelector(".snippet");
      snippet.replaceWith(el("span", { class: "snippet", "aria-hidden": "true", ...language }, transcript.snippet(loaded, pattern)));
    }, fail);
    details.fill = () => texts.then((loaded) => {
      if (details.children.length === 1) details.append(transcript.whole(about, loaded, { language, reasons, pattern }));
    }, fail);
    details.addEventListener("toggle", details.fill);
    details.firstChild.addEventListener("click", (event) => {
      event.preventDefault();
      // The one that was opened last comes last, and a sent link lands on it.
      const others = [...list.querySelectorAll(".conversation[open]")].filter((one) => one !== details);
      const open = [...others, ...(details.open ? [] : [details])].map((one) => one.dataset.number);
      address.set({ open: open.length ? open : "none" }, { replace: true, hash: "#answers" });
    });
    return el("li", {}, details);
  }

  function showList() {
    const { found, unread, pattern, open } = view;
    const sought = arriving && open.length ? found.indexOf(+open.at(-1)) : -1;
    if (sought >= 0) view.page = Math.floor(sought / PAGE) + 1;
    const last = Math.max(1, Math.ceil(found.length / PAGE));
    if (!unread) view.page = Math.min(view.page, last);
    const shown = found.slice((view.page - 1) * PAGE, view.page * PAGE);
    // A search in progress only adds to the list, so what the reader has opened stays as it is.
    if (view.drawn !== view.page) list.replaceChildren();
    view.drawn = view.page;
    list.append(...shown.slice(list.children.length).map((n) => entry(n, pattern)));
    list.querySelectorAll(".conversation").forEach((one, at) => {
      one.open = open.length ? open.includes(one.dataset.number) : view.filtered && at === 0;
    });
    if (sought >= 0) landOn(list.children[sought % PAGE]);
    if (sought >= 0 || !unread) arriving = false;
    const total = counted(found.length, "conversation");
    count.textContent = unread ? `${total} so far, with ${number(unread)} still to search…`
      : found.length ? total : "No conversation matches.";
    pages.hidden = last === 1;
    const [previous, next, place] = pages.children;
    previous.disabled = view.page === 1;
    next.disabled = view.page >= last;
    place.textContent = `Page ${number(view.page)} of ${number(last)}`;
  }

  // Only once the open ones are drawn, since they push it down.
  async function landOn(target) {
    await Promise.all([...list.querySelectorAll(".conversation[open]")].map((one) => one.fill()));
    target.querySelector("summary").focus({ preventScroll: true });
    target.scrollIntoView();
  }

  async function show() {
    archive = await (loading ??= hustings.archive(path));
    if (!selects.size) addControls();
    const query = address.get();
    const text = query.get("q") ?? "";
    const chosen = filtersIn(query);
    const { wanted, groups, keys } = chosen;
    const place = { page: Math.max(1, parseInt(query.get("page")) || 1), open: query.getAll("open") };
    const key = JSON.stringify([text, keys.map((name) => [name, query.getAll(name)])]);
    if (view?.key === key) return showList(Object.assign(view, place));

    showFilters(chosen, text);
    const numbers = archive.select((groups.length ? groups : [[]]).map((group) => [...wanted, ...group]));
    const pattern = text && new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")})`, "iu") || null;
    const mine = (view = {
      key, pattern, ...place,
      filtered: keys.length > 0,
      found: pattern ? [] : archive.byItem(numbers),
      unread: pattern ? numbers.length : 0,
    });
    showList();
    if (!pattern) return;
    for await (const [found, read] of archive.search(numbers, pattern)) {
      if (view !== mine) return;
      mine.found.push(...found);
      mine.unread = numbers.length - read;
      showList();
    }
  }

  app.hidden = false;
  count.textContent = "Loading…";
  // Of a large study, nothing is loaded until the reader comes near, or the address asks for answers.
  new IntersectionObserver((seen) => {
    if (!loading && seen.some((one) => one.isIntersecting)) show().catch(fail);
  }, { rootMargin: "800px" }).observe(app);
  address.watch((query) => {
    if (loading || size <= FEW || location.hash === "#answers" || query.has("open")) show().catch(fail);
  });
};
