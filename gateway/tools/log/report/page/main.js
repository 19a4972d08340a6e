// Draws the whole page for the view in the URL, and again when that changes.

let found; // the findings in the view
let heading = null; // the id of the section that the link just followed leads to

function drawView() {
  readView();
  choose();
  found = findingsInView(data.findings);
  for (const drawPart of [
    drawFilters,
    drawHeader,
    drawFigures,
    drawFindings,
    drawTimeline,
    drawStory,
    drawDestinations,
    drawBreakdowns,
    drawTasks,
    drawRecords,
    drawPolicies,
  ])
    drawPart(found);
  document.documentElement.style.scrollPaddingTop = byId("bar").offsetHeight + 12 + "px";
}

function goToHeading() {
  const section = byId(heading).hidden ? byId("records-section") : byId(heading);
  focusOn(section.querySelector("h2"), { preventScroll: true });
  section.scrollIntoView();
  heading = null;
}

// The control that had the focus gets it back, at the same place on the screen. If it is gone, its
// section takes the focus.
function redraw() {
  const before = document.activeElement,
    area = before.closest("section, #bar");
  const twins = () =>
    [...(area?.querySelectorAll("[data-key]") ?? [])].filter(
      (element) => element.dataset.key === before.dataset.key,
    );
  const anchor = area?.id === "bar" ? null : area && before,
    top = anchor?.getBoundingClientRect().top;
  const nth = twins().indexOf(before);
  drawView();
  if (heading) return goToHeading();
  if (!area) return;
  const after = area.hidden
    ? byId("status").firstChild
    : before.isConnected
      ? before
      : (twins()[nth] ??
        twins()[0] ??
        area.querySelector("h2, .chip") ??
        byId("status").firstChild);
  focusOn(after, { preventScroll: true });
  if (anchor && !area.hidden && top >= 0 && top < innerHeight)
    scrollBy(0, after.getBoundingClientRect().top - top);
}

function onClick(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  heading = link.dataset.section ?? null;
  if (!link.closest("#matches")) link.focus({ preventScroll: true });
  if (link.getAttribute("href") === addressOf(view) && !ignored.length)
    return heading && goToHeading();
  history.pushState(null, "", link.getAttribute("href"));
  redraw();
}

load(() => {
  byId("loading").remove();
  document.querySelector("main").hidden = false;
  unfolded.add("policy 0");
  setUpFilters();
  setUpTimeline();
  drawView();
  drawIntegrity();
  put(
    "footer",
    `Made by outgate ${data.version} at ${moment(data.generated)} UTC. ` +
      "All times are UTC. This page loads nothing from outside.",
  );
  addEventListener("click", onClick);
  addEventListener("hashchange", redraw);
  addEventListener(
    "resize",
    () => axis?.right === byId("timeline").clientWidth - 10 || drawTimeline(found),
  );
});
