// What the run tested and what it did not: the scores, the table of packages, and the notices.

const MAX_UNTESTED_CAUSES = 5;

/** For mutants that have no explanation of their own. @type {Record<string, string>} */
const UNTESTED_CAUSES = {
  untested: "The run ended first. `cargo mutate --iterate` tests the rest.",
  "not-built": "This build does not compile the code; `--features` or `--target` may include it.",
  "needs-rebuild": "The run excluded rebuilds; use `--engine auto`.",
  "check-only": "With `--check`, mutants are built and not tested.",
  suppressed: "A comment, an attribute or a setting skips the code.",
  unproductive: "A rule shows that no test should detect the change; `--include-unproductive` overrides it.",
};

/** @param {Summary} summary @param {string} testedText */
function renderScores(summary, testedText) {
  /** @param {string} className @param {number | null} percent @param {string} label @param {string} title */
  const renderFigure = (className, percent, label, title) =>
    Object.assign(createElement("span", className, createElement("b", "", formatPercent(percent)), ` ${label}`), { title });
  const scoreLabel = page.scope.is_partial ? "partial score" : "score";
  return [
    summary.score !== null &&
      renderFigure("figure", summary.score, scoreLabel, "The share of tested mutants that did not survive, accepted survivors aside"),
    summary.reached !== null &&
      renderFigure("figure optional", summary.reached, "reached", "The share of tested mutants whose code some test runs"),
    createElement("span", `tested ${page.scope.is_partial ? "partial" : ""}`, testedText),
    renderScoreBar(summary),
  ];
}

/** @param {string} path @param {Summary} summary */
function renderPathHeading(path, summary) {
  const nameStart = path.lastIndexOf("/", path.length - 2) + 1;
  const parts = [createElement("span", "parent", path.slice(0, nameStart)), createElement("span", "", path.slice(nameStart))];
  const testedCount = countTested(summary);
  const listedCount = formatNumber(testedCount + summary.skipped + summary.untested);
  const testedText = `${formatNumber(testedCount)} of ${listedCount}${page.scope.is_partial ? " selected" : ""} tested`;
  const name = Object.assign(createElement("span", "path-name", ...parts), { title: path });
  return createElement("h2", "", name, ...renderScores(summary, testedText));
}

/** One notice for each cause that left some of `mutants` without a verdict. @param {Mutant[]} mutants */
function renderUntestedNotices(mutants) {
  /** @type {Map<string, Mutant[]>} */
  const mutantsByCause = new Map();
  for (const mutant of mutants.filter(({ outcome }) => outcome === "untested" || outcome === "skipped")) {
    const reason = mutant.reason ?? mutant.outcome;
    const cause = reason === "not-built" && mutant.explanation ? `${mutant.explanation} ${mutant.advice}` : (UNTESTED_CAUSES[reason] ?? reason);
    const group = mutantsByCause.get(cause) ?? [];
    group.push(mutant);
    mutantsByCause.set(cause, group);
  }
  const causes = [...mutantsByCause].sort(([, left], [, right]) => right.length - left.length);
  const notices = causes.slice(0, MAX_UNTESTED_CAUSES).map(([cause, group]) => {
    const filters = { show: group[0].outcome, reason: group[0].reason ?? "", operator: "" };
    const link = createLink(filters, "", `${formatCount(group.length, "mutant")} not tested.`);
    return createElement("p", "notice skipped", link, " ", ...renderCodeSpans(cause));
  });
  const omittedCount = causes.length - notices.length;
  if (omittedCount === 0) return notices;
  return [...notices, createElement("p", "notice skipped", `And ${formatCount(omittedCount, "other cause")}: open a file to see its own.`)];
}

/** @typedef {{label: string, getValue: (summary: Summary) => number | null, isPercent?: boolean}} Column */

/** By their names in the route's `sort`. @type {Record<string, Column>} */
const PACKAGE_COLUMNS = {
  score: { label: "Score", getValue: (summary) => summary.score, isPercent: true },
  survived: { label: "Survived", getValue: (summary) => countState(summary, "survived") },
  tested: { label: "Tested", getValue: countTested },
  untested: { label: "Not tested", getValue: (summary) => summary.untested + summary.skipped },
};

/** @param {string} sort The name of a column, after `-` for descending order. */
function renderPackageTable(sort) {
  const [sortName, sign] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
  const getValue = PACKAGE_COLUMNS[sortName]?.getValue;
  const packages = [...page.packages].sort(([leftName, left], [rightName, right]) => {
    if (!getValue) return sign * leftName.localeCompare(rightName);
    const [leftValue, rightValue] = [getValue(left), getValue(right)];
    // A package without a score is last in both orders.
    return leftValue === null || rightValue === null ? Number(leftValue === null) - Number(rightValue === null) : sign * (leftValue - rightValue);
  });
  /** @param {string} name @param {string} label */
  const renderHeader = (name, label) => {
    const header = createElement("th", "", createLink({ sort: sort === name ? `-${name}` : name }, "", label));
    if (name === sortName) header.ariaSort = sign > 0 ? "ascending" : "descending";
    return header;
  };
  /** @param {Summary} summary @param {Column} column */
  const renderCell = (summary, { getValue, isPercent }) =>
    createElement("td", "", isPercent ? formatPercent(getValue(summary)) : formatNumber(getValue(summary) ?? 0));
  const headers = Object.entries(PACKAGE_COLUMNS).map(([name, { label }]) => renderHeader(name, label));
  const rows = packages.map(([name, summary]) => {
    const cells = Object.values(PACKAGE_COLUMNS).map((column) => renderCell(summary, column));
    return createElement("tr", "", createElement("td", "", createLink({ package: name }, "", name)), ...cells);
  });
  const head = createElement("thead", "", createElement("tr", "", renderHeader("name", "Package"), ...headers));
  return createElement("div", "packages", createElement("table", "", head, createElement("tbody", "", ...rows)));
}
