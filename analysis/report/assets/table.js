// Sorting, filtering and expanding a table. The controls only change the address, and the rows are
// drawn from the address alone. They work on all of a table's rows, however few are shown.
"use strict";
hustings.table = (() => {
  const STEP = 5000; // A browser takes a second or two to lay out so many rows.
  const FEW = 5;
  const TALL = 12; // With more rows a table scrolls within its box.
  const MISSING = "–";
  const { element: el, address, counted } = hustings;
  const number = (n) => n.toLocaleString("en");
  const plain = (text) => text.toLowerCase().replaceAll("−", "-");
  const collator = new Intl.Collator("en", { numeric: true });

  // Every word must be in the row, and one in quotes must be a whole cell.
  function matching(rows, text) {
    const words = [...plain(text).matchAll(/"([^"]*)"|[^\s"]+/g)].map(([word, cell]) => (cell === undefined ? word : `\n${cell}\n`));
    return rows.filter((row) => words.every((word) => (row.text ??= plain(`\n${row.cells.join("\n")}\n`)).includes(word)));
  }

  // Missing cells come last either way, and equal ones keep their order.
  function sorted(rows, column, isNumber, sign) {
    const value = (cell) => (cell[0] === "<" ? Number.MIN_VALUE : parseFloat(plain(cell).replaceAll(",", "").replace("inf", "Infinity")));
    const keyed = rows.map((row) => ({ row, text: row.cells[column], value: isNumber ? value(row.cells[column]) : NaN }));
    const compare = (a, b) => (Number.isNaN(a.value - b.value) ? collator.compare(a.text, b.text) : a.value - b.value);
    return keyed.sort((a, b) => (a.text === MISSING) - (b.text === MISSING) || sign * compare(a, b)).map(({ row }) => row);
  }

  // Returns a function that gives the table other `tr` elements, of which it shows the `first`.
  return (box, first = box.querySelector("tbody").rows.length) => {
    const [scroll, body, extent, status] = [".scroll", "tbody", ".extent", "[role=status]"].map((part) => box.querySelector(part));
    const heads = [...box.querySelectorAll("th:not(.tools)")];
    const names = heads.map((head) => head.textContent);
    const numeric = heads.map((head) => head.classList.contains("number"));
    const linked = box.querySelector("th.tools") !== null;
    let [total, held] = [+box.dataset.total || 0, +box.dataset.held || 0];
    const keys = { text: `view-${box.id}`, up: `view-${box.id}.up`, down: `view-${box.id}.down`, rows: `view-${box.id}.rows` };
    const set = (values) => address.set(values, { replace: true, hash: `#${box.id}` });
    box.dataset.keys = Object.values(keys).join(" ");

    const read = (tr) => ({ tr, cells: names.map((_, at) => tr.cells[at].textContent) });
    async function load() {
      if (box.dataset.file) {
        const { rows, links } = JSON.parse(await hustings.unpack(box.dataset.file));
        return rows.map((cells, at) => ({ cells, link: links[at] }));
      }
      return [...body.rows].map(read);
    }

    // As blocks.html draws it.
    const drawn = (row) => (row.tr ??= el("tr", {},
      row.cells.map((cell, at) => (numeric[at] ? el("td", { class: "number" }, cell)
        : el("td", { class: cell.length < 25 ? "short" : "long" }, el("bdi", {}, cell)))),
      linked && el("td", { class: "tools" }, row.link && el("a", { class: "more answers-link", href: row.link }, "Answers"))));

    const input = el("input", { type: "search", dir: "auto", placeholder: 'words, or "a whole cell"' });
    const search = el("p", { class: "controls tools" }, el("label", {}, "Filter the rows ", input));
    const [more, fewer] = [0, 1].map(() => el("button", { type: "button", class: "tools" }));
    scroll.before(search);
    extent.append(more, fewer);
    fewer.textContent = first ? "Show fewer" : "Hide the rows";
    let loading, view, shown, typing;

    function showExtent(found) {
      shown = Math.min(found, view.rows);
      const of = view.text ? `the ${counted(found, "row")} that match${found === 1 ? "es" : ""}` : counted(total, "row");
      const said = view.text && shown === found ? `${number(found)} of ${counted(held, "row")}.`
        : shown && (view.text || shown < total) ? `Showing ${number(shown)} of ${of}.`
        : shown > TALL ? `Showing all ${of}.` : "";
      const cut = view.rows && held < total ? ` The page holds the first ${number(held)}, and the CSV file has all ${number(total)}.` : "";
      status.textContent = said + cut;
      const focused = [more, fewer].includes(document.activeElement);
      more.textContent = found - shown > STEP ? `Show ${number(STEP)} more rows` : found === 1 ? "Show the row" : `Show all ${number(found)} rows`;
      more.hidden = shown === found;
      fewer.hidden = view.rows <= first;
      if (focused && more.hidden !== fewer.hidden) (more.hidden ? fewer : more).focus();
      scroll.hidden = !view.rows;
      search.hidden = !view.rows || (total <= FEW && !view.text);
      box.classList.toggle("tall", shown > TALL);
      box.classList.toggle("closed", !view.rows);
    }

    async function show(mine) {
      let rows = matching(await (loading ??= load()), mine.text);
      if (view !== mine) return;
      if (mine.sign) rows = sorted(rows, mine.column, numeric[mine.column], mine.sign);
      const fragment = document.createDocumentFragment();
      for (const row of rows.slice(0, mine.rows)) fragment.append(drawn(row));
      body.replaceChildren(fragment);
      heads.forEach((head, at) => (head.ariaSort = at === mine.column ? (mine.sign > 0 ? "ascending" : "descending") : null));
      showExtent(rows.length);
    }

    if (total !== 1) heads.forEach((head, at) => {
      const button = el("button", { type: "button", title: "Sort by this column" }, names[at]);
      // Up, down, and then the table's own order.
      button.onclick = () => {
        const sign = view.column === at ? view.sign : 0;
        set({ [keys.up]: sign ? null : names[at], [keys.down]: sign > 0 ? names[at] : null });
      };
      head.replaceChildren(button);
    });
    input.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => set({ [keys.text]: input.value || null }), 150);
    };
    more.onclick = () => set({ [keys.rows]: shown + STEP });
    fewer.onclick = () => set({ [keys.rows]: null });

    address.watch((query) => {
      const column = names.indexOf(query.get(keys.up) ?? query.get(keys.down));
      const sign = column < 0 ? 0 : query.has(keys.up) ? 1 : -1;
      const next = { text: query.get(keys.text) ?? "", column, sign, rows: Math.max(first, parseInt(query.get(keys.rows)) || 0) };
      if (JSON.stringify(next) === JSON.stringify(view)) return;
      view = next;
      if (document.activeElement !== input) input.value = view.text;
      if (!loading) showExtent(held);
      if (loading || view.text || sign || view.rows > first) show(view).catch((error) => (status.textContent = error.message));
    });
    return (rows) => {
      total = held = rows.length;
      loading = rows.map(read);
      return show(view);
    };
  };
})();
