// Walks a page with the keyboard and the mouse, and leaves what it saw in the element `seen`, as JSON.

const problems = [];
console.error = (message) => problems.push(String(message));
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(`a request for ${event.blockedURI}`));

addEventListener("load", () => {
  const text = (id) => document.getElementById(id).textContent;
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const look = () => ({
    line: all(".line.current").map((line) => line.textContent).join(),
    states: all(".lane").map((lane) => lane.dataset.state),
    values: all(".lane").map((lane) => Object.fromEntries(all(".value", lane).map((value) => [value.dataset.name, value.textContent]))),
  });
  // What each press of a key shows, until it goes no further.
  const walk = (key) => {
    const stops = [];
    press("Home");
    for (let before = null; before !== text("position"); press(key)) {
      before = text("position");
      stops.push(look());
    }
    return stops;
  };
  const seen = { opening: look(), wrong: all(".lane.wrong").length, steps: walk("ArrowRight"), turns: walk("n") };
  all(".value").at(-1)?.click();
  seen.origin = text("origin");
  seen.choices = [];
  for (const select of all("#size, #pattern, #program")) {
    for (const value of all("option", select).map((option) => option.value)) {
      select.value = value;
      select.dispatchEvent(new Event("change"));
      seen.choices.push([value, all(".lane").length, all("#turns li").length]);
    }
  }
  setTimeout(() => {
    const requests = performance.getEntriesByType("resource").map((entry) => entry.name);
    const result = { ...seen, problems: [...problems, ...requests], title: text("title"), notes: text("notes"), isHijacked: "hijacked" in window };
    const encoded = [...new TextEncoder().encode(JSON.stringify(result))].join(" ");
    document.body.append(Object.assign(document.createElement("output"), { id: "seen", textContent: encoded }));
  });
});
