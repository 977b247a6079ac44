// The list of findings, by priority and then by the number of survivors, and then of the other mutants that match the filters.

const ROWS_PER_BATCH = 40;
const MAX_RELATED_PILLS = 12;

/** @param {Mutant} mutant @param {Mutant[]} related The other survivors with the same cause. */
function renderRow(mutant, related) {
  const link = createLink(getMutantRoute(mutant), "description", mutant.description);
  const heading = createElement("h3", "", renderBadge(mutant), link, createElement("span", "faint", `line ${mutant.line}`));
  const pills = related.slice(0, MAX_RELATED_PILLS).map(renderPill);
  const others = related.length > 0 && createElement("p", "tabs faint", `${formatNumber(related.length)} more with the same cause`, ...pills);
  return createElement("article", "row", heading, renderPatch(mutant, 4), renderRemarks(mutant), others);
}

/** @param {Mutant} mutant @param {string} summary */
function renderFunctionHeading(mutant, summary) {
  const name = createLink(getMutantRoute(mutant), "name", mutant.function);
  const file = createLink(getPathRoute(getPath(mutant)), "faint description", getPath(mutant));
  return createElement("h2", "group", name, file, createElement("span", "faint", summary));
}

/** Renders each heading and row on demand. @param {Set<Mutant>} mutants @returns {Generator<HTMLElement>} */
function* generateRows(mutants) {
  for (const { summary, findings } of page.functions) {
    const shown = findings.map((indexes) => indexes.map((index) => page.mutants[index]).filter((mutant) => mutants.has(mutant)));
    for (const [index, [primary, ...related]] of shown.filter((survivors) => survivors.length).entries()) {
      if (index === 0) yield renderFunctionHeading(primary, summary);
      // A survivor with a note gets its own row, so that the note is visible.
      yield renderRow(primary, related.filter((mutant) => !mutant.note));
      for (const mutant of related) if (mutant.note) yield renderRow(mutant, []);
    }
  }
  /** @type {Mutant | undefined} */
  let previous;
  for (const mutant of mutants) {
    if (getState(mutant) === "survived") continue;
    if (previous?.file !== mutant.file || previous.function !== mutant.function) yield renderFunctionHeading(mutant, "");
    yield renderRow((previous = mutant), []);
  }
}

/** @param {Mutant[]} mutants */
function renderMutantList(mutants) {
  const node = createElement("div", "list");
  const rows = generateRows(new Set(mutants));
  const appendRows = () => {
    for (let count = 0; count < ROWS_PER_BATCH; count++) {
      const { value, done } = rows.next();
      if (done) return;
      node.append(value);
    }
    callWhenVisible(/** @type {Element} */ (node.lastElementChild), appendRows);
  };
  appendRows();
  return node;
}

/** Why none of `mutants` is listed. @param {Mutant[]} mutants @param {Route} route */
function explainEmptyList(mutants, route) {
  const testedCount = mutants.filter(({ outcome }) => outcome !== "untested" && outcome !== "skipped").length;
  if (mutants.length === 0) return "The run selected no mutant here.";
  if (hasFilter(route)) return "No mutant here matches the filters.";
  if (testedCount === 0) return "No mutant here was tested.";
  if (mutants.some((mutant) => getState(mutant) === "inherited")) return "No survivor here is new.";
  if (page.scope.is_partial || testedCount < mutants.length) return `No survivor among the ${formatCount(testedCount, "tested mutant")}.`;
  return "No survivor is left.";
}

/** @param {Set<Mutant>} matching @param {Route} route */
function renderOverview(matching, route) {
  const mutants = page.mutants.filter(
    (mutant) => isUnderPath(mutant, route.path) && (!route.package || page.files[mutant.file].package === route.package),
  );
  const shown = mutants.filter((mutant) => matching.has(mutant));
  return createElement(
    "div",
    "overview",
    createElement("p", page.scope.is_partial ? "notice scope" : "faint scope", ...renderCodeSpans(page.scope.description)),
    page.status !== "complete" && createElement("p", "notice", createElement("b", "", `This run did not finish (${page.status}).`)),
    ...page.notices.map((notice) => createElement("p", "notice", ...renderCodeSpans(notice))),
    page.packages.length > 1 && !route.path && renderPackageTable(route.sort),
    route.package && createElement("p", "notice", `Only ${route.package} is shown. `, createLink({ package: "" }, "", "Show all packages")),
    ...renderUntestedNotices(mutants),
    shown.length ? renderMutantList(shown) : createElement("p", "empty", explainEmptyList(mutants, route)),
  );
}

/** @param {Set<Mutant>} matching */
function renderSearchResults(matching) {
  const summary = `The search matches ${formatCount(matching.size, "mutant")}. It covers every file and outcome, and ignores the filters.`;
  return createElement("div", "overview", createElement("p", "faint scope", summary), renderMutantList([...matching]));
}
