// The view lives in the address's query, so that reload, Back and a sent link all show the same.
// Keys that begin with "view-" belong to a report's own controls, and the rest to the explorer.
"use strict";
const hustings = (() => {
  const watchers = [];
  let seen = location.search;
  const get = () => new URLSearchParams(location.search);

  function changed() {
    if (location.search === seen) return;
    seen = location.search;
    for (const watcher of watchers) watcher(get());
  }

  function withValues(query, values) {
    for (const [key, wanted] of Object.entries(values)) {
      query.delete(key);
      for (const value of [wanted ?? []].flat()) query.append(key, value);
    }
    return query;
  }

  function go(query, hash, replace) {
    const address = new URL(location.href);
    address.search = query;
    address.hash = hash;
    if (address.href === location.href) return;
    history[replace ? "replaceState" : "pushState"](null, "", address);
    changed();
  }

  // A link to answers replaces the explorer's filters, keeps the rest, and loads no page.
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[href^='?']");
    if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const query = new URLSearchParams(link.search);
    const named = new Set(query.keys());
    for (const [key, value] of get()) {
      if (key.startsWith("view-") && !named.has(key)) query.append(key, value);
    }
    go(query, link.hash);
    const target = document.getElementById(decodeURIComponent(link.hash.slice(1)));
    if (!target) return;
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  });
  addEventListener("popstate", changed);

  return {
    address: {
      get,
      // False after a reload or Back, when the browser restores the reader's own place.
      isFresh: performance.getEntriesByType("navigation")[0]?.type === "navigate",
      set: (values, { replace = false, hash = location.hash } = {}) =>
        go(withValues(get(), values), hash, replace),
      watch(watcher) {
        watchers.push(watcher);
        watcher(get());
      },
    },
    // As `answers` in links.py: those that pass all `filters`, and all those of any one of `groups`.
    answers(filters, groups = []) {
      const ofGroups = groups.flatMap((group, at) => Object.entries(group).map(([name, values]) => [`or${at + 1}.${name}`, values]));
      return `?${withValues(new URLSearchParams(), { ...filters, ...Object.fromEntries(ofGroups) })}#answers`;
    },
  };
})();
