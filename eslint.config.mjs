// The linters are installed outside the tree, from .ci/package.json.
import { createRequire } from "node:module";
import { resolve } from "node:path";

const deps = process.env.PROFCONCAT_DEPS ?? resolve(import.meta.dirname, ".deps");
const require = createRequire(resolve(deps, "lint", "package.json"));

export default [
  {
    files: ["report/**/*.js", "web/**/*.js"],
    languageOptions: { ecmaVersion: 2022, globals: require("globals").browser },
    rules: {
      ...require("@eslint/js").configs.recommended.rules,
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // Names from a profile must stay text.
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
      ],
    },
  },
];
