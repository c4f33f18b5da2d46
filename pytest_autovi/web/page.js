const limit = 1e6 * document.currentScript.dataset.megabytes;

// Refuse an oversized file before it is sent; the server would only cut it off.
document.addEventListener("change", event => {
  const file = event.target.id === "file" && event.target.files[0];
  if (file && file.size > limit) {
    event.stopImmediatePropagation();
    event.target.value = "";
    Shiny.setInputValue("too_large", file.name, {priority: "event"});
  }
}, true);

document.addEventListener("DOMContentLoaded", () => {
  // The real input is off the screen, so the box that shows the file's name takes its keys.
  const file = document.getElementById("file");
  const name = file.closest(".input-group").querySelector("input[type=text]");
  file.tabIndex = -1;
  for (const button of document.querySelectorAll("[id$=_example]")) {
    button.addEventListener("click", () => { name.value = ""; });
  }
  name.setAttribute("aria-label", "Choose a file");
  name.addEventListener("keydown", event => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      file.click();
    }
  });

  const results = document.getElementById("results");
  new MutationObserver(() => {
    const verdict = results.querySelector(".verdict");
    const top = verdict && verdict.getBoundingClientRect().top;
    if (verdict && (top < 0 || top > innerHeight / 2)) {
      verdict.scrollIntoView({behavior: "instant"});
    }
  }).observe(results, {childList: true});
});
