// The header, the filters, the file tree and the keys; renders the view that the route selects.

const MAX_CACHED_VIEWS = 8;

const mainPane = getElement("main");
const searchInput = /** @type {HTMLInputElement} */ (getElement("search"));
const [reasonSelect, operatorSelect] = ["reason", "operator"].map((id) => /** @type {HTMLSelectElement} */ (getElement(id)));

/** @typedef {{node: HTMLElement, matching: Set<Mutant>, scrollTop: number, source?: SourceView}} View */

/** The most recent views, by their routes, so that going back restores the scroll offset. @type {Map<string, View>} */
const cachedViews = new Map();
/** @type {View | undefined} */
let currentView;
/** Computed at the first search. @type {string[] | undefined} */
let searchTexts;

/** @param {Mutant} mutant */
function getSearchText(mutant) {
  const { id, description, reason, killer, explanation, note, justification, tests } = mutant;
  const parts = [id, getPath(mutant), mutant.function, description, reason, killer, explanation, note, justification, tests];
  return parts.join(" ").toLowerCase();
}

/** In the order of `page.mutants`. A search overrides the filters. @param {Route} route */
function findMatchingMutants(route) {
  if (route.search) {
    const [words, texts] = [route.search.toLowerCase().split(/\s+/), (searchTexts ??= page.mutants.map(getSearchText))];
    return new Set(page.mutants.filter((_, index) => words.every((word) => texts[index].includes(word))));
  }
  const states = route.show.split(",");
  /** @param {Mutant} mutant */
  const isMatch = (mutant) =>
    states.includes(getState(mutant)) &&
    (!route.reason || mutant.reason === route.reason) &&
    (!route.operator || mutant.operator === route.operator) &&
    (!route.package || page.files[mutant.file].package === route.package);
  return new Set(page.mutants.filter(isMatch));
}

/** The route's mutant, and the path that is shown. @param {Route} route */
function resolveRoute(route) {
  const mutant = route.mutant ? page.mutants.find(({ id }) => id === route.mutant) : undefined;
  return { mutant, path: mutant ? getPath(mutant) : route.search ? "" : route.path };
}

/** @param {Route} route Its `mutant` is set only if the report has none with that id. @returns {View} */
function createView(route) {
  const matching = findMatchingMutants(route);
  const file = page.files.findIndex(({ path }) => path === route.path);
  if (file >= 0) {
    const source = new SourceView(file, matching);
    const notices = renderUntestedNotices(page.mutants.filter((mutant) => mutant.file === file));
    return { node: createElement("div", "", createElement("div", "notices", ...notices), source.node), matching, scrollTop: 0, source };
  }
  const node = route.search ? renderSearchResults(matching) : renderOverview(matching, route);
  if (route.mutant) node.prepend(createElement("p", "notice", `This report has no mutant ${route.mutant}.`));
  return { node, matching, scrollTop: 0 };
}

function renderRoute() {
  const route = readRoute();
  const { mutant, path } = resolveRoute(route);
  const viewRoute = { ...route, path, mutant: mutant ? "" : route.mutant };
  const key = formatFragment(viewRoute);
  const view = cachedViews.get(key) ?? createView(viewRoute);
  cachedViews.delete(key);
  cachedViews.set(key, view);
  if (cachedViews.size > MAX_CACHED_VIEWS) cachedViews.delete([...cachedViews.keys()][0]);
  if (view !== currentView) {
    if (currentView) currentView.scrollTop = mainPane.scrollTop;
    // A change of filter keeps the same lines in sight.
    if (view.source && view.source.source === currentView?.source?.source) view.scrollTop = mainPane.scrollTop;
    const summary = page.paths.find(([name]) => name === path)?.[1];
    getElement("path").replaceChildren(...(summary ? [renderPathHeading(path, summary)] : []));
    mainPane.replaceChildren(view.node);
    mainPane.scrollTop = view.scrollTop;
    currentView = view;
  }
  setPanelExpanded("tree", false);
  view.source?.selectMutant(mutant);
  updateControls(route, path, view.matching.size);
}

/** @param {Route} route @param {string} path @param {number} matchCount */
function updateControls(route, path, matchCount) {
  if (searchInput.value.trim() !== route.search) searchInput.value = route.search;
  [reasonSelect.value, operatorSelect.value] = [route.reason, route.operator];
  for (const chip of getElement("states").querySelectorAll("button")) chip.ariaPressed = String(route.show.split(",").includes(chip.value));
  for (const link of getElement("tree").querySelectorAll("a")) link.ariaCurrent = link.title === path ? "page" : null;
  getElement("filters-toggle").textContent = hasFilter(route) ? "Filters •" : "Filters";
  getElement("matches").textContent = `${formatNumber(matchCount)} of ${formatCount(page.mutants.length, "mutant")} shown`;
}

/** On a narrow screen, the panel `id` is hidden until it is expanded. @param {string} id @param {boolean} isExpanded */
function setPanelExpanded(id, isExpanded) {
  getElement(id).classList.toggle("expanded", isExpanded);
  getElement(`${id}-toggle`).ariaExpanded = String(isExpanded);
}

/** Selects the next or the previous matching mutant. @param {1 | -1} direction */
function selectAdjacentMutant(direction) {
  const { mutant, path } = resolveRoute(readRoute());
  const { mutants } = page;
  const start = mutant ? mutants.indexOf(mutant) : mutants.findIndex((it) => isUnderPath(it, path)) - (direction > 0 ? 1 : 0);
  for (let distance = 1; distance <= mutants.length; distance++) {
    const next = mutants.at((start + direction * distance) % mutants.length);
    if (next && currentView?.matching.has(next)) return changeRoute(getMutantRoute(next), mutant ? "replaceState" : "pushState");
  }
}

/** Closes the mutant, or else the search, or else the file. */
function closeView() {
  const route = readRoute();
  if (route.mutant) changeRoute({ mutant: "", path: route.search ? "" : resolveRoute(route).path });
  else if (route.search) changeRoute({ search: "" });
  else if (route.path) changeRoute({ path: "" });
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

/** @param {string} path @param {Summary} summary */
function renderTreeRow(path, summary) {
  const parts = path.match(/[^/]+\/?/g) ?? ["All findings"];
  const survivorCount = countState(summary, "survived");
  const row = createLink(
    getPathRoute(path),
    path.endsWith("/") || !path ? "directory" : "",
    createElement("span", "file-name", parts.at(-1)),
    survivorCount > 0 && createElement("span", "count survived", String(survivorCount)),
    createElement("span", "score", formatPercent(summary.score)),
    renderScoreBar(summary),
  );
  row.title = path;
  row.style.setProperty("--depth", String(parts.length - 1));
  return row;
}

/** Ends a search, which would override the filters. @param {Partial<Route>} changes */
const changeFilters = (changes) => changeRoute({ ...changes, search: "" }, "replaceState");

function initializeFilters() {
  for (const state of STATES.filter((it) => it === "survived" || countState(page.summary, it) > 0)) {
    const count = createElement("b", "", formatNumber(countState(page.summary, state)));
    const chip = getElement("states").appendChild(createElement("button", `chip ${state}`, count, ` ${state}`));
    chip.value = state;
    chip.onclick = () => {
      const states = readRoute().show.split(",");
      changeFilters({ show: STATES.filter((it) => states.includes(it) !== (it === state)).join() });
    };
  }
  for (const [select, key] of /** @type {const} */ ([[reasonSelect, "reason"], [operatorSelect, "operator"]])) {
    const values = new Set(page.mutants.flatMap((mutant) => mutant[key] ?? []));
    for (const value of [...values].sort()) select.append(new Option(value));
  }
  reasonSelect.onchange = () => {
    // A timeout's reason would otherwise show nothing until its chip is pressed too.
    const outcome = page.mutants.find((mutant) => mutant.reason === reasonSelect.value)?.outcome;
    const states = readRoute().show.split(",");
    changeFilters({ reason: reasonSelect.value, show: STATES.filter((it) => states.includes(it) || it === outcome).join() });
  };
  operatorSelect.onchange = () => changeFilters({ operator: operatorSelect.value });
  searchInput.oninput = () => {
    const route = readRoute();
    // The path stays in the route, so that clearing the search returns to the file.
    const path = route.mutant ? resolveRoute(route).path : route.path;
    changeRoute({ search: searchInput.value.trim(), mutant: "", path }, route.search && !route.mutant ? "replaceState" : "pushState");
  };
}

/** @type {Map<string, () => void>} */
const KEY_ACTIONS = new Map([
  ["j", () => selectAdjacentMutant(1)],
  ["k", () => selectAdjacentMutant(-1)],
  ["/", () => searchInput.focus()],
  ["t", toggleTheme],
  ["Escape", closeView],
]);

/** @param {KeyboardEvent} event */
function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isEditing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  const endsEditing = event.key === "Escape" || (event.key === "Enter" && event.target === searchInput);
  const action = isEditing ? endsEditing && (() => mainPane.focus()) : KEY_ACTIONS.get(event.key);
  if (!action) return;
  event.preventDefault();
  action();
}

document.title = `${page.title}: mutation report`;
getElement("home").replaceChildren(
  createLink(getPathRoute(""), "", createElement("small", "faint optional", `cargo mutate ${page.version}`), createElement("h1", "", page.title)),
);
getElement("home").after(createElement("div", "figures", ...renderScores(page.summary, `${page.scope.tested} tested`)));
getElement("tree").append(renderTreeRow("", page.summary));
for (const [path, summary] of page.paths) getElement("tree").append(renderTreeRow(path, summary));
getElement("theme").onclick = toggleTheme;
for (const id of ["filters", "tree"]) {
  getElement(`${id}-toggle`).onclick = () => setPanelExpanded(id, !getElement(id).classList.contains("expanded"));
}
initializeFilters();
addEventListener("popstate", renderRoute);
addEventListener("keydown", handleKey);
renderRoute();
mainPane.focus();
