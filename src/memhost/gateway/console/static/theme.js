// Light or dark: the system's choice, until the user makes one.

const KEY = "memhost.theme";
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(KEY) ?? "system";

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const shown = root.dataset.theme === "system" ? system : root.dataset.theme;
  const next = shown === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "system" : next;
  localStorage.setItem(KEY, root.dataset.theme);
}
