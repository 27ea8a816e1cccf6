const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const [form, words, failures, nothing] = ["filter", "words", "failures", "nothing"].map((id) => document.getElementById(id));

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isOn = wanted.length > 0 || failures.checked;
  const fits = (element, text) =>
    (!failures.checked || element.matches(".failed, .failed .plain")) && wanted.every((word) => text.toLowerCase().includes(word));
  document.body.classList.toggle("filtered", isOn);
  for (const item of all(".item")) {
    const model = item.closest(".model")?.querySelector("h3").textContent ?? "";
    const heading = `${model} ${item.querySelector(".words").textContent}`;
    const rows = all(".row:not(.foot)", item);
    for (const row of rows) row.hidden = !fits(row, `${heading} ${row.firstChild.textContent}`);
    item.hidden = !fits(item, heading) && rows.every((row) => row.hidden);
  }
  for (const box of all(".model, .group")) box.hidden = !box.querySelector(".item:not([hidden])");
  const found = all(".model:not([hidden])");
  if (isOn) for (const box of [...all(".rest"), ...(found.length <= 3 ? found : [])]) box.open = true;
  nothing.hidden = !isOn || all(".group:not([hidden])").length > 0;
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("click", ({ target }) => {
  const model = target.hash && document.getElementById(target.hash.slice(1));
  if (model) model.open = true;
});
addEventListener("beforeprint", () => {
  const isShort = all(".model").length <= 20;
  for (const box of all(isShort ? "details" : ".rest, .model.failed")) box.open = true;
});
