// Enter opens the first study, and the last verdict's message is shown once.

const banner = document.querySelector("#message");
banner.textContent = sessionStorage.getItem("message") ?? "";
banner.hidden = !banner.textContent;
sessionStorage.removeItem("message");
document.addEventListener("keydown", event => {
  if (event.key === "Enter" && !event.repeat && event.target === document.body) document.querySelector("#start")?.click();
});
