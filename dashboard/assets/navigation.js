// Moves between pages without reloading, and keeps the reader's place.

(() => {
  const root = document.documentElement;
  const PAGING = /(^|_)page$/;
  let shown = null;
  let scrollToRestore = history.state?.scroll ?? null;
  history.scrollRestoration = "manual"; // the browser would restore it before the page has been drawn

  const rememberScroll = () => history.replaceState({ scroll: scrollY }, "");

  function go(url) {
    rememberScroll();
    history.pushState(null, "", url);
    dispatchEvent(new PopStateEvent("popstate")); // what dcc.Location listens to
  }

  addEventListener("pagehide", rememberScroll);
  addEventListener("popstate", (event) => {
    scrollToRestore = event.state?.scroll ?? null;
    const onlyTheHashChanged = root.dataset.shown?.split("#")[0] === location.href.split("#")[0];
    if (onlyTheHashChanged) settle(false, false);
  });

  addEventListener("click", (event) => {
    if (event.target.closest(".theme-switch")) return switchTheme();
    const { action, choice } = event.target.closest("[data-action]")?.dataset ?? {};
    if (action && event.detail < 2) return dash_clientside.set_props(action, { data: { choice, at: event.timeStamp } });
    const link = event.target.closest("a[href]:not([download])");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    const withinPage = link.hash && link.pathname === location.pathname && link.search === location.search;
    if (withinPage) return rememberScroll();
    event.preventDefault();
    if (link.href !== location.href && !link.ariaDisabled) go(link.href);
  });

  function switchTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "" : next;
    localStorage.setItem("fanwatch-theme", root.dataset.theme);
  }

  // Dash reports a failed poll only to the console, and a stale page must not pass for a quiet one.
  const send = window.fetch;
  window.fetch = async (...request) => {
    try {
      const reply = await send(...request);
      if (reply.status === 401) location.reload(); // to the login page
      root.classList.toggle("is-offline", !reply.ok);
      return reply;
    } catch (error) {
      root.classList.add("is-offline");
      throw error;
    }
  };

  // dcc.Upload ignores a file that is too large without a word.
  for (const type of ["change", "drop"]) {
    const explain = (event) => {
      const limit = event.target.closest("[data-largest]")?.dataset;
      const file = (event.dataTransfer ?? event.target).files?.[0];
      if (limit && file?.size > limit.largest) dash_clientside.set_props("upload-result", { children: limit.tooLarge });
    };
    addEventListener(type, explain, { capture: true });
  }

  function markSection() {
    const links = [...document.querySelectorAll(".sidebar nav a")];
    const current = links.findLast((link) => location.pathname.startsWith(link.pathname));
    for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  }

  function settle(isNewPlace, isFirst) {
    if (isNewPlace && !isFirst) document.getElementById("content").focus({ preventScroll: true });
    const target = document.getElementById(location.hash.slice(1));
    const pagedCard = document.querySelector(".card:has(.pager :focus)");
    if (scrollToRestore !== null) scrollTo(0, scrollToRestore);
    else if (target) target.scrollIntoView({ block: isNewPlace ? "start" : "nearest" });
    else if (isNewPlace) scrollTo(0, 0);
    else if (pagedCard?.getBoundingClientRect().top < 0) pagedCard.scrollIntoView();
    scrollToRestore = null;
    root.dataset.shown = location.href;
  }

  window.dash_clientside = {
    ...window.dash_clientside,
    fanwatch: {
      pageShown(now) {
        if (!now) return;
        const before = shown;
        shown = now;
        document.title = `${now.title} · fanwatch`;
        if (now.address === before?.address) return;
        markSection();
        requestAnimationFrame(() => settle(now.place !== before?.place, !before));
      },

      parameterChosen(_values, page) {
        const { triggered, triggered_id: control } = dash_clientside.callback_context;
        if (triggered.length !== 1 || !control) return;
        const value = triggered[0].value ?? "";
        const drawnWith = new URL(page.address, location.href).searchParams.get(control.parameter) ?? "";
        if (value === drawnWith) return; // Dash also calls this when the page refreshes
        const url = new URL(location.href);
        if (value) url.searchParams.set(control.parameter, value);
        else url.searchParams.delete(control.parameter);
        for (const name of [...url.searchParams.keys()]) if (PAGING.test(name)) url.searchParams.delete(name);
        url.hash = "";
        go(url);
      },
    },
  };
})();
