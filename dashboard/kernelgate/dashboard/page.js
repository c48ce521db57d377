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
