// A file's source, highlighted, with its mutants beside their lines.

const LINES_PER_BLOCK = 100;
/** These are rendered at once, so that the browser's own search finds them. Later blocks are rendered lazily. */
const EAGER_BLOCK_COUNT = 15;
const MAX_PILLS = 12;

/** The class for each group of `TOKEN`. */
const TOKEN_CLASSES = ["", "comment", "string", "number", "keyword", "macro", "type", "call"];
const TOKEN = new RegExp(
  [
    /(\/\/[^\n]*|\/\*)/,
    /([bc]?r#*"|[bc]?"|b?'(?:\\.[^'\n]{0,8}|[^'\\\n])')/u,
    /(\d\w*(?:\.\d\w*)?|(?:true|false)\b)/,
    /((?:as|async|await|break|const|continue|crate|dyn|else|enum|extern|fn|for|if|impl|in|let|loop|match|mod|move|mut|pub|ref|return|self|static|struct|super|trait|type|unsafe|use|where|while)\b)/,
    /(\w+!(?!=)|#!?\[\w+|'\w+)/,
    /([A-Z]\w*|(?:[iu](?:8|16|32|64|128|size)|f32|f64|bool|char|str)\b)/,
    /(\w+(?=\())|\w+/,
  ]
    .map((part) => part.source)
    .join("|"),
  "gu",
);

/** The end of the token that starts with `opening`, which ends at `offset`.
 * @param {string} source @param {string} opening @param {number} offset */
function findTokenEnd(source, opening, offset) {
  const isComment = opening === "/*";
  if (!isComment && !/^[bc]?r?#*"$/.test(opening)) return offset;
  const isRaw = opening.includes("r");
  const delimiters = isComment ? /\/\*|\*\//g : isRaw ? new RegExp(`"${opening.replace(/[^#]/g, "")}`, "g") : /\\[^]|"/g;
  delimiters.lastIndex = offset;
  for (let depth = 1, match; (match = delimiters.exec(source)); ) {
    if (match[0] === "/*") depth++;
    else if (match[0][0] !== "\\" && --depth === 0) return delimiters.lastIndex;
  }
  return source.length;
}

/** For each character, an index into `TOKEN_CLASSES`. @param {string} source */
function classifyCharacters(source) {
  const classes = new Uint8Array(source.length);
  TOKEN.lastIndex = 0;
  for (let token; (token = TOKEN.exec(source)); ) {
    TOKEN.lastIndex = findTokenEnd(source, token[0], TOKEN.lastIndex);
    const group = token.findIndex((text, index) => index > 0 && text !== undefined);
    if (group > 0) classes.fill(group, token.index, TOKEN.lastIndex);
  }
  return classes;
}

/** Counts only the mutants in the line's most severe state, whose colour it has. @param {Mutant[]} mutants Not empty. */
function renderLineCount(mutants) {
  const groups = STATES.map((state) => mutants.filter((mutant) => getState(mutant) === state)).filter((group) => group.length);
  const link = createLink(getMutantRoute(groups[0][0]), "count", String(groups[0].length));
  link.title = groups.map((group) => `${group.length} ${getState(group[0])}`).join(", ");
  return link;
}

class SourceView {
  /** @param {number} file @param {Set<Mutant>} matching */
  constructor(file, matching) {
    this.matching = matching;
    this.source = page.files[file].source;
    this.classes = classifyCharacters(this.source);
    this.lineStarts = [0, ...Array.from(this.source.matchAll(/\n(?!$)/g), (newline) => newline.index + 1)];
    /** @type {Mutant[][]} Indexed by line number, from 1. */
    this.mutantsByLine = [];
    for (const mutant of page.mutants) if (mutant.file === file) (this.mutantsByLine[mutant.line] ??= []).push(mutant);
    /** @type {Mutant | undefined} */
    this.selected = undefined;
    this.node = createElement("div", "source");
    /** @type {HTMLElement[]} */
    this.blocks = [];
    for (let first = 0; first < this.lineStarts.length; first += LINES_PER_BLOCK) {
      const block = this.node.appendChild(createElement("div", "block"));
      const index = this.blocks.push(block) - 1;
      block.style.setProperty("--lines", String(Math.min(LINES_PER_BLOCK, this.lineStarts.length - first)));
      if (index < EAGER_BLOCK_COUNT) this.renderBlock(index);
      else callWhenVisible(block, () => block.firstChild || this.renderBlock(index));
    }
  }

  /** Opens the card of `mutant` under its line, or closes the open one. @param {Mutant | undefined} mutant */
  selectMutant(mutant) {
    const changed = [this.selected, mutant].flatMap((it) => (it ? [Math.floor((it.line - 1) / LINES_PER_BLOCK)] : []));
    this.selected = mutant;
    for (const index of new Set(changed)) this.renderBlock(index);
    const open = this.node.querySelector(".open");
    if (!open) return;
    const [box, viewport] = [open.getBoundingClientRect(), getElement("main").getBoundingClientRect()];
    if (box.top < viewport.top || box.bottom > viewport.bottom) {
      open.scrollIntoView({ block: box.height < viewport.height ? "center" : "start" });
    }
  }

  /** @param {number} index */
  renderBlock(index) {
    const first = index * LINES_PER_BLOCK + 1;
    const lineCount = Math.min(LINES_PER_BLOCK, this.lineStarts.length - first + 1);
    this.blocks[index]?.replaceChildren(...Array.from({ length: lineCount }, (_, offset) => this.renderLine(first + offset)));
  }

  /** @param {number} lineNumber */
  renderLine(lineNumber) {
    const mutants = this.mutantsByLine[lineNumber] ?? [];
    const matching = mutants.filter((mutant) => this.matching.has(mutant)).slice(0, MAX_PILLS);
    const selected = this.selected?.line === lineNumber ? this.selected : undefined;
    const pills = createElement("span", "pills", ...matching.map(renderPill));
    const row = createElement(
      "div",
      `line ${STATES.find((state) => mutants.some((mutant) => getState(mutant) === state)) ?? ""}`,
      createElement("span", "lineno", String(lineNumber)),
      mutants.length ? renderLineCount(mutants) : createElement("span", ""),
      createElement("span", "text", this.renderCode(lineNumber, selected ? [selected] : matching), pills),
    );
    if (!selected) return row;
    const firstIndex = Math.max(0, mutants.indexOf(selected) - MAX_PILLS);
    const neighbors = mutants.slice(firstIndex, firstIndex + 2 * MAX_PILLS);
    const tabs = createElement("div", "tabs", createElement("span", "faint", "On this line"), ...neighbors.map(renderPill));
    tabs.children[neighbors.indexOf(selected) + 1].ariaCurrent = "true";
    return createElement("div", "open", row, createElement("div", "drawer", renderCard(selected), mutants.length > 1 && tabs));
  }

  /** @param {number} lineNumber @param {Mutant[]} marked */
  renderCode(lineNumber, marked) {
    const lineStart = this.lineStarts[lineNumber - 1];
    const text = this.source.slice(lineStart, this.lineStarts[lineNumber]).replace(/\r?\n$/, "");
    const marks = new Uint8Array(text.length);
    for (const mutant of marked) {
      let offset = mutant.span[0] - lineStart;
      for (const segment of diffMutant(mutant)[0]) {
        if (segment.isChanged) marks.fill(1, offset, offset + segment.text.length);
        offset += segment.text.length;
      }
    }
    const code = createElement("code", "");
    for (let start = 0, end = 1; start < text.length; end++) {
      const tokenClass = this.classes[lineStart + start];
      if (end < text.length && this.classes[lineStart + end] === tokenClass && marks[end] === marks[start]) continue;
      code.append(createElement(marks[start] ? "mark" : "span", TOKEN_CLASSES[tokenClass], text.slice(start, end)));
      start = end;
    }
    return code;
  }
}
