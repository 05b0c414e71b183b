// Light, dark, or as the system has it.

const STORED = "agent-memory-theme";
const THEMES = ["auto", "light", "dark"];

export const theme = () => localStorage.getItem(STORED) ?? "auto";

export const applyTheme = () => (document.documentElement.dataset.theme = theme());

export function nextTheme() {
  localStorage.setItem(STORED, THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
  return applyTheme();
}
