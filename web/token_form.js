// Asks for the daemon's token. Showing it once sets the cookie.
import { decoded, queryOf } from "./router.js";
import { button, fill, h } from "./dom.js";
import { HttpError, UNREACHABLE, request } from "./live_source.js";

/** @param {() => void} unlocked */
export function tokenForm(unlocked) {
  const input = h("input", {
    type: "text",
    autocomplete: "off",
    spellcheck: "false",
    placeholder: "Token, or a URL with it",
    "aria-label": "Token",
  });
  const verdict = h("span", { role: "status" });
  async function submit() {
    const text = input.value.trim();
    const inUrl = text.match(/[?&]token=([^&#]*)/)?.[1];
    const token = inUrl ? decoded(inUrl) : text;
    fill(verdict);
    try {
      await request(`/api/v1/runs?${queryOf({ token })}`);
    } catch (error) {
      const isGone = error instanceof HttpError && error.status === UNREACHABLE;
      return fill(verdict, isGone ? error.message : "That is not the token.");
    }
    input.value = "";
    unlocked();
  }
  input.addEventListener("input", () => fill(verdict));
  input.addEventListener("keydown", (event) => event.key === "Enter" && submit());
  return h(
    "div",
    "line",
    h(
      "span",
      "advice",
      h("b", "", "This page needs a token. "),
      "The URL that was printed at the start lets in only one browser. For a daemon, ",
      h("code", "", "profconcat query url"),
      " prints one that lasts; for ",
      h("code", "", "profconcat view"),
      ", start it again.",
    ),
    input,
    button("Unlock", submit),
    verdict,
  );
}
