// Sends what the visitor does to demo/page.py, and shows the state that comes back.
const $ = (selector) => element.querySelector(selector);
const all = (selector) => element.querySelectorAll(selector);
const GONE = '<i class="down"></i>The demo is not running';
const FORGOTTEN = "The demo was restarted, or has forgotten this tab, so the object is gone. ";

// What a reload needs, even if the demo has been restarted meanwhile.
const visit = (sessionStorage.visit ??= crypto.randomUUID());
let shown = JSON.parse(sessionStorage.shown ?? '{"log": []}');
let inherited = { log: [], export: "" }; // the turns from before a restart
let ownNotice = "", sending = "", choice = 0, changing = 0, picked = new Set(), sceneKey;
$("#question").value = sessionStorage.question ?? "";
addEventListener("pagehide", () => {
  sessionStorage.question = $("#question").value;
  sessionStorage.shown = JSON.stringify({ open: shown.open, log: shown.log, export: shown.export });
});

const viewer = createViewer($("canvas"), toggle);
const cannotDraw = (error) => tell(`The object cannot be drawn: ${error.message ?? error}`);
viewer.catch(cannotDraw);

function put(target, html) {
  if (target.html !== html) target.innerHTML = target.html = html;
}

function tell(text) {
  ownNotice = text;
  $("#notice p").textContent = text || shown.notice || "";
  $("#notice").hidden = !$("#notice p").textContent;
}

function draw(state) {
  if (shown.open && !state.open) {
    inherited = { log: shown.log.map((html) => html.replace('aria-busy="true"', "")), export: shown.export };
    ownNotice = FORGOTTEN + (shown.export ? "Export still saves the conversation." : "");
  }
  const isNewObject = state.scene && state.scene.identity !== shown.identity;
  shown = {
    ...state,
    identity: state.scene?.identity ?? shown.identity,
    log: [...inherited.log, ...state.log],
    export: withInherited(state.export),
  };
  if (isNewObject || $("#facts").html !== state.panels.facts) picked = new Set(["grasp 0"]);
  for (const [id, html] of Object.entries(state.panels)) put($(`#${id}`), html);
  const log = $("#log"), grows = shown.log.length > log.children.length;
  while (log.children.length > shown.log.length) log.lastChild.remove();
  shown.log.forEach((html, n) => put(log.children[n] ?? log.appendChild(document.createElement("div")), html));
  if (grows) $("#scroller").scrollTop = 0;

  tell(ownNotice);
  $("#activity").textContent = sending || state.activity;
  $("#stage").classList.toggle("empty", !state.open);
  if (!changing && !state.activity) {
    for (const id of ["view", "up", "units"]) $(`#${id}`).value = state.controls[id];
  }
  for (const button of all("#examples .chip")) button.ariaPressed = button.value === state.controls.example;
  const enabled = { ...state.enabled, clear: shown.log.length, export: shown.export, download: state.open };
  for (const [name, on] of Object.entries(enabled)) $(`[data-do=${name}]`).disabled = !on;
  drawScene();
}

function withInherited(text) {
  if (!text || !inherited.export) return text || inherited.export;
  const [now, { earlier, ...last }] = [text, inherited.export].map((each) => JSON.parse(each));
  return JSON.stringify({ ...now, earlier: [...earlier, last, ...now.earlier] }, null, 2);
}

function drawScene() {
  for (const button of all("[data-do=toggle]")) button.ariaPressed = picked.has(button.value);
  const { scene } = shown, key = JSON.stringify([scene, ...picked]);
  if (!scene || key === sceneKey) return;
  sceneKey = key;
  // A scene's file goes when its object is replaced, which may be during its loading.
  const failed = (error) => call().then(() => shown.scene?.url === scene.url && cannotDraw(error));
  viewer.then((it) => it.show(scene, picked).catch(failed), () => {});
}

function toggle(name) {
  picked.delete(name) || picked.add(name);
  drawScene();
}

// One call at a time, so that an older state never follows a newer.
let calls = Promise.resolve(), timer;
function call(action, ...args) {
  if (action) (ownNotice = ""), changing++;
  return (calls = calls.then(async () => {
    clearTimeout(timer);
    const state = await server.act({ visit, action, arguments: args }).catch(() => null);
    timer = setTimeout(call, state?.busy ? 150 : 1000);
    if (action) changing--;
    if (state?.panels) draw(state);
    else {
      put($("#status"), GONE);
      if (action) tell("The demo is not running, so nothing was done.");
    }
    return state;
  }).catch(reportError));
}

async function send(found) {
  const mine = ++choice, uploaded = [];
  try {
    const files = await found, problem = refusal(files);
    if (problem) return tell(problem);
    for (const [path, file] of files) {
      $("#activity").textContent = sending = `Sending ${path}`;
      // Its name travels apart, since Gradio would alter it.
      uploaded.push([path, (await upload(new File([file], "upload"))).path]);
      if (mine !== choice) return;
    }
    call("drop", ...uploaded);
  } catch (error) {
    tell(`The files could not be sent: ${error.message}`);
  } finally {
    sending = "";
  }
}

const reasoning = () => $("#reasoning").checked;
const BUTTONS = {
  open_example: (name) => (choice++, call("open_example", name)),
  browse: (id) => $(`#${id}`).click(),
  suggest: (text) => call("ask", text, reasoning()),
  retry: () => call("retry", reasoning()),
  stop: () => call("stop"),
  clear: () => ((inherited = { log: [], export: "" }), call("clear")),
  dismiss: () => ((shown.notice = ""), tell(""), call("dismiss").then(() => tell(""))),
  recentre: () => viewer.then((it) => it.recentre(), () => {}),
  download: () => call("download").then((state) => state?.result && save(state.result.url, state.result.name)),
  export: () => save(URL.createObjectURL(new Blob([shown.export])), "conversation.json"),
  toggle: (name) => (toggle(name), $("#stage").scrollIntoView({ block: "nearest" })),
};
element.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  // The second click of a double click does nothing.
  if (button && (event.detail < 2 || button.dataset.do === "toggle")) BUTTONS[button.dataset.do](button.value);
});
element.addEventListener("change", ({ target }) => {
  if (target.type === "file") send(chosenFiles(target)), (target.value = "");
  if (target.id === "model") choice++, call("pick", target.value);
  if (target.id === "view") call("show", target.value);
  if (target.id === "up" || target.id === "units") call("set_up", $("#up").value, $("#units").value);
});
$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const box = $("#question"), text = box.value;
  // A question that cannot be asked yet stays in the box.
  if ((await call("ask", text, reasoning()))?.done && box.value === text) box.value = "";
});

// Anywhere in the window, since a browser would otherwise leave the page to open the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    $("#object").classList.toggle("target", type === "dragover");
    if (type === "drop") send(droppedFiles(event.dataTransfer));
  });
}
call();
