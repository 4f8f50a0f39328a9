import js from "@eslint/js";

export default [
  js.configs.recommended,
  // tsc reports undefined names, and knows Node's globals.
  { rules: { eqeqeq: "error", "no-undef": "off", "no-var": "error", "prefer-const": "error" } },
];
