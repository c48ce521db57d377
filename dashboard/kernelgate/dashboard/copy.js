// Not the clipboard API, which a page served to other hosts over plain HTTP lacks.
document.onclick = ({target}) => {
    if (!target.matches(".kg.command button")) return;
    getSelection().selectAllChildren(target.nextElementSibling);
    document.execCommand("copy");
};
