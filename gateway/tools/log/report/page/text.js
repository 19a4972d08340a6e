// Words, numbers and elements. Text from a log only ever becomes a text node, by way of fill().
// page.c joins the files of this folder into one script, this one first and main.js last.
"use strict";

const byId = (id) => document.getElementById(id);

// Controls, and characters that hide or reorder text, are shown by their codes.
const visible = (text) =>
  String(text).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (c) => "\\u" + c.codePointAt(0).toString(16).padStart(4, "0"),
  );
const RIGHT_TO_LEFT =
  /([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]+)/u;

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const iso = (time) => new Date(time).toISOString();
const moment = (time, length = 19) => iso(time).slice(0, length).replace("T", " ");

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; bytes >= 999.95 && unit < units.length - 1; unit++) bytes /= 1000;
  return `${unit ? bytes.toFixed(1) : bytes} ${units[unit]}`;
}

function duration(milliseconds) {
  const [length, unit] = [
    [864e5, "day"],
    [36e5, "hour"],
    [6e4, "minute"],
    [1e3, "second"],
  ].find(([length]) => milliseconds >= length) ?? [1, "millisecond"];
  return count(Math.round(milliseconds / length), unit);
}

// Each right-to-left word is isolated, so that it moves neither a number nor a word beside it.
function fill(parent, ...children) {
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) parent.append(child);
    else
      visible(child)
        .split(RIGHT_TO_LEFT)
        .forEach((part, i) =>
          parent.append(
            i % 2 ? Object.assign(document.createElement("bdi"), { textContent: part }) : part,
          ),
        );
  }
  return parent;
}

// make("p.note", ...children)
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, children);
}

function put(id, ...children) {
  byId(id).replaceChildren();
  return fill(byId(id), children);
}

const joined = (items, between) => items.map((item, i) => (i ? [between, item] : item));
