// The URL's fragment holds everything that decides what is shown, so that links, Back and reloads keep it.

const DEFAULT_ROUTE = { mutant: "", path: "", search: "", show: "survived", reason: "", operator: "", package: "", sort: "-survived" };

/** @typedef {typeof DEFAULT_ROUTE} Route */

/** @returns {Route} */
function readRoute() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULT_ROUTE).map(([key, value]) => [key, parameters.get(key) ?? value]);
  return /** @type {Route} */ (Object.fromEntries(entries));
}

/** @param {Route} route */
const hasFilter = (route) => Boolean(route.show !== DEFAULT_ROUTE.show || route.reason || route.operator);

/** @param {Partial<Route>} route */
function formatFragment(route) {
  const entries = Object.entries(route).filter(([key, value]) => value !== DEFAULT_ROUTE[/** @type {keyof Route} */ (key)]);
  return `#${new URLSearchParams(entries).toString().replaceAll("%2F", "/").replaceAll("%2C", ",")}`;
}

/** @param {Partial<Route>} changes @param {"pushState" | "replaceState"} method */
function changeRoute(changes, method = "pushState") {
  history[method](null, "", formatFragment({ ...readRoute(), ...changes }));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** A click keeps the current filters, whereas a copied link has only `changes`.
 * @param {Partial<Route>} changes @param {string} className @param {...Child} children */
function createLink(changes, className, ...children) {
  const link = Object.assign(createElement("a", className, ...children), { href: formatFragment(changes) });
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    changeRoute(changes);
  };
  return link;
}

/** @param {Mutant} mutant @returns {Partial<Route>} */
const getMutantRoute = (mutant) => ({ mutant: mutant.id, path: "" });

/** @param {string} path @returns {Partial<Route>} */
const getPathRoute = (path) => ({ mutant: "", search: "", path });
