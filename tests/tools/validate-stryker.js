// Usage: node validate-stryker.js FILE
import { readFileSync } from "node:fs";
import Ajv from "ajv";
import addFormats from "ajv-formats";
import { schema } from "mutation-testing-report-schema";

const validate = addFormats(new Ajv({ allErrors: true })).compile(schema);
if (!validate(JSON.parse(readFileSync(process.argv[2], "utf8")))) {
  console.error(validate.errors);
  process.exit(1);
}
