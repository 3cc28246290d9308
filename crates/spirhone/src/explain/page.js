"use strict";

// Scrolls a line's own listing, and not the page, until the line stands at `top` within it.
function scrollListing(line, top) {
  line.parentElement.scrollTop = line.offsetTop - top;
}

function choose(...lines) {
  for (const old of document.querySelectorAll(".chosen")) old.classList.remove("chosen");
  for (const line of lines) line.classList.add("chosen");
}

function sortBy(heading) {
  const table = heading.closest("table");
  const column = heading.cellIndex;
  const first = column === 0 ? "ascending" : "descending";
  const second = column === 0 ? "descending" : "ascending";
  const order = heading.ariaSort === first ? second : first;
  for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
  const text = new Intl.Collator(undefined, { numeric: true });
  const compare = column === 0 ? text.compare : (a, b) => a - b;
  const key = (cell) => (column === 0 ? cell.textContent : Number(cell.dataset.key));
  const rows = Array.from(table.tBodies[0].rows, (row) => [key(row.cells[column]), row]);
  rows.sort((a, b) => (order === "ascending" ? compare(a[0], b[0]) : compare(b[0], a[0])));
  table.tBodies[0].replaceChildren();
  for (const [, row] of rows) table.tBodies[0].append(row);
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th button")?.parentElement;
  if (heading) sortBy(heading);

  const line = event.target.closest("[data-twin]");
  const twin = line && document.getElementById(line.dataset.twin);
  if (twin) {
    choose(line, twin);
    scrollListing(twin, line.offsetTop - line.parentElement.scrollTop);
  }

  const link = event.target.closest("a[href]");
  const target = link && document.getElementById(link.getAttribute("href").slice(1));
  if (target) choose(target);
});

for (const listing of document.querySelectorAll(".listing[data-start]")) {
  const start = document.getElementById(listing.dataset.start);
  if (start) scrollListing(start, 0);
}
