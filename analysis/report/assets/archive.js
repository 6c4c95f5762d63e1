// The conversations on disk: loading their files, and choosing among them by the index.
"use strict";
hustings.archive = (() => {
  const KEPT_FILES = 40;
  const read = hustings.unpack;

  // A filter has `values` to offer, and `test(wanted)`, which makes a test of a conversation's number.
  function filtersOf({ arms, items, groups, columns }) {
    const filters = new Map();
    const by = ({ values, codes }, valueOf) => ({
      values: [...new Set(values.map(valueOf))].filter((value) => value != null),
      test(wanted) {
        const passes = values.map((value) => wanted.has(valueOf(value)));
        return (number) => passes[codes[number] ?? 0];
      },
    });
    for (const name of new Set(arms.values.flatMap(Object.keys))) {
      filters.set(name, by(arms, (arm) => (Object.hasOwn(arm, name) ? arm[name] : null)));
    }
    filters.set("item", by(items, (id) => id));
    for (const [name, members] of Object.entries(groups)) {
      const known = new Map(Object.entries(members));
      filters.set(name, {
        values: [...known.keys()].sort((a, b) => a.localeCompare(b)),
        test(wanted) {
          const passes = new Set([...wanted].flatMap((value) => known.get(value) ?? []));
          return (number) => passes.has(items.codes[number]);
        },
      });
    }
    for (const [name, column] of Object.entries(columns)) {
      if (!filters.has(name)) filters.set(name, by(column, (value) => value));
    }
    return filters;
  }

  return async function open(path) {
    const index = JSON.parse(await read(path));
    const { arms, items, columns, files } = index;
    const filters = filtersOf(index);
    const reading = ["label", "answer"].find((name) => Object.hasOwn(columns, name));
    const kept = new Map();
    const fileOf = (number) => files.findIndex(([, end]) => number < end);

    function lines(file) {
      const loading = kept.get(file) ?? read(files[file][0]).then((text) => text.split("\n"));
      kept.delete(file);
      kept.set(file, loading);
      if (kept.size > KEPT_FILES) kept.delete(kept.keys().next().value);
      return loading;
    }

    function parsed(line) {
      const [row, packed, verdicts = [], fields = {}, sides = []] = JSON.parse(line);
      const calls = packed.map(([model, messages, reply, reasoning, masses, facts, sources]) => ({
        model, reply, reasoning, masses, facts, sources,
        messages: messages.map(([role, ...pieces]) => ({
          role,
          text: pieces.map((piece) => (typeof piece === "number" ? packed[piece][2] : piece)).join(""),
        })),
      }));
      return { row, calls, verdicts, fields, sides };
    }

    return {
      index,
      filters,
      about(number) {
        const value = ({ values, codes }) => values[codes[number] ?? 0];
        return {
          arm: value(arms),
          varies: (name) => filters.get(name).values.length > 1,
          item: value(items),
          name: items.names[items.codes[number]],
          status: value(columns.status),
          reason: value(columns.reason),
          label: reading ? value(columns[reading]) : null,
        };
      },
      async texts(number) {
        const file = fileOf(number);
        return parsed((await lines(file))[number - (files[file - 1]?.[1] ?? 0)]);
      },
      // In the order of the files, those that pass any of `alternatives`. Each is a list of filters'
      // names with their values, which must all hold.
      select(alternatives) {
        const tests = alternatives.map((wanted) => wanted.map(([name, values]) => filters.get(name).test(values)));
        const numbers = [];
        for (let number = 0; number < index.size; number++) {
          if (tests.some((all) => all.every((test) => test(number)))) numbers.push(number);
        }
        return numbers;
      },
      byItem: (numbers) => numbers.sort((a, b) => items.codes[a] - items.codes[b]),
      // Yields, file by file, those of `numbers` that hold `pattern`, and how many have been read.
      async *search(numbers, pattern) {
        for (let at = 0; at < numbers.length; ) {
          const file = fileOf(numbers[at]);
          const [all, start, found] = [await lines(file), files[file - 1]?.[1] ?? 0, []];
          for (; numbers[at] < files[file][1]; at++) {
            const { calls, row, verdicts, fields } = parsed(all[numbers[at] - start]);
            const texts = calls.flatMap((call) => [call.reply, call.reasoning, ...call.messages.map((m) => m.text)]);
            texts.push(...verdicts, ...Object.values(fields), ...Object.values(row).filter((value) => typeof value === "string"));
            if (texts.some((text) => pattern.test(text))) found.push(numbers[at]);
          }
          yield [found, at];
        }
      },
    };
  };
})();
