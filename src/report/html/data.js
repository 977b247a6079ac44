// The report as mod.rs writes it, and the functions that every view uses.

/**
 * @typedef {"survived" | "accepted" | "inherited" | "timeout" | "killed" | "unviable" | "skipped" | "untested"} State
 * @typedef {Record<State, number> & {score: number | null, reached: number | null}} Summary
 * @typedef {Node | string | false | undefined} Child
 *
 * @typedef {object} FunctionFindings
 * @property {string} summary
 * @property {number[][]} findings Indexes into `page.mutants`. A finding's first survivor has its advice.
 *
 * @typedef {object} Mutant
 * @property {string} id
 * @property {number} file
 * @property {string} function
 * @property {number} line
 * @property {[number, number]} span
 * @property {string} replacement
 * @property {string} operator
 * @property {string} description
 * @property {State} outcome
 * @property {boolean} [accepted]
 * @property {boolean} [tolerated] It is inherited, and passes the gate.
 * @property {string} [origin] A sentence on its verdict on the base.
 * @property {string} [reason]
 * @property {"high" | "low"} [priority]
 * @property {string} [engine]
 * @property {string} [killer]
 * @property {number} [reaching]
 * @property {string[]} [tests]
 * @property {string} [explanation]
 * @property {string} [advice]
 * @property {string} [justification]
 * @property {string} [note]
 * @property {string} [output]
 *
 * @typedef {object} Page
 * @property {string} version
 * @property {string} title
 * @property {string} status
 * @property {{is_partial: boolean, tested: string, description: string}} scope
 * @property {string[]} notices
 * @property {Summary} summary
 * @property {string} rerun
 * @property {[string, Summary][]} packages
 * @property {[string, Summary][]} paths
 * @property {{path: string, package: string, source: string}[]} files
 * @property {Mutant[]} mutants In source order.
 * @property {FunctionFindings[]} functions
 */

/** @param {string} id */
const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Page} */
const page = JSON.parse(getElement("data").textContent ?? "");

/** Most severe first. @type {State[]} */
const STATES = ["survived", "timeout", "untested", "inherited", "accepted", "killed", "skipped", "unviable"];

/** @param {Mutant} mutant @returns {State} */
const getState = (mutant) => (mutant.accepted ? "accepted" : mutant.tolerated ? "inherited" : mutant.outcome);

/** @param {Mutant} mutant */
const getPath = (mutant) => page.files[mutant.file].path;

/** @param {Mutant} mutant @param {string} path A file, a directory that ends in `/`, or empty for everything. */
const isUnderPath = (mutant, path) => (/[^/]$/.test(path) ? getPath(mutant) === path : getPath(mutant).startsWith(path));

/** @param {Summary} summary @param {State} state */
const countState = (summary, state) => summary[state] - (state === "survived" ? summary.accepted + summary.inherited : 0);

/** @param {Summary} summary */
const countTested = (summary) => summary.killed + summary.timeout + summary.survived + summary.unviable;

/** Rounds down, so that 100% means all. @param {number | null} percent */
const formatPercent = (percent) => (percent === null ? "–" : `${(Math.floor(percent * 10 + 1e-9) / 10).toFixed(1)}%`);

/** @param {number} count */
const formatNumber = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun */
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Characters that are invisible, or that would reorder the text around them. */
const CONTROL_CHARACTER = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** @param {string} character */
const escapeCharacter = (character) => `\\u{${character.charCodeAt(0).toString(16)}}`;

/**
 * The only way in which text gets into the page: as text nodes, never as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children Empty ones are omitted.
 */
function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) {
    if (child) node.append(typeof child === "string" ? child.replace(CONTROL_CHARACTER, escapeCharacter) : child);
  }
  return node;
}

/** A CommonMark code span, whose delimiter is longer than any run of backticks in its code. */
const CODE_SPAN = /(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)/;

/** The prose and the code spans of `text`. @param {string} text @returns {Child[]} */
const renderCodeSpans = (text) =>
  text
    .split(CODE_SPAN)
    .map((part, index) => (index % 3 === 0 ? part : index % 3 === 2 && createElement("code", "", part.replace(/^ (.+) $/, "$1"))));

/** The shares of the mutants that count towards the score, and of those that were left untested.
 * @param {Summary} summary */
function renderScoreBar(summary) {
  const bar = createElement("span", "bar");
  for (const state of /** @type {State[]} */ (["killed", "timeout", "survived", "untested"])) {
    bar.appendChild(createElement("i", state)).style.flexGrow = String(countState(summary, state));
  }
  return bar;
}

/** Calls `callback` once, when `node` comes near the viewport. @param {Element} node @param {() => void} callback */
function callWhenVisible(node, callback) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      callback();
    },
    { root: getElement("main"), rootMargin: "1500px" },
  );
  observer.observe(node);
}
