// What every page does with scripts on. Nothing here is needed to read it.
"use strict";
(() => {
  for (const box of document.querySelectorAll(".table[data-total]:has(.extent)")) hustings.table(box);

  // A link may lead into a closed fold. One that names no place leads to the part that its keys set.
  function reveal(target) {
    for (let fold; (fold = target?.closest("details:not([open])")); ) fold.open = true;
    target?.scrollIntoView();
  }
  const named = () => document.getElementById(decodeURIComponent(location.hash.slice(1)));
  const folded = (target) => (target?.closest("details:not([open])") ? target : null);
  const owners = [...document.querySelectorAll("[data-keys]")];
  const owner = owners.find((part) => part.dataset.keys.split(" ").some((key) => hustings.address.get().has(key)));
  addEventListener("hashchange", () => reveal(folded(named())));
  reveal(location.hash ? folded(named()) : hustings.address.isFresh ? owner : null);

  let opened = [];
  addEventListener("beforeprint", () => {
    opened = [...document.querySelectorAll("details.fold:not([open])")];
    for (const fold of opened) fold.open = true;
    for (const image of document.images) image.loading = "eager";
  });
  addEventListener("afterprint", () => opened.forEach((fold) => (fold.open = false)));

  // On a phone a figure shrinks to fit, so its labels may be too small.
  for (const image of document.querySelectorAll("figure > .scroll > img")) {
    const box = image.parentElement;
    const button = hustings.element("button", { type: "button", class: "enlarge tools", "aria-pressed": "false" }, "Enlarge");
    button.onclick = () => {
      const large = box.classList.toggle("large");
      button.ariaPressed = large;
      box.tabIndex = large ? 0 : -1;
    };
    if (image.getAttribute("width") > 500) box.after(button);
  }
})();
