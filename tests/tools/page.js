// Usage: node page.js SCENARIO=DIRECTORY... Runs each scenario on DIRECTORY/index.html, at desktop and phone widths,
// and checks it against DIRECTORY/report.json. With SCREENSHOTS=DIRECTORY, it saves the last screen of each.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const VIEWPORTS = { desktop: { width: 1280, height: 720 }, phone: { width: 390, height: 720 } };

const getText = (page, selector) => page.locator(selector).first().textContent();
const listTexts = (page, selector) => page.locator(selector).allTextContents();
const getBox = (page, selector) => page.locator(selector).first().boundingBox();
const getScrollTop = (page) => page.evaluate(() => document.querySelector("main").scrollTop);
const countShown = async (page) => Number((await getText(page, "#matches")).split(" ")[0].replaceAll(",", ""));
const waitForCard = (page, mutant) => page.locator(".card .id", { hasText: mutant.id }).waitFor();
const assertVisibleText = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
const openFragment = (page, fragment) => page.goto(`${page.url().split("#")[0]}#${fragment}`);
const openMutant = (page, mutant) => openFragment(page, `mutant=${mutant.id}`).then(() => waitForCard(page, mutant));
const listSurvivors = (report) => report.mutants.filter((mutant) => mutant.outcome === "survived" && !mutant.accepted);

/** On a phone, the panel is collapsed at first. */
async function expandPanel(page, id) {
  if (!(await page.locator(`#${id}`).isVisible())) await page.click(`#${id}-toggle`);
}

/** The lowest WCAG contrast ratio among the elements that match `selector`. */
const measureContrast = (page, selector) =>
  page.locator(selector).evaluateAll((nodes) => {
    const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const paintLuminance = (color) => {
      context.fillStyle = color;
      context.fillRect(0, 0, 1, 1);
      const channels = Array.from(context.getImageData(0, 0, 1, 1).data, (value) => value / 255);
      const [red, green, blue] = channels.map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    };
    const paintBackground = (node) => {
      if (node !== document.body) paintBackground(node.parentElement);
      return paintLuminance(getComputedStyle(node).backgroundColor);
    };
    const computeRatio = (node) => {
      const luminances = [paintBackground(node), paintLuminance(getComputedStyle(node).color)];
      return (Math.max(...luminances) + 0.05) / (Math.min(...luminances) + 0.05);
    };
    return nodes.length && Math.min(...nodes.map(computeRatio));
  });

const scenarios = {
  async escaping(page, report) {
    assert.ok((await page.locator(".row").count()) > 0);
    for (const mutant of report.mutants) {
      await openMutant(page, mutant);
      assert.ok((await listTexts(page, ".card .before")).join("\n").includes(mutant.original.split(/\r?\n/)[0]));
      if (mutant.note) assert.equal(await getText(page, ".card .remark"), `Note: ${mutant.note}`);
      const source = report.sources[mutant.file].replaceAll("\u202e", "\\u{202e}").replaceAll("\x1b", "\\u{1b}");
      assert.deepEqual(await listTexts(page, ".line code"), source.trimEnd().split(/\r?\n/));
      assert.equal(await page.locator("body :is(img, svg, iframe, u), script").count(), 2);
    }
    assert.ok(report.mutants.some((mutant) => mutant.note));
    await openMutant(page, report.mutants.find((mutant) => mutant.original === ">="));
    assert.deepEqual(await listTexts(page, "mark"), [">="]);
    assert.deepEqual((await listTexts(page, ".keyword")).slice(0, 2), ["pub", "fn"]);
    await openFragment(page, `mutant=${encodeURIComponent("<img src=x onerror=alert(1)>")}`);
    await assertVisibleText(page, ".notice", "This report has no mutant <img src=x onerror=alert(1)>.");
  },

  async keys(page, report) {
    const survivors = listSurvivors(report).sort((left, right) => (left.file > right.file) - (left.file < right.file) || left.bytes[0] - right.bytes[0]);
    for (const [key, index] of [["j", 0], ["j", 1], ["k", 0], ["k", -1]]) {
      await page.keyboard.press(key);
      await waitForCard(page, survivors.at(index));
    }
    await page.keyboard.press("Escape");
    await page.locator(".card").waitFor({ state: "detached" });
    await page.keyboard.press("Escape");
    await page.locator(".overview").waitFor();
    const getBackground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await getBackground();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await getBackground(), light);
    await page.keyboard.press("t");
    assert.equal(await getBackground(), light);
  },

  async packages(page, report) {
    assert.equal(await getText(page, "h1"), "Workspace");
    assert.equal(await getText(page, ".figures .figure"), `${(Math.floor(report.summary.score * 10) / 10).toFixed(1)}% score`);
    const listNames = () => listTexts(page, "td:first-child");
    assert.deepEqual(await listNames(), ["loose", "exact"]);
    await page.getByRole("link", { name: "Package", exact: true }).click();
    assert.deepEqual(await listNames(), ["exact", "loose"]);
    await page.getByRole("link", { name: /^Score/ }).click();
    assert.deepEqual(await listNames(), ["loose", "exact"]);
    await page.getByRole("link", { name: /^Score/ }).click();
    assert.deepEqual(await listNames(), ["exact", "loose"]);
    await page.getByRole("link", { name: "exact", exact: true }).click();
    assert.equal(await getText(page, ".empty"), "No survivor is left.");
    await page.getByText("Show all packages").click();
    // The survivors of a function that no test calls are one finding.
    assert.equal(await page.locator(".row", { hasText: "never_called" }).count(), 1);
    await assertVisibleText(page, ".row", "more with the same cause");
  },

  async priority(page, report) {
    const low = listSurvivors(report).find((it) => it.function === "sum" && it.priority === "low");
    // Rows are rendered as they come into view.
    while (!(await page.locator(".row", { hasText: low.description }).count())) await page.locator(".row").last().scrollIntoViewIfNeeded();
    const isLow = (await listTexts(page, ".group")).map((heading) => heading.includes("low priority"));
    assert.ok(!isLow[0] && isLow.slice(isLow.indexOf(true)).every(Boolean) && isLow.at(-1), `${isLow}`);
    await openMutant(page, low);
    assert.equal(await getText(page, ".card .priority"), "low priority");
    assert.match(await getText(page, ".card .advice"), /^This may be a fast path/);
  },

  async filters(page, report) {
    assert.equal(await countShown(page), listSurvivors(report).length);
    await expandPanel(page, "filters");
    await page.click(".chip.killed");
    assert.equal(await countShown(page), listSurvivors(report).length + report.summary.killed);
    await page.selectOption("#operator", "boundary");
    assert.equal(await countShown(page), report.mutants.filter((it) => it.operator === "boundary" && it.outcome !== "skipped").length);
    await page.selectOption("#reason", "untested-boundary");
    await page.locator(".row .description").first().click();
    await page.reload();
    await page.locator(".card").waitFor();
    assert.deepEqual([await page.inputValue("#operator"), await page.inputValue("#reason")], ["boundary", "untested-boundary"]);
    assert.equal(await page.getAttribute(".chip.killed", "aria-pressed"), "true");
    await page.goBack();
    await page.locator(".overview").waitFor();
    assert.deepEqual(new Set(await listTexts(page, ".badge")), new Set(["untested-boundary"]));
  },

  async search(page, report) {
    const survivor = listSurvivors(report)[0];
    await openMutant(page, survivor);
    // All mutants of this function are killed, so the filters hide them, and they are in another file.
    await page.keyboard.type("/is_adult");
    assert.equal(await page.locator(".row").count(), report.mutants.filter((it) => it.function === "is_adult").length);
    await page.locator(".row .description").first().click();
    await assertVisibleText(page, ".card", "is_adult");
    await page.goBack();
    await assertVisibleText(page, ".overview", "The search matches");
    await page.fill("#search", "");
    await assertVisibleText(page, "#path", survivor.file);
  },

  async scrolling(page) {
    const link = page.locator(".row a.description").nth(15);
    await link.scrollIntoViewIfNeeded();
    const scrollTop = await getScrollTop(page);
    assert.ok(scrollTop > 500);
    await link.click();
    await page.locator(".card").waitFor();
    await page.goBack();
    await page.locator(".overview").waitFor();
    assert.equal(await getScrollTop(page), scrollTop);
  },

  async layout(page, report) {
    const mutant = listSurvivors(report).find((it) => it.file.length > 80);
    await expandPanel(page, "tree");
    await page.click(`nav a[title="${mutant.file}"]`);
    await page.locator(".pill").first().click();
    const [heading, main, line] = [await getBox(page, "#path"), await getBox(page, "main"), await getBox(page, ".open .line")];
    assert.ok(heading.height <= 60 && heading.y + heading.height <= main.y && main.y <= line.y + 1, "the heading covers the source");
    assert.ok(main.height >= page.viewportSize().height * 0.7, `the source has only ${main.height} px`);
    const measureOverflow = (node) => node.scrollWidth - node.clientWidth;
    for (const selector of ["html", "main", ".path-name :last-child"]) assert.equal(await page.locator(selector).evaluate(measureOverflow), 0);
  },

  async card(page, report) {
    const multiline = report.mutants.find((it) => it.operator === "logic" && it.replacement.includes("//"));
    await openMutant(page, multiline);
    const lines = (await listTexts(page, ".card .after")).map((line) => line.trim());
    assert.deepEqual(lines, ["(first // the usual case", "|| second)", "&& third"]);
    assert.deepEqual([await listTexts(page, ".card del"), await listTexts(page, ".card ins")], [["||"], ["(", ")", "&&"]]);

    const backtick = listSurvivors(report).find((it) => it.function === "count_quotes" && it.original === "==");
    await openMutant(page, backtick);
    assert.ok((await listTexts(page, ".explanation code")).includes("character == '`'"));
    assert.ok((await listTexts(page, ".advice code")).includes("count_quotes"));
    const commands = await listTexts(page, ".command");
    assert.deepEqual(commands.slice(1), [`cargo mutate accept ${backtick.id} --reason "WHY"`, `cargo mutate note ${backtick.id} "TEXT"`]);
  },

  async counts(page, report) {
    const listOnLine = (mutant) => report.mutants.filter((it) => it.file === mutant.file && it.line === mutant.line);
    const mutant = listSurvivors(report).find((it) => listOnLine(it).some((other) => other.outcome === "killed"));
    await openMutant(page, mutant);
    assert.equal(Number(await getText(page, ".open .count")), listOnLine(mutant).filter((it) => it.outcome === "survived").length);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      for (const selector of [".count", ".badge", ".pill", ".lineno", ".chip b", ".advice"]) {
        const ratio = await measureContrast(page, selector);
        assert.ok(ratio >= 4.5, `${selector} has a contrast of ${ratio} in the ${colorScheme} theme`);
      }
    }
  },

  async unbuilt(page, report) {
    await openFragment(page, `path=${report.mutants.find((it) => it.reason === "not-built").file}`);
    await assertVisibleText(page, ".notice", /not tested\..*cfg\(feature = "extra"\).*--features extra/);
    await openFragment(page, "path=loose/src/extra/");
    assert.equal(await getText(page, ".empty"), "No mutant here was tested.");
    await page.locator(".notice a").click();
    await assertVisibleText(page, ".badge", "skipped: not-built");
  },

  async narrowed(page, report) {
    const assertPartialHeader = async () => {
      await assertVisibleText(page, "header .partial", `1 of ${report.run.scope.discovered_count} mutants tested`);
      await assertVisibleText(page, "header .figure", "100.0% partial score");
    };
    await assertPartialHeader();
    assert.equal(await getText(page, ".empty"), "No survivor among the 1 tested mutant.");
    await openMutant(page, report.mutants[0]);
    await assertPartialHeader();
    await assertVisibleText(page, "#path", "1 of 1 selected tested");
  },

  async sharded(page, report) {
    await assertVisibleText(page, "header .partial", ` of ${report.run.scope.discovered_count} mutants tested`);
    await assertVisibleText(page, "header .figure", "partial score");
    await assertVisibleText(page, ".scope", "1/8");
  },

  async stopped(page, report) {
    await assertVisibleText(page, "header .partial", ` of ${report.run.scope.discovered_count} mutants tested`);
    await assertVisibleText(page, ".scope", "left when the run ended");
    await assertVisibleText(page, ".notice", "not tested. The run ended first.");
    assert.doesNotMatch((await listTexts(page, "header, nav a:first-child")).join(), /%/);
  },

  async inherited(page, report) {
    await assertVisibleText(page, ".notice", "1 survivor on the base too");
    assert.equal(await countShown(page), listSurvivors(report).length - 1);
    await expandPanel(page, "filters");
    await page.click(".chip.survived");
    await page.click(".chip.inherited");
    await assertVisibleText(page, ".row .origin", "it survives on the base too");
  },

  async large(page, report) {
    assert.ok(report.mutants.length >= 20000);
    const countElements = () => page.evaluate(() => document.querySelectorAll("*").length);
    assert.ok((await countElements()) < 2000);
    const rowCount = await page.locator(".row").count();
    await page.locator(".row").last().scrollIntoViewIfNeeded();
    await page.locator(".row").nth(rowCount).waitFor();
    await openMutant(page, report.mutants.at(-1));
    assert.ok((await countElements()) < 40000);
    await page.evaluate(() => document.querySelectorAll(".block")[100].scrollIntoView());
    await assertVisibleText(page, ".lineno", /^10001$/);
  },
};

async function runScenario(page, name, directory) {
  const url = pathToFileURL(join(directory, "index.html")).href;
  const errors = [];
  page.removeAllListeners();
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => errors.push(message.text()));
  page.on("dialog", (dialog) => errors.push("dialog") && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(url) || errors.push(request.url()));
  await page.emulateMedia({ colorScheme: "light" });
  await page.goto(url);
  assert.deepEqual(errors, []);
  await scenarios[name](page, JSON.parse(readFileSync(join(directory, "report.json"), "utf8")));
  assert.deepEqual(errors, []);
}

const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
  process.env.PATH.split(delimiter).map((directory) => join(directory, name)),
);
const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
assert.ok(executablePath, "install chromium, or set CHROMIUM");
const browser = await chromium.launch({ executablePath, chromiumSandbox: process.getuid?.() !== 0, args: ["--disable-quic"] });
try {
  for (const [device, viewport] of Object.entries(VIEWPORTS)) {
    const page = await browser.newPage({ viewport });
    for (const argument of process.argv.slice(2)) {
      const [, name, directory] = argument.match(/^(\w+)=(.*)$/);
      await runScenario(page, name, directory).catch((error) => {
        console.error(`scenario ${name} at the ${device} width:`, error);
        process.exitCode = 1;
      });
      if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${device}.png`) });
    }
  }
} finally {
  await browser.close();
}
