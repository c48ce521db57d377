// Not the clipboard API, which a page served to other hosts over plain HTTP lacks.
document.onclick = ({target}) => {
    if (!target.matches(".kg.command button")) return;
    getSelection().selectAllChildren(target.nextElementSibling);
    document.execCommand("copy");
};

// Streamlit writes a URL's path and query apart, in either order, and would make each a step for the
// Back button. Here one action of the reader is one step at most, and filling defaults in is none.
if (!history.hasOwnProperty("pushState")) {
    let hasActed = false;
    for (const action of ["pointerdown", "keydown", "click"]) addEventListener(action, () => hasActed = true, true);
    addEventListener("popstate", () => hasActed = false);
    history.pushState = (state, title, url) => {
        const next = new URL(url, location);
        const onlyAdds = next.pathname === location.pathname
            && [...new URLSearchParams(location.search)].every(([key, value]) => next.searchParams.get(key) === value);
        const isStep = hasActed && !onlyAdds;
        if (isStep) hasActed = false;
        History.prototype[isStep ? "pushState" : "replaceState"].call(history, state, title, url);
    };
}

// What a click on a chart opens lies below it, and often out of sight.
if (!window.revealing) {
    let revealed;
    window.revealing = new MutationObserver(() => {
        const heading = document.querySelector("h2[data-reveal]");
        if (!heading || heading.dataset.reveal === revealed) return;
        revealed = heading.dataset.reveal;
        // The chart under the heading arrives a moment later, and makes the page long enough.
        for (const delay of [0, 500]) setTimeout(() => heading.scrollIntoView({block: "start"}), delay);
    });
    window.revealing.observe(document.body, {childList: true, subtree: true});
}
