// One mutant: its patch, its diagnosis, its tests, and the commands that act on it.

const MAX_PILL_CHARACTERS = 24;

/** @param {Mutant} mutant */
function renderBadge(mutant) {
  const state = getState(mutant);
  const words = state === "survived" && mutant.reason ? [mutant.reason] : [state, mutant.reason];
  return createElement("span", `badge ${state}`, words.filter(Boolean).join(": "));
}

/** A link that shows the start of the replacement, or only its new tokens if it is long. @param {Mutant} mutant */
function renderPill(mutant) {
  const isLong = mutant.replacement.trim().length > MAX_PILL_CHARACTERS;
  const insertedText = isLong && diffMutant(mutant)[1].map(({ text, isChanged }) => (isChanged ? text : " ")).join("").trim();
  const characters = [...((insertedText || mutant.replacement).replace(/\s+/g, " ").trim() || "delete")];
  if (characters.length > MAX_PILL_CHARACTERS) characters.splice(MAX_PILL_CHARACTERS - 1, Infinity, "…");
  const link = createLink(getMutantRoute(mutant), `pill ${getState(mutant)}`, characters.join(""));
  link.title = `${getState(mutant)}: ${mutant.description}`;
  return link;
}

/** The diagnosis, the justification and the note. @param {Mutant} mutant */
function renderRemarks(mutant) {
  /** @param {string} label @param {string | undefined} text */
  const renderRemark = (label, text) => text && createElement("p", "remark", createElement("b", "", `${label} `), text);
  const explanation = mutant.explanation ?? (mutant.outcome === "untested" && "The run ended before this mutant had a verdict.");
  return createElement(
    "div",
    "remarks",
    mutant.origin && createElement("p", "origin", ...renderCodeSpans(mutant.origin)),
    explanation && createElement("p", "explanation", ...renderCodeSpans(explanation)),
    mutant.advice && createElement("p", "advice", ...renderCodeSpans(mutant.advice)),
    renderRemark(mutant.accepted ? "Accepted:" : "Skipped:", mutant.justification),
    renderRemark("Note:", mutant.note),
  );
}

/** @param {Mutant} mutant */
function renderCard(mutant) {
  const fields = createElement("dl", "");
  /** @param {string} label @param {...Child} values */
  const addField = (label, ...values) => fields.append(createElement("dt", "", label), createElement("dd", "", ...values));
  /** @param {string} label @param {string} command */
  const addCommand = (label, command) => addField(label, createElement("code", "command", command));
  if (mutant.killer) addField(mutant.outcome === "timeout" ? "Stopped in" : "Killed by", createElement("code", "", mutant.killer));
  if (mutant.tests) {
    const omittedCount = (mutant.reaching ?? 0) - mutant.tests.length;
    const names = mutant.tests.map((test) => createElement("code", "", test));
    addField("Reached by", ...names, omittedCount > 0 && `and ${omittedCount} more`);
  } else if (mutant.reaching) {
    addField("Reached by", formatCount(mutant.reaching, "test"));
  }
  if (mutant.output) addField("Output", createElement("pre", "output", mutant.output));
  addCommand("Rerun", page.rerun.replace("ID", () => mutant.id));
  if (mutant.outcome === "survived" && !mutant.accepted) addCommand("Accept", `cargo mutate accept ${mutant.id} --reason "WHY"`);
  if (mutant.outcome === "survived") addCommand("Note", `cargo mutate note ${mutant.id} "TEXT"`);
  const heading = createElement(
    "h3",
    "",
    renderBadge(mutant),
    createElement("span", "description", mutant.description),
    mutant.priority && createElement("span", "faint priority", `${mutant.priority} priority`),
    createElement("span", "faint", mutant.operator, mutant.engine === "rebuild" && ", rebuilt"),
    Object.assign(createLink(getMutantRoute(mutant), "id", mutant.id), { title: "A link to this mutant" }),
  );
  return createElement("article", `card ${getState(mutant)}`, heading, renderPatch(mutant, 12), renderRemarks(mutant), fields);
}
