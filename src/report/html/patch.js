// A mutant's patch, with the tokens that it changes highlighted.

/** Limits the size of each patch in a file that is one long line. */
const MAX_CONTEXT_CHARACTERS = 200;
/** Bounds the time of a token diff, which is quadratic. */
const MAX_DIFF_CELLS = 40_000;
const DIFF_TOKEN = /\s+|[\p{L}\p{N}_]+|\.\.=?|[-+*/%^&|<>=!]+|[^]/gu;

/** @typedef {{text: string, isChanged: boolean}} Segment */

/** Splits both texts into tokens, and marks those outside a longest common subsequence.
 * @param {string} original @param {string} replacement @returns {Segment[][]} */
function diffTokens(original, replacement) {
  const sides = [original, replacement].map((side) => Array.from(side.matchAll(DIFF_TOKEN), ([text]) => ({ text, isChanged: true })));
  const [before, after] = sides.map((side) => side.filter(({ text }) => text.trim()));
  if (before.length * after.length <= MAX_DIFF_CELLS) {
    const lengths = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
    for (let row = before.length - 1; row >= 0; row--) {
      for (let column = after.length - 1; column >= 0; column--) {
        const isEqual = before[row].text === after[column].text;
        lengths[row][column] = isEqual ? lengths[row + 1][column + 1] + 1 : Math.max(lengths[row + 1][column], lengths[row][column + 1]);
      }
    }
    for (let row = 0, column = 0; row < before.length && column < after.length; ) {
      if (before[row].text === after[column].text) before[row++].isChanged = after[column++].isChanged = false;
      else if (lengths[row + 1][column] >= lengths[row][column + 1]) row++;
      else column++;
    }
  }
  // Whitespace is highlighted only between two changed tokens of one line.
  for (const side of sides) {
    for (const [index, token] of side.entries()) {
      if (token.text.trim()) continue;
      token.isChanged = Boolean(side[index - 1]?.isChanged && side[index + 1]?.isChanged) && !token.text.includes("\n");
    }
  }
  return sides;
}

/** The segments of the original text and of the replacement. @param {Mutant} mutant @returns {Segment[][]} */
function diffMutant(mutant) {
  const original = page.files[mutant.file].source.slice(...mutant.span);
  // A new body shares tokens with the old one only by chance.
  if (mutant.operator === "body") return [original, mutant.replacement].map((text) => [{ text, isChanged: true }]);
  return diffTokens(original, mutant.replacement);
}

/** @param {Segment[]} segments @returns {Segment[][]} Adjacent segments of a line differ in `isChanged`. */
function splitLines(segments) {
  /** @type {Segment[][]} */
  const lines = [[]];
  for (const { text, isChanged } of segments) {
    for (const [index, part] of text.split(/\r?\n/).entries()) {
      if (index > 0) lines.push([]);
      const line = lines[lines.length - 1];
      const last = line.at(-1);
      if (last?.isChanged === isChanged) last.text += part;
      else if (part) line.push({ text: part, isChanged });
    }
  }
  return lines;
}

/** @param {Mutant} mutant @param {number} maxLines For each side. */
function renderPatch(mutant, maxLines) {
  const { source } = page.files[mutant.file];
  const [start, end] = mutant.span;
  const head = source.slice(Math.max(0, start - MAX_CONTEXT_CHARACTERS), start);
  const prefix = { text: head.slice(head.lastIndexOf("\n") + 1), isChanged: false };
  const suffix = { text: source.slice(end, end + MAX_CONTEXT_CHARACTERS).split(/\r?\n/, 1)[0], isChanged: false };
  const indentation = new RegExp(`^\\s{0,${prefix.text.length - prefix.text.trimStart().length}}`);
  /** @param {Segment[]} segments @param {string} className @param {"del" | "ins"} tag */
  const renderSide = (segments, className, tag) => {
    // A replacement has blank lines only to preserve line numbers.
    const lines = splitLines([prefix, ...segments, suffix]).filter((line) => line.some(({ text }) => text.trim()));
    if (lines.length > maxLines) {
      lines.splice(maxLines - 1, Infinity, [{ text: `… ${lines.length - maxLines + 1} more lines`, isChanged: false }]);
    }
    /** @param {Segment} segment @param {number} index */
    const renderSegment = ({ text, isChanged }, index) => {
      const shown = index === 0 ? text.replace(indentation, "") : text;
      return isChanged ? createElement(tag, "", shown) : shown;
    };
    return lines.map((line) => createElement("pre", className, ...line.map(renderSegment)));
  };
  const [before, after] = diffMutant(mutant);
  return createElement("div", "patch", ...renderSide(before, "before", "del"), ...renderSide(after, "after", "ins"));
}
