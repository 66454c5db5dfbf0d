// The page's scripts are joined into one, so each may use what the others declare.
import { readdirSync, readFileSync } from "node:fs";
import js from "@eslint/js";
import { parse } from "espree";
import globals from "globals";

const FOLDER = "skdpmi/report/templates";

const RULES = {
  ...js.configs.recommended.rules,
  complexity: ["error", 10], // as ruff allows in Python
  eqeqeq: "error",
  "id-denylist": ["error", "own"], // a name must say what it holds
  "max-len": ["error", 100],
  "no-control-regex": "off", // a corpus's control characters are replaced on purpose
  "no-nested-ternary": "error",
  "one-var": ["error", "never"],
};

/** Return a list of the names that a script's source declares at its top level. */
function declaredNames(source) {
  const names = [];
  for (const statement of parse(source, { ecmaVersion: "latest" }).body) {
    // A function has its name itself, and `const` or `let` has a list of declarations.
    for (const declaration of statement.declarations ?? [statement]) {
      if (declaration.id?.name) names.push(declaration.id.name);
    }
  }
  return names;
}

/** Return a script's { path, source, names }, from its file's name. */
function readScript(fileName) {
  const path = `${FOLDER}/${fileName}`;
  const source = readFileSync(path, "utf8");
  return { path, source, names: declaredNames(source) };
}

/** Return eslint's configuration for one of all `scripts`. */
function configurationOf(script, scripts) {
  const others = scripts.filter((other) => other !== script);
  const known = { ...globals.browser };
  for (const name of others.flatMap((other) => other.names)) {
    known[name] = "readonly";
  }
  const usedElsewhere = script.names.filter((name) => {
    const word = new RegExp(`\\b${name}\\b`);
    return others.some((other) => word.test(other.source));
  });
  const varsIgnorePattern = `^(${usedElsewhere.join("|")})$`;
  return {
    files: [script.path],
    languageOptions: { sourceType: "script", globals: known },
    rules: { ...RULES, "no-unused-vars": ["error", { varsIgnorePattern }] },
  };
}

const fileNames = readdirSync(FOLDER).filter((name) => name.endsWith(".js"));
const scripts = fileNames.map(readScript);
export default scripts.map((script) => configurationOf(script, scripts));
