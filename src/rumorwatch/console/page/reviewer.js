// The name that goes with this browser's verdicts. It can be changed here only if nobody has signed in.

import { byId } from "./dom.js";
import { get } from "./server.js";

const field = byId("reviewer");

export const name = () => field.value.trim();

export async function load() {
  if (field.placeholder) return;
  const { name, is_signed_in } = await get("reviewer");
  const value = is_signed_in ? name : field.value || localStorage.getItem("reviewer") || name;
  Object.assign(field, { value, placeholder: name, disabled: is_signed_in });
}

field.value = localStorage.getItem("reviewer") ?? "";
field.addEventListener("change", () => {
  localStorage.setItem("reviewer", name());
  field.value = name() || field.placeholder;
});
