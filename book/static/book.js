// A tap opens a figure at a size that can be read, and another closes it.
addEventListener("click", (event) => {
  const figure = event.target.closest(".bd-article img");
  if (!figure) return;
  event.preventDefault();
  const dialog = Object.assign(document.createElement("dialog"), { className: "zoom" });
  dialog.append(Object.assign(new Image(), { src: figure.src, alt: figure.alt }));
  dialog.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
});

// Shrink a formula or table that is a little too wide. One that is far too wide scrolls instead.
function fitWideBlocks() {
  const blocks = "mjx-container[display], table";
  for (const block of document.querySelectorAll(`.bd-article :is(${blocks})`)) {
    block.style.zoom = "";
    const content = block.querySelector("mjx-math") ?? block;
    const room = block.parentElement.clientWidth - 2;
    const needed = Math.max(content.scrollWidth, content.getBoundingClientRect().width);
    if (room > 0 && needed > room + 3) block.style.zoom = Math.max(0.75, (0.98 * room) / needed);
  }
  const inline = [...document.querySelectorAll(".bd-article mjx-container:not([display]) > mjx-math")];
  for (const math of inline.filter((math) => math.offsetWidth > math.parentElement.clientWidth + 2))
    math.parentElement.classList.add("too-wide");
}
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  fitWideBlocks();
});
addEventListener("resize", fitWideBlocks);
// The sidebar slides in after a resize, and takes room from the page.
addEventListener("transitionend", (event) => event.propertyName === "margin-left" && fitWideBlocks());
addEventListener("toggle", fitWideBlocks, true);
