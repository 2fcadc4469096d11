// ESLint's settings for the viewer's page. `make lint` runs it from the top of the tree.

import js from "@eslint/js";
import globals from "globals";

// These files are older than this check, and stay out of it. Every other is in.
const older = [
  "connection", "deck", "dom", "editor", "format", "header", "inspector", "lanes", "library", "main", "moment",
  "pad", "ram", "ruler", "shortcuts", "sound", "span", "stage", "timeline", "transport", "tree", "world",
];

export default [
  {ignores: older.map(name => `replay/viewer/assets/${name}.js`)},
  js.configs.recommended,
  {
    languageOptions: {globals: globals.browser},
    rules: {
      "eqeqeq": "error",
      "no-var": "error",
      "prefer-const": ["error", {destructuring: "all"}],
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map(property => (
        {property, message: "Names, notes and expressions stay text: use el or setText."}))],
    },
  },
];
