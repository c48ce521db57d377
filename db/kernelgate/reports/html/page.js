
const collator = new Intl.Collator(undefined, { numeric: true });

// Cells with a number come before those with none, in either direction.
function sortBy(header) {
  const table = header.closest("table");
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const rows = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, text: cell.textContent, value: "value" in cell.dataset ? Number(cell.dataset.value) : null };
  });
  rows.sort((one, other) => {
    if (one.value === null && other.value === null) return sign * collator.compare(one.text, other.text);
    if (one.value === null || other.value === null) return one.value === null ? 1 : -1;
    return sign * (one.value - other.value);
  });
  table.tBodies[0].append(...rows.map((each) => each.row));
  for (const each of table.tHead.rows[0].cells) each.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

function zoomTo(frame) {
  for (const each of frame.closest(".flame").querySelectorAll(".frame")) {
    each.classList.toggle("zoomed", each.contains(frame));
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("th")) sortBy(target.closest("th"));
  if (target.matches(".frame > [title]")) zoomTo(target.parentElement);
});
