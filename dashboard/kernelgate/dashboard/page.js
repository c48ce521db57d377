// Not the clipboard API, which a page served to other hosts over plain HTTP lacks.
document.onclick = ({target}) => {
    if (!target.matches(".kg.command button")) return;
    getSelection().selectAllChildren(target.nextElementSibling);
    document.execCommand("copy");
};

// Filling a URL's defaults in is no step for the Back button, but Streamlit would make it one.
history.pushState = (state, title, url) => {
    const next = new URL(url, location);
    const onlyAdds = next.pathname === location.pathname
        && [...new URLSearchParams(location.search)].every(([key, value]) => next.searchParams.get(key) === value);
    History.prototype[onlyAdds ? "replaceState" : "pushState"].call(history, state, title, url);
};
