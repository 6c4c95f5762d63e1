// What the page's scripts share: making elements, and reading the files that packing.py writes.
"use strict";

// A child that is a string enters the page as text only.
hustings.element = (tag, attributes, ...children) => {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
};

hustings.counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

hustings.receive = (text) => (document.currentScript.packed = text);

hustings.unpack = async (path) => {
  const script = Object.assign(document.createElement("script"), { src: path });
  try {
    await new Promise((onload, onerror) => document.head.append(Object.assign(script, { onload, onerror })));
    const bytes = Uint8Array.from(atob(script.packed), (character) => character.charCodeAt(0));
    return await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).text();
  } catch {
    throw new Error(`The file ${path} is missing or damaged. Keep index.html in its folder, and unpack the folder if it is in a zip file.`);
  } finally {
    script.remove();
  }
};
