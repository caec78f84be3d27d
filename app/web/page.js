// Forwards DOM events to Python and applies its HTML patches. It has no product logic: see traceloupe/ui/shell.py.
globalThis.page = (() => {
  const getElement = (id) => document.getElementById(id);
  const pendingEvents = [];
  let shell = null;
  let hasUnsavedWork = false;

  // Events that occur before Python has started, such as a dropped file, are queued.
  function send(event, ...args) {
    if (!shell) return void pendingEvents.push([event, ...args]);
    dispatchLeave();
    return shell(event, ...args);
  }
  const findBoundElement = (event, name) => event.target.closest?.(`[data-${name}]`);
  const toNamedFiles = (files) => Array.from(files, (file) => [file.webkitRelativePath || file.name, file]);
  const isTyping = (element) =>
    element.matches?.("textarea, select, input:not([type=checkbox], [type=radio], [type=file])");

  // The first click of a double click redraws the page, so the second would act on whatever is there by then.
  function ignoreRepeatedClick(event) {
    const control = event.detail > 1 && event.target.closest?.("[data-click], a, button, label, input");
    if (!control || isTyping(control) || control.hasAttribute("data-repeatable")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  addEventListener("click", ignoreRepeatedClick, true);

  // `on_leave` runs before the next event that Python gets. It waits for a pressed pointer to be released, since
  // its redraw could move the control that is being clicked.
  let editedField = null;
  let isPointerDown = false;
  function dispatchLeave() {
    if (!editedField || editedField === document.activeElement) return;
    const binding = editedField.dataset.leave;
    editedField = null;
    if (binding) shell("dispatch", binding);
  }
  function leaveField() {
    if (isTyping(document.activeElement)) document.activeElement.blur(); // fires "change" if it was edited
    dispatchLeave();
  }
  addEventListener("pointerdown", () => (isPointerDown = true), true);
  for (const type of ["pointerup", "pointercancel"]) {
    addEventListener(type, () => ((isPointerDown = false), setTimeout(dispatchLeave)), true);
  }
  addEventListener("focusout", () => setTimeout(() => isPointerDown || dispatchLeave()));

  // Text in a form reaches Python only on submit. Until then, or until Cancel, it is kept here across Esc and navigation.
  const drafts = new Map();
  const draftKeys = new WeakMap();
  let draftScope = "";
  const DRAFT_FIELDS =
    "form[data-submit] :is(textarea, input:not([type]), input[type=text], input[type=url], input[type=number])" +
    ":not([data-input], [data-change])";
  function getDraftKey(field) {
    const title = field.closest("dialog")?.querySelector("h2").textContent;
    // One dialog edits many records, which its fields' initial values tell apart.
    const fields = [...document.querySelectorAll(DRAFT_FIELDS)].filter((other) => other.form === field.form);
    const initialValues = fields.map((other) => other.defaultValue);
    return JSON.stringify([draftScope, title, field.form.getAttribute("data-submit"), field.name, initialValues]);
  }
  function saveDraft(field) {
    drafts.delete(draftKeys.get(field));
    draftKeys.set(field, getDraftKey(field));
    drafts.set(draftKeys.get(field), field.value);
  }
  function discardDrafts(container) {
    for (const field of document.querySelectorAll(DRAFT_FIELDS)) {
      if (Node.prototype.contains.call(container, field)) drafts.delete(draftKeys.get(field));
    }
  }
  function restoreDrafts() {
    for (const field of drafts.size ? document.querySelectorAll(DRAFT_FIELDS) : []) {
      const key = getDraftKey(field);
      if (field.value !== field.defaultValue || !drafts.has(key)) continue;
      field.value = drafts.get(key);
      draftKeys.set(field, key);
    }
  }

  addEventListener("click", (event) => {
    const element = findBoundElement(event, "click");
    event.target.closest?.("a.menu-item, button.menu-item")?.closest("[popover]")?.hidePopover();
    if (!element || element.disabled) return;
    event.preventDefault();
    if (element.hasAttribute("data-discard")) discardDrafts(getElement("dialog"));
    send("dispatch", element.dataset.click);
  });
  addEventListener("mousedown", (event) => findBoundElement(event, "keep-focus") && event.preventDefault());
  addEventListener("input", (event) => {
    const element = findBoundElement(event, "input");
    if (event.target.matches(DRAFT_FIELDS)) saveDraft(event.target);
    if (event.target.dataset.leave) editedField = event.target;
    if (element) send("dispatch", element.dataset.input, element.value.toWellFormed());
  });
  addEventListener("change", (event) => {
    const element = findBoundElement(event, "change");
    if (!element) return;
    if (element.type !== "file") {
      const value = element.type === "checkbox" ? element.checked : element.value.toWellFormed();
      return void send("dispatch", element.dataset.change, value);
    }
    const files = toNamedFiles(element.files);
    element.value = ""; // so that choosing the same file again is a change
    element.closest(":popover-open")?.hidePopover();
    if (files.length) send("files", element.dataset.change, files);
  });
  addEventListener("submit", (event) => {
    const form = event.target;
    event.preventDefault();
    // A field's name shadows the form's property of that name, so `form.dataset` or `form.reset` may be a field.
    const binding = form.getAttribute("data-submit");
    if (!binding) return;
    const fields = [...new FormData(form, event.submitter)].filter(([, value]) => typeof value === "string");
    discardDrafts(form);
    if (form.hasAttribute("data-reset")) HTMLFormElement.prototype.reset.call(form);
    send("form", binding, JSON.stringify(Object.fromEntries(fields)));
  });
  addEventListener("scroll", ({ target }) => target.dataset?.scroll && send("dispatch", target.dataset.scroll, target.scrollTop), true);

  function getKeyName(event) {
    // On a layout without Latin letters, use the key's physical position.
    const latin = /^\P{ASCII}$/u.test(event.key) && event.code.startsWith("Key") ? event.code.slice(3) : event.key;
    const isLetter = /^[a-z]$/i.test(latin);
    const shift = event.shiftKey && (isLetter || latin.length > 1);
    return (event.ctrlKey || event.metaKey ? "Mod+" : "") + (shift ? "Shift+" : "") + (isLetter ? latin.toLowerCase() : latin);
  }

  function moveMenuFocus(menu, offset) {
    const items = [...menu.querySelectorAll("a, button:enabled, input:enabled")];
    const index = items.indexOf(document.activeElement);
    items.at(index < 0 && offset < 0 ? -1 : (index + offset) % items.length)?.focus();
  }

  addEventListener("keydown", (event) => {
    if (!shell || !event.key || event.isComposing || event.keyCode === 229 || event.altKey) return;
    const { target } = event;
    const key = getKeyName(event);
    const menu = (key === "ArrowDown" || key === "ArrowUp") && document.querySelector(".menu:popover-open");
    if (menu) {
      event.preventDefault();
      moveMenuFocus(menu, key === "ArrowDown" ? 1 : -1);
    } else if (isTyping(target)) {
      if (target.dataset.keys?.split(" ").includes(key)) {
        event.preventDefault();
        send("dispatch", target.dataset.keydown, key);
      } else if (key === "Mod+Enter" && target.form) target.form.requestSubmit();
      else if (key === "Mod+Enter" || (key === "Escape" && !target.closest("dialog"))) target.blur();
    } else if ((key === "Enter" || key === " ") && target.matches("a, button, input, summary")) {
      // The focused control handles these keys itself.
    } else if (send("press", key)) event.preventDefault();
    else if (/^( |Page|Arrow|Home|End)/.test(key) && !target.closest("#main, dialog, [popover]")) {
      document.querySelector("#main .scroll")?.focus({ preventScroll: true });
    }
  });

  async function listFiles(entry) {
    if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))]];
    const reader = entry.createReader();
    const children = [];
    for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) children.push(...batch);
    children.sort((a, b) => (a.name < b.name ? -1 : 1));
    return (await Promise.all(children.filter((child) => !child.name.startsWith(".")).map(listFiles))).flat();
  }

  const showDropTarget = (isVisible) => document.body.toggleAttribute("data-dropping", isVisible);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => hasFiles(event) && (event.preventDefault(), showDropTarget(true)));
  addEventListener("dragleave", (event) => event.relatedTarget || showDropTarget(false));
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    showDropTarget(false);
    const entries = Array.from(event.dataTransfer.items, (item) => item.webkitGetAsEntry()).filter(Boolean);
    const hasDirectory = entries.some((entry) => entry.isDirectory);
    send("drop", hasDirectory ? (await Promise.all(entries.map(listFiles))).flat() : toNamedFiles(event.dataTransfer.files));
  });
  addEventListener("paste", ({ target, clipboardData }) => {
    if (isTyping(target) || getElement("dialog").open) return;
    if (clipboardData.files.length) send("drop", toNamedFiles(clipboardData.files));
    else if (clipboardData.getData("text").trim()) send("paste", clipboardData.getData("text").toWellFormed());
  });

  function getStepSelection() {
    const selected = getSelection();
    const step = selected.isCollapsed ? null : selected.getRangeAt(0).startContainer.parentElement?.closest("[data-step]");
    const text = step && selected.toString().trim().toWellFormed();
    return text ? [Number(step.dataset.step), text] : undefined;
  }

  function listVisibleSteps() {
    const pane = document.querySelector("#main .scroll")?.getBoundingClientRect();
    const isVisible = ({ top, bottom }) => bottom > pane.top && top < pane.bottom;
    const steps = [...document.querySelectorAll("#main [data-step]")].filter((step) => isVisible(step.getBoundingClientRect()));
    return steps.map((step) => Number(step.dataset.step));
  }
  const updateSelectionState = () => document.body.toggleAttribute("data-selecting", !!getStepSelection());
  document.addEventListener("selectionchange", updateSelectionState);

  let routeTimer = 0;
  const historyWriteTimes = [];
  function updateUrl(fragment, replace) {
    // Browsers ignore or refuse more than about 200 history writes in ten seconds, which a held key would make.
    clearTimeout(routeTimer);
    while (historyWriteTimes[0] < performance.now() - 10_000) historyWriteTimes.shift();
    const write = () => {
      historyWriteTimes.push(performance.now());
      history[replace ? "replaceState" : "pushState"](null, "", fragment);
    };
    if (historyWriteTimes.length < 100) write();
    else routeTimer = setTimeout(write, 120);
  }
  addEventListener("hashchange", () => {
    const fragment = location.hash;
    clearTimeout(routeTimer);
    if (!shell) return;
    leaveField();
    if (location.hash !== fragment) updateUrl(fragment, true); // the field's action has replaced the URL
    send("navigate", fragment);
  });
  addEventListener("beforeunload", (event) => {
    leaveField();
    if (hasUnsavedWork) event.preventDefault();
  });
  document.addEventListener("visibilitychange", () => document.hidden && shell && send("save"));
  getElement("dialog").addEventListener("cancel", (event) => {
    event.preventDefault();
    // A submit discards the drafts, though the dialog stays open if its input is rejected.
    for (const field of getElement("dialog").querySelectorAll(DRAFT_FIELDS)) if (field.value !== field.defaultValue) saveDraft(field);
    send("dispatch", '["components.dialogs:close_dialog"]');
  });

  function copyAttributes(current, next) {
    for (const name of current.getAttributeNames()) if (!next.hasAttribute(name) && name !== "style") current.removeAttribute(name);
    for (const { name, value } of next.attributes) if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }

  const parseElement = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content.firstChild;

  // A field keeps its value and caret position until the view renders a different value.
  function morphField(current, next) {
    const getIdentity = (field) => [field.name, field.type, field.dataset.change, field.dataset.input].join();
    const getRenderedValue = (field) => (field.options ? field.innerHTML : `${field.defaultValue}|${field.defaultChecked}`);
    const isChoice = next.options || next.type === "checkbox";
    const replaced = getIdentity(current) !== getIdentity(next) || getRenderedValue(current) !== getRenderedValue(next);
    copyAttributes(current, next);
    if (!replaced && !(isChoice && next.dataset.change)) return;
    if (current.innerHTML !== next.innerHTML) current.innerHTML = next.innerHTML;
    if (current.localName === "textarea") current.defaultValue = next.defaultValue;
    if (current.type !== "file" && current.value !== next.value) current.value = next.value;
    if (current.localName === "input") current.checked = next.checked;
  }

  const morphOptions = {
    callbacks: {
      beforeNodeMorphed(current, next) {
        if (!current.matches?.("input, textarea, select")) return !current.isEqualNode(next) || !!current.querySelector?.("input, select");
        morphField(current, next);
        return false;
      },
      beforeAttributeUpdated: (name, element) => !(name === "open" && element.localName === "details"),
    },
  };

  // See traceloupe/ui/framework/patches.py.
  const patchers = {
    inside: (element, html) => Idiomorph.morph(element, html, { ...morphOptions, morphStyle: "innerHTML" }),
    morph: (element, html) => Idiomorph.morph(element, parseElement(html), { ...morphOptions, morphStyle: "outerHTML" }),
    attributes: (element, html) => copyAttributes(element, parseElement(html)),
    replace: (element, html) => (element.outerHTML = html),
  };

  function applyPatches(json) {
    const [patches, effects] = JSON.parse(json);
    const dialog = getElement("dialog");
    const previousContent = dialog.firstElementChild;
    // Look up all elements first, since a patch may give one fragment the id of another.
    const elements = patches.map(([id]) => getElement(id));
    patches.forEach(([, html, operation], index) => patchers[operation](elements[index], html));
    draftScope = effects.draft_scope;
    restoreDrafts();
    if (dialog.firstElementChild !== previousContent || !!previousContent !== dialog.open) {
      dialog.close();
      if (dialog.firstElementChild) dialog.showModal();
      dialog.querySelector("input[autofocus]:focus")?.select(); // so that typing replaces the old value
    }
    if ("selecting" in document.body.dataset) updateSelectionState(); // removing selected text fires no event
    document.body.toggleAttribute("data-busy", effects.is_busy);
    hasUnsavedWork = effects.has_unsaved_work;
    if (document.documentElement.dataset.theme !== effects.theme) document.documentElement.dataset.theme = effects.theme;
    for (const id of effects.scroll_into_view) getElement(id)?.scrollIntoView({ block: "nearest" });
    if (effects.focus === "") document.activeElement.blur();
    const field = effects.focus && getElement(effects.focus);
    if (field && field !== document.activeElement) {
      field.focus();
      if (field.localName === "textarea") field.selectionStart = field.value.length;
    }
  }

  function connect(handler) {
    shell = handler;
    for (const call of pendingEvents.splice(0)) send(...call);
  }

  // The browser releases the lock when the document is unloaded or its process ends.
  const holdLock = (name) => void navigator.locks?.request(name, () => new Promise(() => {})).catch(() => {});

  return { connect, applyPatches, holdLock, getStepSelection, updateUrl, listVisibleSteps };
})();
